//! States that are observed before their turn must come out as if they had not been.

use brine_testkit::{Json, json, write};

use crate::Site;

/// A run that changes nothing for long enough to have `late` observed before `early` has its turn.
fn site(early: &str, late: &str) -> Site {
    let filler = |name, count| {
        format!(
            "{{% for n in range({count}) %}}{name}{{{{ n }}}}: {{file.directory: [name: OUT]}}\n{{% endfor %}}"
        )
    };
    let slow = "slow: {file.managed: [name: OUT/slow, source: salt://slow, template: jinja]}";
    let site = Site::of(&[slow, early, &filler("a", 60), late, &filler("b", 100)].join("\n"))
        .with("slow", "{% for n in range(4000) %}{% endfor %}");
    write(site.fleet.path("out/slow"), "");
    site.fleet.write_pillar("top.sls", "base: {'*': [data]}");
    site.fleet.write_pillar("data.sls", "deep: {items: [1]}");
    site
}

fn managed(id: &str, more: &str) -> String {
    format!("{id}: {{file.managed: [name: OUT/{id}, source: salt://{id}, template: jinja, {more}]}}")
}

impl Site {
    /// Gives a state of [`managed`] its template, and its file the contents that it starts with.
    fn with_file(self, id: &str, template: &str, before: &str) -> Self {
        write(self.fleet.path("out").join(id), before);
        self.with(id, template)
    }
}

#[test]
fn a_file_that_an_earlier_state_spoils_is_repaired() {
    for spoiler in [
        "{cmd.run: [name: 'printf bad >OUT/late']}",
        "{file.managed: [name: OUT/late, contents: bad]}",
        "{test.nop: [unless: 'printf bad >OUT/late']}",
        "{module.run: [{file.write: [OUT/late, bad]}]}",
    ] {
        let site = site(&format!("early: {spoiler}"), &managed("late", "")).with_file("late", "good", "good");
        assert_eq!(
            site.apply().state("late")["comment"].as_str().map(|it| it.ends_with("updated")),
            Some(true)
        );
        assert_eq!(site.out("late").unwrap(), "good", "{spoiler}");
    }
}

#[test]
fn a_file_that_a_parallel_state_spoils_is_repaired() {
    let early = "early: {cmd.run: [name: 'sleep 0.02; printf bad >OUT/late', parallel: true]}";
    let site = site(early, &managed("late", "require: [early]")).with_file("late", "good", "good");
    site.apply();
    assert_eq!(site.out("late").unwrap(), "good");
}

#[test]
fn a_template_sees_what_an_earlier_one_did_to_the_data() {
    for (change, seen) in [
        ("pillar.deep['items'].append(2)", "pillar.deep['items'] | last"),
        ("salt['defaults.merge'](grains, {'added': 2})", "grains.get('added', 1)"),
        ("opts.update(added=2)", "opts.get('added', 1)"),
    ] {
        let site = site(&managed("early", ""), &managed("late", ""))
            .with_file("early", &format!("{{% do {change} %}}"), "")
            .with_file("late", &format!("{{{{ {seen} }}}}"), "1");
        site.apply();
        assert_eq!(site.out("late").unwrap(), "2", "{change}");
    }
}

#[test]
fn a_template_sees_what_was_accumulated() {
    let early = "early: {file.accumulated: [filename: OUT/late, text: more, require_in: [file: late]]}";
    let site = site(early, &managed("late", "")).with_file("late", "{{ accumulator is defined }}", "False");
    site.apply();
    assert_eq!(site.out("late").unwrap(), "True");
}

#[test]
fn what_a_template_does_happens_once_and_in_its_turn() {
    let template = "{% do pillar.deep['items'].append(2) %}{{ pillar.deep['items'] }}";
    let changing = site(&managed("early", ""), &[managed("late", ""), managed("later", "")].join("\n"))
        .with_file("early", "{{ pillar.deep['items'] }}", "[1]")
        .with_file("late", template, "[1, 2]")
        .with_file("later", template, "[1, 2]");
    changing.apply();
    assert_eq!(
        ["early", "late", "later"].map(|id| changing.out(id).unwrap()),
        ["[1]", "[1, 2]", "[1, 2, 2]"]
    );

    let template = "{% do salt['cmd.shell']('echo ran >>OUT/log') %}";
    for (early, log) in [("test.nop", Some("ran\n")), ("test.fail_without_changes", None)] {
        let calling = site(&format!("early: {early}"), &managed("late", "require: [early]"))
            .with_file("late", template, "");
        calling.apply();
        assert_eq!(calling.out("log").as_deref(), log);
    }
}

