//! Pillar and files under a master.

use brine_testkit::{Fleet, json};

#[test]
fn each_minion_has_its_own_pillar_and_grains_are_never_rendered() {
    let fleet = Fleet::new();
    fleet.write_pillar("top.sls", "base: {'*': [p]}");
    fleet.write_pillar("lib.jinja", "{% set seen = [] %}");
    fleet.write_pillar(
        "p.sls",
        "{% from 'lib.jinja' import seen %}{% do seen.append(salt.config.get('id')) %}\n\
         seen: {{ seen }}\nnote: {{ salt.grains.get('note') | tojson }}\n",
    );
    let master = fleet.master(json!({})).started();
    for id in ["one", "two"] {
        let minion = fleet.minion(id, &master, json!({"grains": {"note": "{{ 6 * 7 }}"}}));
        assert_eq!(minion.call(&["pillar.raw"]).local(), json!({"seen": [id], "note": "{{ 6 * 7 }}"}));
        let refused = minion.call(&["pillar.ext", "{cmd_yaml: 'echo ran: 1'}", "unmask=True"]).local();
        assert!(refused.get("ran").is_none() && refused.get("_errors").is_some(), "{refused}");
    }
}

#[test]
fn files_go_both_ways() {
    let fleet = Fleet::new();
    fleet.write_state("d/a.txt", "from the master\n");
    let master = fleet.master(json!({"file_recv": true})).started();
    let minion = fleet.minion("web", &master, json!({"file_buffer_size": 4}));
    let out = fleet.path("out").to_string_lossy().into_owned();
    assert_eq!(minion.call(&["cp.get_dir", "salt://d", &out]).local(), json!([format!("{out}/d/a.txt")]));
    assert_eq!(minion.call(&["cp.push_dir", &out, "upload_path=/back"]).local(), true);
    let pushed = master.root.join("var/cache/salt/master/minions/web/files/back/d/a.txt");
    assert_eq!(std::fs::read_to_string(pushed).unwrap(), "from the master\n");
}
