//! Salt's default for every option, whether Brine implements it or not.

use std::sync::OnceLock;

use brine_os::accounts;
use brine_value::{Frozen, Value};
use brine_yaml::Dicts;

use crate::Role;

const COMMON: &str = include_str!("common.yaml");

/// The role's own defaults, one to a line, and the table of all once it has been made.
fn source(role: Role) -> (&'static str, &'static OnceLock<Frozen>) {
    static TABLES: [OnceLock<Frozen>; 2] = [const { OnceLock::new() }; 2];
    match role {
        Role::Master => (include_str!("master.yaml"), &TABLES[0]),
        Role::Minion => (include_str!("minion.yaml"), &TABLES[1]),
    }
}

pub(crate) fn of(role: Role) -> &'static Frozen {
    let (own, table) = source(role);
    table.get_or_init(|| {
        let Ok(Value::Dict(table)) = brine_yaml::load(&[COMMON, own].concat(), Dicts::Plain) else {
            unreachable!("the built-in defaults are a YAML mapping");
        };
        table.insert("user", user());
        Frozen::new(&table)
    })
}

/// A short command needs a few dozen, so until something needs them all, only the one line is read.
pub(crate) fn get(role: Role, name: &str) -> Option<Value> {
    match source(role) {
        (_, table) if let Some(table) = table.get() => table.get(name),
        (own, _) => read_line(own, name),
    }
}

fn read_line(own: &str, name: &str) -> Option<Value> {
    if name == "user" {
        return Some(user().into());
    }
    let start = ["\n", name, ": "].concat();
    let finder = memchr::memmem::Finder::new(&start);
    let rest = [own, COMMON].into_iter().find_map(|text| text.get(finder.find(text.as_bytes())? + 1..))?;
    brine_yaml::load(rest.lines().next()?, Dicts::Plain).ok()?.get(name)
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
        let one_by_one: brine_value::Dict = one_by_one.map(|(value, name)| (name, value.unwrap())).collect();
        assert_eq!(format!("{one_by_one:?}"), format!("{all:?}"));
        assert_eq!(read_line(source(role).0, "no_such_option"), None);
    }
}
