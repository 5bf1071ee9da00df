//! Rules in the format of `iptables-save`, and the file that restores them at boot.

use std::fs;
use std::path::PathBuf;

use brine_job::{Job, function};
use brine_text::regex::{Flags, Regex};
use brine_text::shell;
use brine_value::{Args, Dict, Error, FromValue, List, Result, Value, dict};

use super::{Family, given};
use crate::file::path::At;
use crate::file::write::overwrite;
use crate::machine;

/// The names under which options are reported, where those are not their own.
const LONG_NAMES: [(&str, &str); 17] = [
    ("-p", "protocol"),
    ("-s", "source"),
    ("-d", "destination"),
    ("-j", "jump"),
    ("-g", "goto"),
    ("-i", "in-interface"),
    ("-o", "out-interface"),
    ("-f", "fragment"),
    ("-c", "set-counters"),
    ("-m", "match"),
    ("-A", "append"),
    ("--sport", "source_port"),
    ("--dport", "destination_port"),
    ("--sports", "source-ports"),
    ("--dports", "destination-ports"),
    ("--src-cc", "source-country"),
    ("--dst-cc", "destination-country"),
];

fn file_or_usual(job: &Job, file: Option<PathBuf>, family: Family) -> Result<PathBuf> {
    if let Some(file) = file.filter(|file| !file.as_os_str().is_empty()) {
        return Ok(file);
    }
    Ok(PathBuf::from(match machine::grain(job, "os_family").as_str() {
        "Debian" => family.pick("/etc/iptables/rules.v4", "/etc/iptables/rules.v6"),
        "RedHat" => family.pick("/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"),
        "Arch" | "Void" => family.pick("/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"),
        "Gentoo" => family.pick("/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"),
        "Alpine" => family.pick("/etc/iptables/rules-save", "/etc/iptables/rules6-save"),
        "Suse" => "/etc/sysconfig/scripts/SuSEfirewall2-custom",
        _ => {
            let system = machine::grain(job, "os");
            return Err(Error::execution(format!(
                "Saving iptables to file is not supported on {system}. Name a file."
            )));
        }
    }))
}

/// The rules in force, less the lines that the `iptables.save_filters` setting matches.
fn to_be_saved(job: &Job, family: Family) -> Result<String> {
    let patterns: Vec<String> =
        job.call("config.option", Args::new(["iptables.save_filters"]).with("default", List::new()))?.to()?;
    let filters =
        patterns.iter().map(|pattern| Regex::new(pattern, Flags::NONE)).collect::<Result<Vec<_>>>()?;
    let is_kept =
        |line: &&str| !filters.iter().any(|filter| filter.search(*line).is_ok_and(|found| found.is_some()));
    Ok(family.dump(job)?.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect())
}

/// A state's `save` argument: whether to, or where to.
pub struct Save(Option<Option<PathBuf>>);

impl FromValue for Save {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(value.is_truthy().then(|| value.as_str().map(PathBuf::from))))
    }
}

impl Save {
    /// Whether the rules are to be saved, and the file has others.
    pub fn is_behind(&self, job: &Job, family: Family) -> Result<bool> {
        let Some(file) = &self.0 else { return Ok(false) };
        let saved = fs::read_to_string(file_or_usual(job, file.clone(), family)?).unwrap_or_default();
        let rules = |text: &str| {
            text.lines().filter(|line| line.starts_with("-A")).map(String::from).collect::<Vec<_>>()
        };
        Ok(rules(&saved) != rules(&to_be_saved(job, family)?))
    }

    /// Returns what there is to say, if the rules are to be saved.
    pub fn run(&self, job: &Job, family: Family) -> Result<Option<String>> {
        self.0.clone().map(|file| save(job, file, family)).transpose()
    }
}

/// Saves the rules in force to a file, by default the one that this system restores at boot.
#[function("iptables.save")]
fn save(job: &Job, filename: Option<PathBuf>, #[default("ipv4")] family: Family) -> Result<String> {
    let (file, text) = (file_or_usual(job, filename, family)?, to_be_saved(job, family)?);
    file.parent().map_or(Ok(()), fs::create_dir_all).at(&file)?;
    overwrite(&file, text.as_bytes())?;
    Ok(format!("Wrote 1 lines to \"{}\"", file.display()))
}