#[test]
fn another_environments_pillar_is_not_compiled_early() {
    let site = site("early: test.fail_without_changes", &managed("late", "require: [early]")).with_file(
        "late",
        "{{ salt['pillar.get']('deep', pillarenv='base') }}",
        "",
    );
    let log = site.fleet.path("out/log");
    site.fleet.write_pillar("data.sls", format!("{{% do salt['cmd.shell']('echo >>{}') %}}", log.display()));
    write(&log, "");
    let compiles = |words: &[&str]| (site.minion.call(words), site.out("log").unwrap().lines().count()).1;
    let usual = compiles(&["state.show_sls", "site"]);
    assert_eq!(compiles(&["state.apply", "site"]), 2 * usual);
}

#[test]
fn a_masters_file_is_not_asked_for_before_its_turn() {
    let early = "early: {file.managed: [name: OUT/../states/late, contents: new, contents_newline: false]}";
    let site = site(early, &managed("late", "")).with_file("late", "old", "old");
    let master = site.fleet.master(json!({})).started();
    let minion = site.fleet.minion("web", &master, json!({})).started();
    master.wait_for(&["web"]);
    minion.call(&["state.apply", "site"]);
    assert_eq!(site.out("late").unwrap(), "new");
}

#[test]
fn a_warning_is_given_once_and_only_by_a_state_that_runs() {
    for (early, count) in [("test.nop", 1), ("test.fail_without_changes", 0)] {
        let site =
            site(&format!("early: {early}"), "late: {file.directory: [name: OUT, odd: 1, require: [early]]}");
        assert_eq!(site.apply().stderr.matches("has no argument 'odd'").count(), count);
    }
}

#[test]
fn each_finding_reaches_its_own_state() {
    let text = "{% for n in range(150) %}\n\
                d{{ n }}: {file.directory: [name: 'OUT/{{ n }}']}\n\
                f{{ n }}: {file.managed: [name: 'OUT/{{ n }}/f', contents: '{{ n }}']}\n\
                l{{ n }}: {file.symlink: [name: 'OUT/{{ n }}/l', target: f]}\n\
                {% endfor %}";
    let (site, wrong) = (Site::of(text), [40, 41, 149]);
    for n in 0..150 {
        let file =
            write(site.fleet.path(format!("out/{n}/f")), format!("{}\n", n + i32::from(wrong.contains(&n))));
        std::os::unix::fs::symlink("f", file.with_file_name("l")).unwrap();
    }
    for is_reused in [false, false, true] {
        let output = site.minion.call(&["-l", "debug", "state.apply", "site", "test=True"]);
        assert_eq!(output.stderr.contains(crate::reuse::REUSED), is_reused);
        let states = output.states();
        let says = |state: &Json| {
            state["comment"].as_str().unwrap().contains(&format!("{} ", state["name"].as_str().unwrap()))
        };
        assert!(states.len() == 450 && states.iter().all(says));
        let changing =
            states.iter().filter(|state| state["changes"] != json!({})).map(|state| &state["__id__"]);
        assert_eq!(Vec::from_iter(changing), ["f40", "f41", "f149"]);
    }
}

#[test]
fn a_look_that_hangs_does_not_hold_up_the_state_that_mends_it() {
    // Opening a pipe that nobody writes to never ends.
    let mend = "mend: {file.absent: [name: OUT/pipe]}";
    let site = site("", &[mend, &managed("late", "")].join("\n")).with_file(
        "late",
        "{{ 'OUT/pipe' | file_hashsum }}",
        "",
    );
    let made = std::process::Command::new("mkfifo").arg(site.fleet.path("out/pipe")).status();
    assert!(made.unwrap().success());
    assert_eq!(site.apply().state("mend")["result"], true);
}

#[test]
fn requisites_and_dry_runs_hold() {
    let late =
        [managed("held", "require: [early]"), managed("idle", "onchanges: [slow]"), managed("wrong", "")];
    let site = ["held", "idle", "wrong"]
        .into_iter()
        .fold(site("early: test.fail_without_changes", &late.join("\n")), |site, id| {
            site.with_file(id, "new", "old")
        });
    let output = site.minion.call(&["state.apply", "site", "test=True"]);
    assert_eq!(
        ["held", "idle", "wrong"].map(|id| output.state(id)["result"].clone()),
        [json!(false), json!(true), Json::Null]
    );
    assert_eq!(site.out("wrong").unwrap(), "old");
    assert!(output.states().is_sorted_by_key(|state| state["__run_num__"].as_u64()));
}
