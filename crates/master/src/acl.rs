//! The rules of `publisher_acl` and `external_auth`, and the blacklist: who may run what, where.
//! Nothing is allowed by default.

use std::sync::Arc;

use brine_config::{Options, opt};
use brine_target::{DEFAULT_DELIMITER, Target};
use brine_text::regex::Regex;
use brine_value::{Args, Dict, Error, Result, Str, Value};

use crate::clients::Client;
use crate::patterns::{begins, fits, regex};

/// One function of a job, with its arguments.
pub(crate) struct Call {
    function: Str,
    positional: Vec<Value>,
    keywords: Vec<Dict>,
    /// Whether its arguments have yet to be read, by a minion.
    is_raw: bool,
}

impl Call {
    /// The calls in a job's `fun` and `arg`, which are lists side by side in a compound job.
    pub(crate) fn all(fun: &Value, arg: &Value) -> Result<Vec<Self>> {
        let arguments: Vec<Value> = arg.to()?;
        let Some(functions) = fun.as_sequence() else {
            return Ok(vec![Self::new(fun, arguments)?]);
        };
        let own = |index| arguments.get(index).map_or(Ok(Vec::new()), Value::to);
        functions.iter().enumerate().map(|(index, function)| Self::new(function, own(index)?)).collect()
    }

    fn new(function: &Value, arguments: Vec<Value>) -> Result<Self> {
        let (keywords, positional): (Vec<_>, _) =
            arguments.into_iter().partition(|one| one.get("__kwarg__").is_some());
        let keywords = keywords.iter().filter_map(Value::as_dict).cloned().collect();
        Ok(Self { function: function.to()?, positional, keywords, is_raw: true })
    }

    /// A call whose arguments are just what the function will get.
    pub(crate) fn bound(function: &str, args: &Args) -> Self {
        let (positional, keywords) = (args.positional.clone(), vec![args.keywords_dict()]);
        Self { function: function.into(), positional, keywords, is_raw: false }
    }

    /// Every value that a minion might take for a keyword: it also reads `name=value` in text.
    fn keyword_values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = String> + 'a {
        let in_text =
            move |value: &Value| Some(value.as_str()?.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        let given = self.keywords.iter().filter_map(move |keywords| keywords.get(name));
        given
            .map(|value| value.to_string())
            .chain(self.positional.iter().filter(|_| self.is_raw).filter_map(in_text))
    }
}

/// How far a user's rules allow a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grant {
    Refused,
    /// On the minions that were checked, and so on no other that might match the target.
    TheseMinions,
    Anywhere,
}

pub(crate) struct Acl {
    users: Vec<(String, Rules)>,
    barred_users: Vec<String>,
    barred_functions: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Rules(Vec<Arc<Rule>>);

struct Rule {
    scope: Scope,
    functions: Vec<Function>,
}

enum Scope {
    AnyMinion,
    Minions(Target),
    /// What follows `@`: `runner`, `wheel`, or a module of either.
    Master(String),
}

struct Function {
    name: Regex,
    /// Any one of these will do.
    arguments: Vec<Arguments>,
}

/// `None` asks only that the argument be given.
#[derive(Default)]
struct Arguments {
    positional: Vec<Option<Regex>>,
    keywords: Vec<(String, Option<Regex>)>,
}

impl Acl {
    /// A rule that cannot be understood is an error, so that it cannot go unnoticed.
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let nodegroups = options.get(opt::NODEGROUPS);
        let user = |(user, rules): (&Value, &Value)| {
            let rules = Rules::parse(rules, &nodegroups);
            Ok((user.to()?, rules.map_err(|error| error.context(format!("publisher_acl for '{user}'")))?))
        };
        let blacklist = options.get(opt::PUBLISHER_ACL_BLACKLIST);
        let barred = |key| {
            only_keys(&blacklist, ["users", "modules"])
                .and_then(|()| blacklist.get(key).unwrap_or_default().to())
                .map_err(|error| error.context("publisher_acl_blacklist"))
        };
        Ok(Self {
            users: options.get(opt::PUBLISHER_ACL).entries().iter().map(user).collect::<Result<_>>()?,
            barred_users: barred("users")?,
            barred_functions: barred("modules")?,
        })
    }

    /// The names and patterns that have rules.
    pub(crate) fn users(&self) -> impl Iterator<Item = &str> {
        self.users.iter().map(|(user, _)| user.as_str())
    }

    pub(crate) fn bars(&self, user: &str, calls: &[Call]) -> bool {
        self.barred_users.iter().any(|pattern| fits(user, pattern))
            || calls
                .iter()
                .any(|call| self.barred_functions.iter().any(|pattern| fits(&call.function, pattern)))
    }

    /// `None` for a client that may do anything.
    pub(crate) fn rules_of(&self, client: &Client) -> Option<Rules> {
        client.rules.clone().or_else(|| client.bound_as.as_deref().map(|user| self.local_rules(user)))
    }