/// Each option of a rule with the list of its values, of which a negated one starts with `!`.
fn parse_rule(line: &str) -> Result<Dict> {
    let (mut options, mut is_negated) = (Vec::<(String, Vec<String>)>::new(), false);
    for word in shell::split(line)? {
        let awaits_text = options.last().is_some_and(|(name, values)| name == "comment" && values.is_empty());
        if word == "!" && !awaits_text {
            is_negated = true;
        } else if word.starts_with('-') && !awaits_text {
            let long = LONG_NAMES.iter().find(|(short, _)| *short == word).map(|(_, long)| *long);
            let values = std::mem::take(&mut is_negated).then(|| "!".to_owned());
            options.push((long.unwrap_or(word.trim_start_matches('-')).to_owned(), Vec::from_iter(values)));
        } else if let Some((_, values)) = options.last_mut() {
            values.push(word);
        }
    }
    let rule = Dict::new();
    for (name, values) in options {
        let all: List = rule.get(&name).unwrap_or_default().to()?;
        all.push(values.join(" "));
        rule.insert(name, all);
    }
    Ok(rule)
}

fn parse(text: &str) -> Result<Dict> {
    let (tables, mut table) = (Dict::new(), Dict::new());
    for (number, line) in (1..).zip(text.lines()) {
        let malformed =
            || Error::execution(format!("Line {number} of the saved rules is not understood: {line}"));
        if let Some(name) = line.strip_prefix('*') {
            table = Dict::new();
            tables.insert(name, &table);
        } else if let Some(chain) = line.strip_prefix(':') {
            let mut fields = chain.split_whitespace();
            let (name, policy) = fields.next().zip(fields.next()).ok_or_else(malformed)?;
            let (packets, bytes) = fields
                .next()
                .and_then(|counts| counts.trim_matches(['[', ']']).split_once(':'))
                .unwrap_or(("0", "0"));
            let described = dict! {
                "policy" => policy, "packet count" => packets, "byte count" => bytes, "rules" => List::new(), "rules_comment" => Dict::new()
            };
            table.insert(name, described);
        } else if line.starts_with("-A") {
            let rule = parse_rule(line)?;
            let first = |value: Option<Value>| value?.as_list()?.get(0);
            let chain = first(rule.remove("append"))
                .and_then(|name| table.get_dict(&name.to_string()))
                .ok_or_else(malformed)?;
            if let Some((comments, comment)) = chain.get_dict("rules_comment").zip(first(rule.get("comment")))
            {
                comments.insert(comment, &rule);
            }
            chain.get("rules").unwrap_or_default().to::<List>()?.push(rule);
        }
    }
    Ok(tables)
}

/// Returns the rules in force, by table and chain.
#[function("iptables.get_rules")]
fn get_rules(job: &Job, #[default("ipv4")] family: Family) -> Result<Dict> {
    parse(&family.dump(job)?)
}

/// Returns the saved rules, by table and chain.
#[function("iptables.get_saved_rules")]
fn get_saved_rules(job: &Job, conf_file: Option<PathBuf>, #[default("ipv4")] family: Family) -> Result<Dict> {
    let file = file_or_usual(job, conf_file, family)?;
    parse(&fs::read_to_string(&file).at(&file)?).map_err(|error| error.context(file.display()))
}

/// Returns a chain's saved policy.
#[function("iptables.get_saved_policy", example = "filter INPUT")]
fn get_saved_policy(
    job: &Job,
    #[default("filter")] table: String,
    chain: Option<String>,
    conf_file: Option<PathBuf>,
    #[default("ipv4")] family: Family,
) -> Result<Value> {
    given(chain, "Chain", |chain| {
        let policy = |tables: Dict| tables.get(&table)?.get(chain)?.get("policy");
        Ok(policy(get_saved_rules(job, conf_file, family)?).into())
    })
}
