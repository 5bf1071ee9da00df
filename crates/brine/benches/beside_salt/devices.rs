//! What 1,000 dummy devices cost in one deltaproxy.

use std::time::{Duration, Instant};

use brine_testkit::{Fleet, json};

const DEVICES: usize = 1_000;

pub fn run() {
    let [(_, alone), (seconds, all)] = [0, DEVICES].map(measure);
    let each = (all - alone) / DEVICES as f64;
    println!("devices        1,000 dummy devices up in {seconds:.0} s  {all:.0} MiB  {each:.3} MiB each");
    assert!(each < 0.25, "a device may cost 0.25 MiB");
}

/// The seconds until all have answered a ping, and the MiB that the idle process then holds.
fn measure(devices: usize) -> (f64, f64) {
    let fleet = Fleet::new();
    let ids: Vec<_> = (0..devices).map(|number| format!("device{number}")).collect();
    let control = json!({"proxy": {"proxytype": "deltaproxy", "parallel_startup": true, "ids": ids}});
    fleet.write_pillar("top.sls", "base: {control: [control], 'device*': [device]}");
    fleet.write_pillar("control.sls", control.to_string());
    fleet.write_pillar("device.sls", "proxy: {proxytype: dummy}\nowner: {{ grains.id }}");
    let master = fleet.master(json!({})).started();
    let started = Instant::now();
    let proxy = fleet.proxy("control", &master, json!({"metaproxy": "deltaproxy"})).started();
    brine_testkit::wait_until("every device to be up", || {
        std::thread::sleep(Duration::from_secs(1));
        master.runner(&["manage.up"]).json().as_array().is_some_and(|up| up.len() > devices)
    });
    let answers = master.salt(&["--timeout=100", "*", "test.ping"]).json();
    assert!(ids.iter().all(|id| answers[id] == true));
    let seconds = started.elapsed().as_secs_f64();
    std::thread::sleep(Duration::from_secs(5));
    let usage =
        std::fs::read_to_string(format!("/proc/{}/smaps_rollup", proxy.pid())).expect("read the memory");
    let kib =
        usage.split_once("\nPss:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
    (seconds, kib.expect("a proportional set size") / 1024.0)
}