    fn local_rules(&self, user: &str) -> Rules {
        self.users.iter().filter(|(pattern, _)| fits(user, pattern)).map(|(_, rules)| rules.clone()).collect()
    }

    /// `kind` is `runner` or `wheel`. The blacklist's `modules` are those of minions.
    pub(crate) fn allows_on_master(&self, client: &Client, kind: &str, call: &Call) -> bool {
        !self.bars(&client.name, &[])
            && self
                .rules_of(client)
                .is_none_or(|rules| rules.0.iter().any(|rule| rule.allows_on_master(kind, call)))
    }
}

impl FromIterator<Rules> for Rules {
    fn from_iter<I: IntoIterator<Item = Rules>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|rules| rules.0).collect())
    }
}

impl Rules {
    pub(crate) fn parse(rules: &Value, nodegroups: &Dict) -> Result<Self> {
        each(rules, |rule| Rule::parse(rule, nodegroups).map(Arc::new)).map(Self)
    }

    /// Every call must be allowed. `covers` says whether a rule's target holds all of the job's minions.
    pub(crate) fn grant(&self, calls: &[Call], covers: impl Fn(&Target) -> bool) -> Grant {
        let by_rule = |call: &Call, rule: &Rule| match &rule.scope {
            Scope::Master(_) => Grant::Refused,
            // `salt` asks this on its own while it waits.
            _ if &*call.function == "saltutil.find_job" => Grant::Anywhere,
            _ if !rule.functions.iter().any(|function| function.allows(&call.function, call)) => {
                Grant::Refused
            }
            Scope::AnyMinion => Grant::Anywhere,
            Scope::Minions(target) if covers(target) => Grant::TheseMinions,
            Scope::Minions(_) => Grant::Refused,
        };
        let by_any_rule =
            |call| self.0.iter().map(|rule| by_rule(call, rule)).max().unwrap_or(Grant::Refused);
        calls.iter().map(by_any_rule).min().unwrap_or(Grant::Refused)
    }
}

impl Rule {
    /// `function`, `{target: [function]}`, `@name` or `{@name: [function]}`.
    fn parse(rule: &Value, nodegroups: &Dict) -> Result<Self> {
        let on_master = |name: &Value| Some(Scope::Master(name.as_str()?.strip_prefix('@')?.into()));
        let (scope, functions) = match (only_entry(rule)?, on_master(rule)) {
            (None, None) => (Scope::AnyMinion, vec![rule].into()),
            (None, Some(scope)) => (scope, ".*".into()),
            (Some((target, functions)), _) => match on_master(&target) {
                Some(scope) => (scope, functions),
                None => (
                    Scope::Minions(Target::parse(&target, "compound", DEFAULT_DELIMITER, nodegroups)?),
                    functions,
                ),
            },
        };
        Ok(Self { scope, functions: each(&functions, Function::parse)? })
    }

    /// Under the name of a module, functions are named without it.
    fn allows_on_master(&self, kind: &str, call: &Call) -> bool {
        let name = match (&self.scope, call.function.split_once('.')) {
            (Scope::Master(scope), _) if scope == kind || scope.strip_suffix('s') == Some(kind) => {
                &*call.function
            }
            (Scope::Master(scope), Some((module, name))) if scope == module => name,
            _ => return false,
        };
        self.functions.iter().any(|function| function.allows(name, call))
    }
}

impl Function {
    /// `name`, or `{name: [{args, kwargs}]}`.
    fn parse(function: &Value) -> Result<Self> {
        Ok(match only_entry(function)? {
            None => Self { name: regex(function)?, arguments: vec![Arguments::default()] },
            Some((name, arguments)) => {
                Self { name: regex(&name)?, arguments: each(&arguments, Arguments::parse)? }
            }
        })
    }

    fn allows(&self, name: &str, call: &Call) -> bool {
        begins(name, &self.name) && self.arguments.iter().any(|arguments| arguments.allow(call))
    }
}

impl Arguments {
    fn parse(arguments: &Value) -> Result<Self> {
        let arguments: Dict = arguments.to()?;
        only_keys(&arguments, ["args", "kwargs"])?;
        let pattern = |pattern: &Value| (!pattern.is_none()).then(|| regex(pattern)).transpose();
        let keywords = arguments.get("kwargs").unwrap_or_default().to::<Option<Dict>>()?.unwrap_or_default();
        let keyword = |(name, value): (&Value, &Value)| Ok((name.to()?, pattern(value)?));
        Ok(Self {
            positional: each(&arguments.get("args").unwrap_or_default(), pattern)?,
            keywords: keywords.entries().iter().map(keyword).collect::<Result<_>>()?,
        })
    }

