//! Work that is put off or left out because nothing reads it must change no result.

use brine_testkit::{Output, json};

use crate::{Site, assert_says};

fn shown(site: &Site, level: &str) -> Output {
    site.minion.call(&["-l", level, "state.show_sls", "site"])
}

#[test]
fn a_message_for_a_silent_log_keeps_its_effects() {
    let site = Site::of(
        "{% set items = [{'port': 80}, 2, 3] %}\n\
         {% do salt['log.debug']('took ' ~ items.pop() ~ items.pop(0) | yaml(False) | indent(items.pop(), true)) %}\n\
         left{{ items | length }}: test.nop",
    );
    let [silent, loud] = ["warning", "debug"].map(|level| shown(&site, level));
    assert!(silent.local()["left0"].is_object() && silent.stderr.is_empty(), "{}", silent.stdout);
    assert_eq!(silent.local(), loud.local());
    assert_says(&loud.stderr, &["took 3  port: 80"]);
}

#[test]
fn a_message_for_a_silent_log_keeps_its_errors() {
    for message in ["'a' ~ nope | yaml", "'a' ~ [nope] | yaml", "1 | yaml(1, 2)", "1 | yaml | indent(none)"] {
        let site = Site::of(&format!("{{% do salt['log.debug']({message}) %}}"));
        let [silent, loud] = ["warning", "debug"].map(|level| shown(&site, level).local());
        assert_eq!(silent, loud, "{message}");
        assert!(silent.is_array(), "{message}: {silent}");
    }
}

#[test]
fn grains_that_are_first_read_after_a_change_are_those_from_before_it() {
    let site = Site::of(
        "{% do salt['cmd.run']('mv OUT OUT-moved' if grains.id else '') %}\n\
         where: {test.nop: [name: {{ grains.cwd }}]}",
    );
    let out = site.fleet.path("out");
    let mut call = site.minion.command("salt-call");
    let output = Output::of(call.args(["--out=json", "state.show_sls", "site"]).current_dir(&out));
    assert!(!out.exists());
    assert_eq!(output.local()["where"]["test"][0], json!({"name": out}));
}

#[test]
fn grains_and_options_that_were_read_by_name_are_still_whole_and_in_order() {
    let whole = "all: {test.nop: [grains: {{ grains | list | json }}, opts: {{ opts | list | json }}]}";
    let by_name = "{% do [grains.os, grains.get('nope'), grains.num_cpus, opts.auth_timeout, opts.pillar] %}";
    let [plain, after] =
        ["", by_name].map(|start| shown(&Site::of(&[start, whole].concat()), "warning").local());
    assert_eq!(plain, after);
    assert!(plain["all"]["test"][0]["grains"].as_array().unwrap().len() > 40);
    assert!(plain["all"]["test"][1]["opts"].as_array().unwrap().len() > 200);
}
