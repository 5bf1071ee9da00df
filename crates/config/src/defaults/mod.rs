//! Salt's default for every option, whether Brine implements it or not.

use std::sync::LazyLock;

use brine_os::accounts;
use brine_value::{Frozen, Value};
use brine_yaml::Dicts;

use crate::Role;

pub(crate) fn of(role: Role) -> &'static Frozen {
    static MASTER: LazyLock<Frozen> = LazyLock::new(|| table(include_str!("master.yaml")));
    static MINION: LazyLock<Frozen> = LazyLock::new(|| table(include_str!("minion.yaml")));
    match role {
        Role::Master => &MASTER,
        Role::Minion => &MINION,
    }
}

fn table(own: &str) -> Frozen {
    let text = [include_str!("common.yaml"), own].concat();
    let Ok(Value::Dict(table)) = brine_yaml::load(&text, Dicts::Plain) else {
        unreachable!("the built-in defaults are a YAML mapping");
    };
    table.insert("user", user());
    Frozen::new(&table)
}

/// Root is spared the look-up, which may load the name service's libraries.
fn user() -> String {
    if accounts::current_uid() == 0 { "root".into() } else { accounts::current_user_name() }
}
