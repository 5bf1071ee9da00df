//! Two faults of Salt's that the design rules out.

use std::fs;

use brine_testkit::{Fleet, Node, json};

use crate::plain_pair;

/// Applies states that all fetch files at once, and checks that each got its own.
pub fn fetch_in_parallel(fleet: &Fleet, master: &Node) {
    let contents = |number: usize| format!("file {number}\n").repeat(if number == 0 { 400_000 } else { 100 });
    let mut states = String::new();
    for number in 0..40 {
        fleet.write_state(&format!("files/{}", number % 20), contents(number % 20));
        let (target, source) = (fleet.path(format!("out/{number}")), number % 20);
        states += &format!(
            "{}:\n  file.managed: [source: 'salt://files/{source}', parallel: true]\n",
            target.display()
        );
    }
    fleet.write_state("many.sls", states);
    let output = master.salt(&["node", "state.apply", "many"]);
    assert_eq!((output.code, output.states().len()), (0, 40), "{}", output.stdout);
    for number in 0..40 {
        assert!(fs::read_to_string(fleet.path(format!("out/{number}"))).unwrap() == contents(number % 20));
    }
}

#[test]
fn parallel_states_never_take_each_others_replies() {
    let fleet = Fleet::new();
    let (master, _minion) = plain_pair(&fleet);
    fetch_in_parallel(&fleet, &master);
}

#[test]
fn salt_call_is_quiet_while_the_event_socket_comes_and_goes() {
    let fleet = Fleet::new();
    let (master, mut minion) = plain_pair(&fleet);
    let caller = fleet.minion("node", &master, json!({}));
    std::thread::scope(|scope| {
        let calls = scope.spawn(|| {
            for function in
                [&["event.fire", "{}", "race"][..], &["saltutil.refresh_pillar"], &["test.ping"]].repeat(10)
            {
                let output = caller.call(function);
                assert_eq!((output.code, &*output.stderr), (0, ""), "{function:?}");
            }
        });
        for is_gentle in [true, false].into_iter().cycle().take_while(|_| !calls.is_finished()) {
            if is_gentle {
                _ = minion.stop()
            } else {
                minion.kill()
            }
            minion.start();
            master.wait_for(&["node"]);
        }
    });
    let logs = master.logs() + &minion.logs();
    assert!(!logs.contains("ERROR"), "{logs}");
}
