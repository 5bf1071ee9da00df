//! Salt's default for every option, whether Brine implements it or not.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use brine_os::accounts;
use brine_value::{Backing, Dict, Frozen, Value};
use brine_yaml::Dicts;

use crate::Role;

/// One default to a line, sorted.
#[derive(Clone, Copy)]
struct Lines {
    text: &'static str,
    newlines: &'static [u16],
}

macro_rules! lines {
    ($file:literal) => {{
        const TEXT: &str = include_str!($file);
        Lines { text: TEXT, newlines: &const { newlines::<{ newlines::<0>(TEXT).1 }>(TEXT).0 } }
    }};
}

/// Where the first `N` newlines are, and how many there are.
const fn newlines<const N: usize>(text: &str) -> ([u16; N], usize) {
    assert!(text.len() <= u16::MAX as usize);
    let (mut found, mut count, mut at) = ([0; N], 0, 0);
    while at < text.len() {
        if count < N {
            found[count] = at as u16;
        }
        count += (text.as_bytes()[at] == b'\n') as usize;
        at += 1;
    }
    (found, count)
}

impl Lines {
    /// The rest of the line that starts with `name`. The first line is a comment.
    fn find(self, name: &str) -> Option<&'static str> {
        let after = |newline: u16| &self.text[usize::from(newline) + 1..];
        let starts = &self.newlines[..self.newlines.len() - 1];
        let index = starts
            .binary_search_by(|newline| {
                after(*newline).bytes().take_while(|byte| *byte != b':').cmp(name.bytes())
            })
            .ok()?;
        self.text.get(usize::from(starts[index]) + name.len() + 2..usize::from(self.newlines[index + 1]))
    }
}

const COMMON: Lines = lines!("common.yaml");

/// The role's own defaults, and the table of all once it has been made.
fn source(role: Role) -> (Lines, &'static OnceLock<Frozen>) {
    static TABLES: [OnceLock<Frozen>; 2] = [const { OnceLock::new() }; 2];
    match role {
        Role::Master => (lines!("master.yaml"), &TABLES[0]),
        Role::Minion => (lines!("minion.yaml"), &TABLES[1]),
    }
}

pub(crate) fn of(role: Role) -> &'static Frozen {
    let (own, table) = source(role);
    table.get_or_init(|| {
        let Ok(Value::Dict(table)) = brine_yaml::load(&[COMMON.text, own.text].concat(), Dicts::Plain) else {
            unreachable!("the built-in defaults are a YAML mapping");
        };
        table.insert("user", user());
        Frozen::new(&table)
    })
}

/// Only the one line is read, until that has cost about as much as making the table.
pub(crate) fn get(role: Role, name: &str) -> Option<Value> {
    static LINES_READ: AtomicUsize = AtomicUsize::new(0);
    match source(role) {
        (_, table) if let Some(table) = table.get() => table.get(name),
        (own, _) if LINES_READ.fetch_add(1, Ordering::Relaxed) < 1000 => read_line(own, name),
        _ => of(role).get(name),
    }
}

fn read_line(own: Lines, name: &str) -> Option<Value> {
    if name == "user" {
        return Some(user().into());
    }
    let value = [own, COMMON].into_iter().find_map(|lines| lines.find(name))?;
    brine_yaml::load(value, Dicts::Plain).ok()
}

impl Backing for Role {
    fn one(&self, key: &str) -> Option<Value> {
        get(*self, key)
    }

    fn all(&self) -> Dict {
        of(*self).thaw()
    }
}

/// Root is spared the look-up, which may load the name service's libraries.
fn user() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(
        || if accounts::current_uid() == 0 { "root".into() } else { accounts::current_user_name() },
    )
}

#[test]
fn each_line_alone_says_what_the_table_does() {
    for role in [Role::Master, Role::Minion] {
        let all = of(role).thaw();
        let one_by_one =
            all.keys().into_iter().map(|name| (read_line(source(role).0, &name.to_string()), name));
        let one_by_one: Dict = one_by_one.map(|(value, name)| (name, value.unwrap())).collect();
        assert_eq!(format!("{one_by_one:?}"), format!("{all:?}"));
        for name in ["", "no_such_option", "zzz", "é", "id: ", "#"] {
            assert_eq!(read_line(source(role).0, name), None);
        }
    }
}
