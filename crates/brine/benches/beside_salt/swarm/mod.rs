//! One master under a swarm of 100, 1,000 and 10,000 minions: Brine's, then Salt's as far as it goes.

mod plot;
mod trial;
mod usage;

use std::path::Path;
use std::time::{Duration, Instant};

use brine_swarm::Dialect;
use trial::{Figures, Row};

/// As in the executable. The swarm shares the cores with the master, so it must cost little.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIZES: [usize; 3] = [100, 1_000, 10_000];
/// What is not done by then is shown as far as it got.
const ALL_TIME: Duration = Duration::from_secs(330);

struct Column {
    master: &'static str,
    minions: usize,
    figures: Figures,
}

pub fn run() {
    let (setting, end) = (|name| std::env::var(name).ok(), Instant::now() + ALL_TIME);
    let sizes = setting("BRINE_SWARM_SIZES").map_or(SIZES.into(), |sizes| {
        Vec::from_iter(sizes.split(',').map(|size| size.parse().expect("a number")))
    });
    let dialect =
        if setting("BRINE_SWARM_AS").as_deref() == Some("salt") { Dialect::Salt } else { Dialect::Brine };
    let salt = setting("BRINE_TEST_SALT").and_then(|_| brine_testkit::salt_bins().pop());
    let mut columns = Vec::new();
    let mut grow = |master, bin: Option<&Path>, dialect| {
        for &minions in &sizes {
            eprintln!("swarm: {minions} minions on {master}'s master");
            let (figures, ended) = trial::run(bin, minions, dialect, end);
            columns.push(Column { master, minions, figures });
            if let Err(why) = ended {
                return println!("{master} stopped at {} minions: {why}\n", grouped(minions));
            }
        }
    };
    grow("Brine", None, dialect);
    if let Some(salt) = salt {
        grow("Salt", Some(&salt), Dialect::Salt);
    }
    columns.retain(|column| !column.figures.is_empty());
    print!("{}", table(&columns));
    if let Some(path) = setting("BRINE_SWARM_PLOT") {
        std::fs::write(path, plot::draw(&columns)).expect("write the plot");
    }
}

/// As `docs/scale.md` has it.
fn table(columns: &[Column]) -> String {
    let line = |head: &str, cell: &dyn Fn(&Column) -> String| {
        format!("| {head} | {} |\n", Vec::from_iter(columns.iter().map(cell)).join(" | "))
    };
    let head = line("Master, minions", &|column| format!("{}, {}", column.master, grouped(column.minions)));
    let rows = Row::ALL.map(|(row, label)| {
        line(label, &|column| column.figures.get(&row).map_or("-".into(), |figure| figure.text.clone()))
    });
    head + &line("---", &|_| "---".into()) + &rows.concat()
}

fn grouped(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}
