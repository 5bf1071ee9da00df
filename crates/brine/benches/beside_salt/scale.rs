//! How the cost of a run grows from 2,000 to 20,000 states with `sls:` and glob requisites.

use brine_testkit::{Fleet, json};
use nix::sys::resource::{UsageWho, getrusage};

const FILES: usize = 20;
const ROUNDS: usize = 9;

pub fn run() {
    let [(small_ms, small_mib), (large_ms, large_mib)] = [2_000, 20_000].map(measure);
    println!(
        "scale          2,000 states {small_ms:.0} ms {small_mib:.0} MiB  20,000 states {large_ms:.0} ms {large_mib:.0} MiB  \
         time x{:.1}  memory x{:.1}",
        large_ms / small_ms,
        large_mib / small_mib
    );
}

/// Every state requires the whole file before its own, and a glob over the one before that, so the
/// number of pairs grows a hundredfold.
fn measure(states: usize) -> (f64, f64) {
    let fleet = Fleet::new();
    for file in 0..FILES {
        let requisites = match file {
            0 | 1 => String::new(),
            _ => {
                format!("    - require:\n      - sls: part{}\n      - test: 'part{}-*'\n", file - 1, file - 2)
            }
        };
        let state = format!(
            "part{file}-{{{{ n }}}}:\n  test.nop:\n    - name: state{file}-{{{{ n }}}}\n{requisites}"
        );
        fleet.write_state(
            &format!("part{file}.sls"),
            format!("{{% for n in range({}) %}}\n{state}{{% endfor %}}\n", states / FILES),
        );
    }
    fleet.write_state("top.sls", "base: {'*': ['part*']}");
    let minion = fleet.masterless(json!({}));
    let round = |_| {
        let started = std::time::Instant::now();
        let output =
            minion.command("salt-call").args(["--out=json", "state.apply"]).output().expect("run salt-call");
        let ms = started.elapsed().as_secs_f64() * 1000.0;
        assert_eq!(String::from_utf8_lossy(&output.stdout).matches("\"result\": true").count(), states);
        ms
    };
    let ms = crate::median((0..ROUNDS).map(round).collect());
    (ms, getrusage(UsageWho::RUSAGE_CHILDREN).expect("read the peak memory").max_rss() as f64 / 1024.0)
}
