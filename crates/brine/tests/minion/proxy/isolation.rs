//! Random overlapping jobs, refreshes and mutating templates, across 70 devices.

use std::thread;

use brine_testkit::json;

use super::{Site, give};

const DEVICES: usize = 70;
const IN_PYTHON: usize = 7;
const CLIENTS: u64 = 4;
const JOBS_EACH: usize = 6;

/// Leaves the device's mark in all that a template can change, then shows what is there.
const MUTATING: &str = "
{% from 'map.jinja' import shared %}
{% do shared.seen.append(grains.id) %}
{% do pillar.marks.append(opts.id) %}
{% do grains.setdefault('marks', []).append(pillar.owner) %}
{% do opts.setdefault('marks', []).append(salt['config.get']('owner')) %}
{% if pillar.proxy.proxytype == 'box' %}{% do shared.seen.append(salt['box.serial']()) %}{% endif %}
probe:
  test.nop:
    - name: {{ (shared.seen + pillar.marks + grains.marks + opts.marks + [opts.cachedir]) | join(' ') }}
";

const CALLS: [&[&str]; 8] = [
    &["state.apply", "mutating", "queue=True"],
    &["state.show_low_sls", "mutating", "queue=True"],
    &["slsutil.renderer", "salt://mutating.sls"],
    &["saltutil.refresh_pillar"],
    &["pillar.items", "unmask=True"],
    &["pillar.raw"],
    &["grains.item", "id", "serial"],
    &["config.get", "cachedir"],
];

#[test]
fn no_answer_holds_another_devices_value() {
    let seed: u64 = std::env::var("BRINE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let site = Site::new();
    let names: Vec<_> = (0..DEVICES).map(|number| format!("device-{number:02}")).collect();
    let ids: Vec<_> = names.iter().map(String::as_str).collect();
    for (number, id) in ids.iter().enumerate() {
        let proxytype = if number % (DEVICES / IN_PYTHON) == 0 { "box" } else { "dummy" };
        let proxy = json!({"proxytype": proxytype, "serial": id, "folder": site.fleet.path("out")});
        give(&site.fleet, id, json!({"proxy": proxy, "owner": id, "marks": []}));
    }
    site.list(&ids);
    site.fleet.write_state("map.jinja", "{% set shared = {'seen': []} %}");
    site.fleet.write_state("mutating.sls", MUTATING);
    let site = site.with_modules().started(&ids);

    let client = |number: u64| {
        let mut random = fastrand::Rng::with_seed(seed * CLIENTS + number);
        for _ in 0..JOBS_EACH {
            let (call, share) = (CALLS[random.usize(..CALLS.len())], random.u8(20..));
            let targets: Vec<_> = ids.iter().copied().filter(|_| random.u8(..) <= share).collect();
            let answers = site.master.salt(&[&["-t", "100", "-L", &targets.join(",")], call].concat()).json();
            for id in targets {
                let answer = answers[id].to_string();
                let named: Vec<_> =
                    answer.match_indices("device-").map(|(at, _)| &answer[at..at + id.len()]).collect();
                let story = format!("seed {seed}, {call:?} on {id}: {answer}");
                assert!(named.iter().all(|name| *name == id), "{story}");
                match call[0] {
                    "saltutil.refresh_pillar" => assert_eq!(answer, "true", "{story}"),
                    name if name.starts_with("s") => assert!((5..=12).contains(&named.len()), "{story}"),
                    "pillar.raw" => assert_eq!(answers[id]["marks"], json!([]), "{story}"),
                    _ => assert!(!named.is_empty() && !answer.contains("ERROR"), "{story}"),
                }
            }
        }
    };
    thread::scope(|scope| {
        for number in 0..CLIENTS {
            scope.spawn(move || client(number));
        }
    });
}
