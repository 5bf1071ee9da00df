//! `parallel: True`.

use brine_testkit::json;

use crate::{Site, awaits, ids};

#[test]
fn a_waiting_chain_does_not_hold_up_another() {
    let site = Site::of(&format!(
        "slow: {{cmd.run: [name: {}, parallel: true]}}\n\
         after_slow: {{cmd.run: [name: echo slow >> OUT/log, parallel: true, require: [slow]]}}\n\
         serial: {{cmd.run: [name: echo serial >> OUT/log, require: [after_slow]]}}\n\
         quick: {{test.nop: [parallel: true]}}\n\
         after_quick: {{cmd.run: [name: echo quick >> OUT/log; touch OUT/go, parallel: true, require: [quick]]}}",
        awaits("go")
    ));
    let run = site.apply();
    assert_eq!((run.code, site.out("log").unwrap().as_str()), (0, "quick\nslow\nserial\n"), "{run:?}");
    assert_eq!(run.state("slow")["__parallel__"], true);
}

#[test]
fn no_more_run_at_once_than_the_limit() {
    let text = "{% for n in range(6) %}\n\
                s{{ n }}: {cmd.run: [name: mkdir OUT/busy && sleep 0.02 && rmdir OUT/busy, parallel: true]}\n\
                {% endfor %}";
    let run = Site::new(json!({"state_max_parallel": 1})).with("site.sls", text).apply();
    assert_eq!((run.code, run.states().len()), (0, 6), "{run:?}");
}

#[test]
fn a_parallel_state_is_retried_checked_and_reacts_like_any_other() {
    let run = Site::of(
        "changed: {test.succeed_with_changes: [parallel: true]}\n\
         reacts: {test.nop: [parallel: true, watch: [changed]]}\n\
         retried: {test.fail_without_changes: [parallel: true, retry: {attempts: 2, interval: 0}]}\n\
         checked: {cmd.run: [name: sleep 0.1; touch OUT/done, parallel: true, check_cmd: test -e OUT/done]}",
    )
    .apply();
    assert_eq!(run.state("reacts")["comment"], "Watch statement fired.");
    let attempts =
        "Attempt 1: Returned a result of \"False\", with the following comment: \"Failure!\"\nFailure!";
    assert_eq!(run.state("retried")["comment"], attempts);
    assert_eq!(run.state("checked")["result"], true);
}

#[test]
fn a_hard_failure_in_parallel_ends_the_run() {
    let text = "bad: {test.fail_without_changes: [parallel: true, failhard: true]}\n\
                handler: {test.nop: [onfail: [bad]]}\nlater: test.nop";
    assert_eq!(ids(&Site::of(text).apply()), ["bad"]);
}

#[test]
fn a_state_that_waits_for_a_thread_starts_when_it_gets_one() {
    let text = "first: {cmd.run: [name: sleep 0.1; date +%T.%6N, parallel: true]}\n\
                second: {test.nop: [parallel: true]}";
    let run = Site::new(json!({"state_max_parallel": 1})).with("site.sls", text).apply();
    let (first, second) = (run.state("first"), run.state("second"));
    let (ended, started) =
        (first["changes"]["stdout"].as_str().unwrap(), second["start_time"].as_str().unwrap());
    assert!(started >= ended || started.starts_with("00:00"), "{run:?}");
}