    fn allow(&self, call: &Call) -> bool {
        let fits =
            |value: &str, pattern: &Option<Regex>| pattern.as_ref().is_none_or(|regex| begins(value, regex));
        let keyword_fits = |(name, pattern): &(String, Option<Regex>)| {
            let mut values = call.keyword_values(name).peekable();
            values.peek().is_some() && values.all(|value| fits(&value, pattern))
        };
        self.positional.len() <= call.positional.len()
            && self
                .positional
                .iter()
                .zip(&call.positional)
                .all(|(pattern, value)| fits(&value.to_string(), pattern))
            && self.keywords.iter().all(keyword_fits)
    }
}

fn each<T>(items: &Value, parse: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    items.to::<Vec<Value>>()?.iter().map(parse).collect()
}

/// The entry of a dict that must have one only, or `None` for what is no dict.
fn only_entry(value: &Value) -> Result<Option<(Value, Value)>> {
    let Some(entries) = value.as_dict().map(Dict::entries) else { return Ok(None) };
    match entries.first() {
        Some((key, value)) if entries.len() == 1 => Ok(Some((key.clone(), value.clone()))),
        _ => Err(Error::value_error(format!("{value} must have exactly one key"))),
    }
}

fn only_keys(dict: &Dict, known: [&str; 2]) -> Result<()> {
    match dict.keys().iter().find(|key| !key.as_str().is_some_and(|key| known.contains(&key))) {
        Some(key) => Err(Error::value_error(format!("'{key}' is neither {}", known.join(" nor ")))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use brine_config::Role;
    use brine_value::{dict, list};

    use super::Grant::{Anywhere, Refused, TheseMinions};
    use super::*;

    fn acl(rules: Value) -> Result<Acl> {
        let blacklist = dict! { "users" => list!["^(?!sudo_|fred).*$"], "modules" => list!["cmd.*"] };
        let options =
            dict! { "publisher_acl" => dict! { "fr.d" => rules }, "publisher_acl_blacklist" => blacklist };
        Acl::new(&Options::from_dict(Role::Master, &options)?)
    }

    fn calls(fun: impl Into<Value>, arg: impl Into<Value>) -> Vec<Call> {
        Call::all(&fun.into(), &arg.into()).unwrap()
    }

    #[test]
    fn each_form_of_rule_allows_and_denies() {
        let limited = dict! { "args" => list!["a.", ()], "kwargs" => dict! { "mode" => "safe$" } };
        let on_web = dict! { "web*" => list!["pkg.*", dict! { "my.run" => limited }] };
        let acl = acl(list!["test.ping", on_web].into()).unwrap();
        let grant = |user, minion, calls: Vec<Call>| {
            acl.local_rules(user).grant(&calls, |target| target.matches(minion, &Dict::new(), &Dict::new()))
        };
        assert_eq!(grant("fred", "db", calls("test.ping", ())), Anywhere);
        assert_eq!(grant("freda", "db", calls("test.ping", ())), Refused);
        assert_eq!(grant("fred", "db", calls("saltutil.find_job", ())), Anywhere);
        assert_eq!(grant("fred", "web", calls("pkg.install", ())), TheseMinions);
        assert_eq!(grant("fred", "db", calls("pkg.install", ())), Refused);
        assert_eq!(grant("fred", "web", calls(list!["test.ping", "pkg.install"], ())), TheseMinions);
        assert_eq!(grant("fred", "web", calls(list!["test.ping", "file.remove"], ())), Refused);

        let mode = |mode| dict! { "__kwarg__" => true, "mode" => mode };
        assert_eq!(grant("fred", "web", calls("my.run", list!["ab", 1, mode("safe")])), TheseMinions);
        for arguments in [
            list!["xb", 1, mode("safe")],
            list!["ab", mode("safe")],
            list!["ab", 1],
            list!["ab", 1, mode("wild")],
            list!["ab", 1, "mode=wild", mode("safe")],
        ] {
            assert_eq!(grant("fred", "web", calls("my.run", arguments)), Refused);
        }
    }

    #[test]
    fn the_blacklist_bars_users_and_functions() {
        let acl = acl(list![".*"].into()).unwrap();
        assert!(!acl.bars("sudo_ann", &calls("test.ping", ())));
        assert!(acl.bars("root", &calls("test.ping", ())));
        assert!(acl.bars("fred", &calls(list!["test.ping", "cmd.run"], ())));
    }

    #[test]
    fn a_broken_rule_is_an_error() {
        let error = |rules: Value| acl(rules).err().unwrap().message;
        assert!(error("test.(".into()).starts_with("publisher_acl for 'fr.d': 'test.(' is not a regular"));
        let misspelt = dict! { "*" => dict! { "my.run" => dict! { "arg" => "a" } } };
        assert!(error(misspelt.into()).ends_with("'arg' is neither args nor kwargs"));
    }
}
