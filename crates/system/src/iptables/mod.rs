//! `iptables`: the packet filter's chains and rules.

mod chains;
mod rule;
mod saved;
mod states;

use brine_job::{Job, function};
use brine_text::shell;
use brine_value::{Error, FromValue, Result, Value};

use crate::machine;
use crate::tool::{Program, Ran};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    V4,
    V6,
}

impl FromValue for Family {
    fn from_value(value: Value) -> Result<Self> {
        match value.as_str() {
            Some("ipv4") => Ok(Self::V4),
            Some("ipv6") => Ok(Self::V6),
            _ => Err(Error::invocation(format!("The family must be ipv4 or ipv6, not '{value}'"))),
        }
    }
}

impl std::fmt::Display for Family {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.pick("ipv4", "ipv6"))
    }
}

impl Family {
    fn pick(self, v4: &'static str, v6: &'static str) -> &'static str {
        if self == Self::V4 { v4 } else { v6 }
    }

    fn program(self) -> Program {
        Program(self.pick("iptables", "ip6tables"), "iptables")
    }

    /// All the rules in force, as they would be saved.
    fn dump(self, job: &Job) -> Result<String> {
        Program(self.pick("iptables-save", "ip6tables-save"), "iptables").run(job, &[])?.output()
    }
}

struct Chain<'a> {
    job: &'a Job,
    family: Family,
    table: &'a str,
    name: &'a str,
}

impl Chain<'_> {
    /// `rest` is split as a shell would split it. No name stands for every chain.
    fn run(&self, command: &str, rest: &str) -> Result<Ran> {
        let name = (!self.name.is_empty()).then(|| machine::plain("chain", self.name)).transpose()?;
        let rest = shell::split(rest)?;
        let words = ["--wait", "-t", self.table, command]
            .into_iter()
            .chain(name)
            .chain(rest.iter().map(String::as_str));
        self.family.program().run(self.job, &words.collect::<Vec<_>>())
    }

    fn change(&self, command: &str, rest: &str) -> Result<()> {
        self.run(command, rest)?.output().map(drop)
    }

    /// Fails if the filter cannot be read, which is not to be taken for a rule or chain being absent.
    fn ask(&self, command: &str, rest: &str) -> Result<Ran> {
        match self.run(command, rest)? {
            ran if ran.stderr.contains("Permission denied") => Err(Error::execution(ran.stderr)),
            ran => Ok(ran),
        }
    }

    fn has(&self, rule: &str) -> Result<bool> {
        Ok(self.ask("-C", rule)?.ok())
    }

    /// `None` if there is no such chain, and `-` for a chain of the user's.
    fn policy(&self) -> Result<Option<String>> {
        let listed = self.ask("-S", "")?;
        let policy =
            listed.stdout.lines().find_map(|line| line.strip_prefix("-P ")?.split_whitespace().nth(1));
        Ok(listed.ok().then(|| policy.unwrap_or("-").to_owned()))
    }

    /// A position below zero counts from the end.
    fn insert(&self, position: i64, rule: &str) -> Result<()> {
        let mut position = position;
        if position < 0 {
            let count = self.run("-S", "")?.output()?.lines().filter(|line| line.starts_with("-A ")).count();
            position = (position + 1).saturating_add_unsigned(count as u64).max(1);
        }
        self.change("-I", &format!("{position} {rule}"))
    }
}

/// Nothing, or what went wrong.
fn complaint(outcome: Result<()>) -> Value {
    outcome.err().map(|error| error.message).unwrap_or_default().into()
}

fn unspecified(what: &str) -> Value {
    format!("Error: {what} needs to be specified").into()
}

/// Runs `work` on a chain, if one is named.
fn on_chain(
    job: &Job,
    table: &str,
    chain: Option<String>,
    family: Family,
    work: impl FnOnce(&Chain) -> Result<Value>,
) -> Result<Value> {
    match chain.filter(|name| !name.is_empty()) {
        Some(name) => work(&Chain { job, family, table, name: &name }),
        None => Ok(unspecified("Chain")),
    }
}

