//! The top files of states.

use brine_testkit::json;

use crate::Site;

#[test]
fn every_matcher_picks_its_states() {
    let top = "include: [more]\nbase:\n  'so*': [glob]\n  'db*': [never]\n  'role:web': [match: grain, grain]\n\
               \x20 's.l.': [match: pcre, pcre]\n  'a,solo': [match: list, list]\n  'tier:1': [match: pillar, pillar]\n\
               \x20 'G@role:web and not db*': [compound]\n  front: [match: nodegroup, nodegroup]\n\
               \x20 '127.0.0.0/8': [match: ipcidr, ipcidr]\n  'role:w.b': [match: grain_pcre, grain_pcre]\n";
    let site = Site::new(&[
        ("states/top.sls", top),
        ("states/more.sls", "base: {'*': [included]}"),
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", "tier: 1"),
    ])
    .with(json!({"nodegroups": {"front": "G@role:web"}}));
    let names = [
        "glob",
        "grain",
        "pcre",
        "list",
        "pillar",
        "compound",
        "nodegroup",
        "ipcidr",
        "grain_pcre",
        "included",
    ];
    assert_eq!(site.call(&["state.show_top"]), json!({"base": names}));
}

#[test]
fn strategies_decide_whose_top_file_speaks_for_an_environment() {
    let mut site = Site::new(&[
        ("states/top.sls", "base: {'*': [b]}\ndev: {'*': [dev_by_base]}\nqa: {'*': [qa_by_base]}"),
        ("dev/top.sls", "base: {'*': [base_by_dev]}\ndev: {'*': [d]}"),
        ("qa/other", ""),
    ])
    .with(json!({"file_roots": {"base": ["@/states"], "dev": ["@/dev"], "qa": ["@/qa"]}}));
    let cases = [
        (json!({}), json!({"base": ["b"], "dev": ["dev_by_base"], "qa": ["qa_by_base"]})),
        (
            json!({"top_file_merging_strategy": "same"}),
            json!({"base": ["b"], "dev": ["d"], "qa": ["qa_by_base"]}),
        ),
        (
            json!({"top_file_merging_strategy": "merge_all", "env_order": ["dev", "base"]}),
            json!({"base": ["base_by_dev", "b"], "dev": ["d", "dev_by_base"], "qa": ["qa_by_base"]}),
        ),
        (json!({"state_top_saltenv": "dev"}), json!({"base": ["base_by_dev"], "dev": ["d"]})),
        (json!({"saltenv": "dev"}), json!({"dev": ["d"]})),
    ];
    for (options, expected) in cases {
        site = site.with(options);
        assert_eq!(site.call(&["state.show_top"]), expected);
    }
}

#[test]
fn a_node_classifier_adds_states() {
    let site =
        Site::new(&[("states/top.sls", "base: {'*': [own]}"), ("classify", "echo \"classes: [for_$1]\"")])
            .with(json!({"master_tops": {"ext_nodes": "sh @/classify"}}));
    assert_eq!(site.call(&["state.show_top"]), json!({"base": ["own", "for_solo"]}));
    assert_eq!(
        site.with(json!({"master_tops_first": true})).call(&["state.show_top"]),
        json!({"base": ["for_solo", "own"]})
    );
}
