//! Spelling a rule from keyword arguments.

use brine_job::function;
use brine_value::{Dict, Error, Result, Value};

use super::{Family, unspecified};
use crate::arguments::texts;

/// Options that belong to a target, and so come last, in this order.
const TARGET_OPTIONS: &str = "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set \
    ecn-tcp-remove exist expevents gateway hash-init hashmode helper label local-node log-ip-options \
    log-level log-prefix log-tcp-options log-tcp-sequence log-uid map-set mask mss new nfmask \
    nflog-group nflog-prefix nflog-range nflog-threshold nodst notrack on-ip on-port or-mark or-tos \
    persistent queue-balance queue-bypass queue-num random random-fully rateest-ewmalog rateest-interval \
    rateest-name reject-with restore restore-mark sack-perm save-mark selctx set-class set-dscp \
    set-dscp-class set-mark set-mss set-tos set-xmark strip-options timeout timestamp to to-destination \
    to-ports to-source total-nodes tproxy-mark ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup \
    ulog-prefix ulog-qthreshold wscale xor-mark xor-tos zone zone-orig zone-reply dst-pfx hl-dec hl-inc \
    hl-set hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset hmark-proto-mask hmark-rnd \
    hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink led-delay \
    led-trigger-id queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix reset \
    reuse set-mac shift static tarpit tname ttl";

/// Keywords of a state that are no part of its rule.
const NOT_OPTIONS: [&str; 7] = ["name", "state", "fun", "order", "chain", "save", "table"];

/// `! ` if the value is negated by `!` or `not`, and the value without that.
fn negation(value: &str) -> (&'static str, &str) {
    match value.strip_prefix('!').or_else(|| value.strip_prefix("not")) {
        Some(rest) => ("! ", rest.strip_prefix(char::is_whitespace).unwrap_or(rest)),
        None => ("", value),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn text_of(value: &Value) -> String {
    if value.is_none() { String::new() } else { value.to_string() }
}

/// The options not yet spelt, and the parts that have been.
struct Speller {
    left: Dict,
    parts: Vec<String>,
}

impl Speller {
    fn rename(&self, from: &str, to: &str) {
        if let Some(value) = self.left.remove(from) {
            self.left.insert(to, value);
        }
    }

    fn push(&mut self, flag: &str, value: &str) {
        let (not, value) = negation(value);
        self.parts.push(format!("{not}{flag}{}{value}", if value.is_empty() { "" } else { " " }));
    }

    fn option(&mut self, key: &str, flag: &str) {
        if let Some(value) = self.left.remove(key) {
            self.push(flag, &value.to_string());
        }
    }

    /// Loads the extension that an option needs. Returns whether it had to.
    fn need(&mut self, key: &str, extension: &str) -> bool {
        let part = format!("-m {extension}");
        let is_needed = self.left.contains(key) && !self.parts.contains(&part);
        self.parts.extend(is_needed.then_some(part));
        is_needed
    }

    fn matches(&mut self) {
        let Some(given) = self.left.remove("match") else { return };
        for extension in texts(&given).iter().flat_map(|item| item.split(',')) {
            self.parts.push(format!("-m {extension}"));
            if matches!(extension.trim(), "pknock" | "quota2" | "recent") {
                self.parts.extend(self.left.remove("name_").map(|name| format!("--name {name}")));
            }
        }
        self.option("proto", "--proto");
    }

    fn sets(&mut self) {
        for set in self.left.remove("match-set").iter().flat_map(texts) {
            let (not, set) = negation(&set);
            self.parts.push(format!("-m set {not}--match-set {set}"));
        }
    }

    fn ports(&mut self, has_protocol: bool) -> Result<()> {
        self.option("dport", "--dport");
        self.option("sport", "--sport");
        for key in ["dports", "sports"] {
            if self.need(key, "multiport") && !has_protocol {
                return Err(Error::invocation("Error: protocol must be specified"));
            }
            let Some(ports) = self.left.remove(key).as_ref().map(texts) else { continue };
            let (nots, ports): (Vec<_>, Vec<_>) = ports.iter().map(|port| negation(port)).unzip();
            self.parts.push(format!(
                "{}--{key} {}",
                nots.into_iter().max().unwrap_or_default(),
                ports.join(",")
            ));
        }
        Ok(())
    }

    fn target(&self) -> Vec<String> {
        let spell = |key: &str| {
            Some(match text_of(&self.left.remove(key)?) {
                value if value.is_empty() => format!("--{key}"),
                value if value.contains(char::is_whitespace) => format!("--{key} {}", quoted(&value)),
                value => format!("--{key} {value}"),
            })
        };
        TARGET_OPTIONS.split_whitespace().filter_map(spell).collect()
    }
}

pub fn spell(options: &Dict) -> Result<String> {
    let is_option = |key: &str| !key.starts_with("__") && !NOT_OPTIONS.contains(&key);
    let left = options.entries().iter().filter(|(key, _)| is_option(&key.to_string())).collect();
    let mut rule = Speller { left, parts: Vec::new() };
    rule.rename("target", "jump");
    rule.option("if", "-i");
    rule.option("of", "-o");
    // To the policy extension, `proto` means something else.
    if rule.left.get_str("match").as_deref() != Some("policy") {
        rule.rename("proto", "protocol");
    }
    let has_protocol = rule.left.contains("protocol");
    rule.option("protocol", "-p");
    rule.matches();
    rule.sets();
    rule.need("connstate", "state");
    rule.option("connstate", "--state");
    rule.ports(has_protocol)?;
    rule.need("comment", "comment");
    rule.parts.extend(
        rule.left.remove("comment").map(|comment| format!("--comment {}", quoted(&comment.to_string()))),
    );
    if rule.left.flag("set") {
        rule.option("set", "--match-set");
    }
    let target = rule.target();
    for (key, value) in rule.left.entries().iter() {
        let key = key.to_string();
        rule.push(&format!("{}{key}", if key.len() == 1 { "-" } else { "--" }), &text_of(value));
    }
    Ok([rule.parts, target].concat().join(" "))
}

/// The command line as it is shown to users.
pub fn command_line(
    family: Family,
    [table, command, chain, position]: [&str; 4],
    rule: &str,
) -> Result<String> {
    let (program, dashes) = (family.program().path()?, if command.len() == 1 { "-" } else { "--" });
    Ok(format!("{} --wait -t {table} {dashes}{command} {chain} {position} {rule}", program.display()))
}

/// Spells a rule from keyword arguments, which are iptables' long options; `if`, `of`, `match` and
/// `connstate` stand for `-i`, `-o`, `-m` and `--state`. A value that starts with `!` or `not` is
/// negated. With `full`, it returns a whole command line.
#[function("iptables.build_rule", example = "match=state connstate=NEW protocol=tcp dport=22 jump=ACCEPT")]
fn build_rule(
    #[default("filter")] table: Option<String>,
    chain: Option<String>,
    command: Option<String>,
    #[default("")] position: String,
    full: Option<bool>,
    #[default("ipv4")] family: Family,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let rule = match spell(&kwargs) {
        Ok(rule) if full == Some(true) => rule,
        other => return Ok(other.unwrap_or_else(|error| error.message).into()),
    };
    let [table, chain, command] = [table, chain, command].map(Option::unwrap_or_default);
    match [("Table", &table), ("Chain", &chain), ("Command", &command)]
        .iter()
        .find(|(_, given)| given.is_empty())
    {
        Some((what, _)) => Ok(unspecified(what)),
        None => command_line(family, [&table, &command, &chain, &position], &rule).map(Value::from),
    }
}