fn given(text: Option<String>, what: &str, work: impl FnOnce(&str) -> Result<Value>) -> Result<Value> {
    text.filter(|text| !text.is_empty()).map_or_else(|| Ok(unspecified(what)), |text| work(&text))
}

/// Returns the version of iptables.
#[function("iptables.version")]
fn version(job: &Job, #[default("ipv4")] family: Family) -> Result<Option<String>> {
    Ok(family.program().run(job, &["--version"])?.output()?.split_whitespace().nth(1).map(String::from))
}

/// Returns a chain's policy.
#[function("iptables.get_policy", example = "filter INPUT")]
fn get_policy(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| chain.policy().map(Value::from))
}

/// Sets a chain's policy. Returns nothing, or what went wrong.
#[function("iptables.set_policy", example = "filter INPUT ACCEPT")]
fn set_policy(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    policy: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| {
        given(policy, "Policy", |policy| Ok(complaint(chain.change("-P", &shell::quote(policy)))))
    })
}

/// Whether a chain has a rule.
#[function("iptables.check", example = "filter INPUT rule='-p tcp --dport 22 -j ACCEPT'")]
fn check(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    rule: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| given(rule, "Rule", |rule| chain.has(rule).map(Value::from)))
}

/// Whether a chain exists.
#[function("iptables.check_chain", example = "filter INPUT")]
fn check_chain(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| Ok(chain.policy()?.is_some().into()))
}

/// Makes a chain. Returns `True`, or what went wrong.
#[function("iptables.new_chain", example = "filter WEB")]
fn new_chain(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| Ok(machine::true_or_complaint(chain.change("-N", ""))))
}

/// Deletes an empty chain. Returns `True`, or what went wrong.
#[function("iptables.delete_chain", example = "filter WEB")]
fn delete_chain(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| Ok(machine::true_or_complaint(chain.change("-X", ""))))
}

/// Adds a rule at the end of a chain that lacks it, and returns whether it did.
#[function("iptables.append", example = "filter INPUT rule='-p tcp --dport 22 -j ACCEPT'")]
fn append(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    rule: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| {
        let add = |rule| chain.change("-A", rule).inspect_err(|error| tracing::error!("{error}")).is_ok();
        match rule.as_deref().filter(|rule| !rule.is_empty()) {
            Some(rule) => Ok((!chain.has(rule)? && add(rule)).into()),
            None => Ok(unspecified("Rule")),
        }
    })
}

/// Adds a rule at a position, which counts from the end if it is below zero. Returns nothing, `False`
/// if the chain has the rule, or what went wrong.
#[function("iptables.insert", example = "filter INPUT position=1 rule='-i lo -j ACCEPT'")]
fn insert(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    position: Option<i64>,
    rule: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    on_chain(job, &table, chain, family, |chain| match position {
        None | Some(0) => Ok("Error: Position needs to be specified or use append (-A)".into()),
        Some(position) => given(rule, "Rule", |rule| {
            Ok(if chain.has(rule)? { false.into() } else { complaint(chain.insert(position, rule)) })
        }),
    })
}

/// Deletes a rule, given as text or by its position. Returns nothing, or what went wrong.
#[function("iptables.delete", example = "filter INPUT position=3")]
fn delete(
    job: &Job,
    table: String,
    chain: Option<String>,
    position: Option<u32>,
    rule: Option<String>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    if position.is_some() && rule.is_some() {
        return Ok("Error: Only specify a position or a rule, not both".into());
    }
    let rule = position.map(|position| position.to_string()).or(rule);
    on_chain(job, &table, chain, family, |chain| {
        given(rule, "Rule", |rule| Ok(complaint(chain.change("-D", rule))))
    })
}

/// Deletes all the rules of a chain, or of a whole table. Returns nothing, or what went wrong.
#[function("iptables.flush", example = "filter INPUT")]
fn flush(
    job: &Job,
    #[default("filter")] table: String,
    #[default("")] chain: String,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    Ok(complaint(Chain { job, family, table: &table, name: &chain }.change("-F", "")))
}
