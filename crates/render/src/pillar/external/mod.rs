//! External pillars: the `ext_pillar` option.

mod file_tree;
mod git;
mod stack;

use brine_config::opt;
use brine_value::{Args, Dict, Error, Result, Str, Value, dict, nearest};

use super::Compiler;
use crate::gpg::Gpg;
use crate::{Extension, Renderer, formats};

const KNOWN: [&str; 7] = ["cmd_json", "cmd_yaml", "file_tree", "git", "gpg", "nodegroups", "stack"];

impl Compiler<'_> {
    /// Merges each external pillar, in order, into the pillar so far.
    pub(super) fn external(&mut self, on_demand: Option<&Value>) -> Result<()> {
        let (options, pillar) = (self.minion.options(), &self.minion.subject.pillar);
        let mut entries = match options.get(opt::EXT_PILLAR) {
            Value::None => Vec::new(),
            Value::List(entries) => entries.to_vec(),
            _ => vec![Value::None],
        };
        entries.extend(on_demand.filter(|asked| asked.is_truthy() && self.allows(asked)).cloned());
        self.merge_copy(pillar, self.overrides)?;
        let excluded = options.get(opt::EXCLUDE_EXT_PILLAR);
        for entry in entries {
            let Value::Dict(entry) = entry else {
                self.errors.push("The \"ext_pillar\" option is malformed".into());
                continue;
            };
            for (name, settings) in
                entry.entries().iter().map(|(name, settings)| (name.to_string(), settings))
            {
                if !excluded.contains(&name)
                    && let Err(error) =
                        self.load(&name, settings).and_then(|data| self.merge_copy(pillar, &data))
                {
                    self.report(&format!("Failed to load ext_pillar {name}: "), error);
                }
            }
        }
        Ok(())
    }

    fn allows(&mut self, asked: &Value) -> bool {
        let valid = self.minion.options().get(opt::ON_DEMAND_EXT_PILLAR);
        let is_valid = |name: &Value| valid.iter().any(|valid| name.as_str() == Some(valid));
        let allowed = asked.as_dict().is_some_and(|asked| asked.keys().iter().all(is_valid));
        if !allowed {
            self.errors.push(format!(
                "The on-demand external pillar is not allowed. It must be a dictionary whose keys are listed in \
                 the 'on_demand_ext_pillar' option: {}",
                valid.join(", ")
            ));
        }
        allowed
    }

    fn load(&mut self, name: &str, settings: &Value) -> Result<Dict> {
        let args = match settings {
            Value::Dict(keywords) => Args::default().with_all(keywords),
            Value::List(items) => Args::new(items.to_vec()),
            single => Args::new([single]),
        };
        let minion = self.minion;
        let with_minion = || {
            let first = [Value::from(&minion.subject.id), (&minion.subject.pillar).into()];
            Args { positional: first.into_iter().chain(args.positional.clone()).collect(), ..args.clone() }
        };
        let foreign =
            minion.functions.extension(Extension::Pillar(name), KNOWN.contains(&name), &with_minion);
        let data = match name {
            _ if let Some(data) = foreign => data?,
            "cmd_json" => brine_text::json::parse(&run(minion, "cmd.run", args, false)?)?,
            "cmd_yaml" => formats::plain_yaml(&run(minion, "cmd.run_stdout", args, true)?)?,
            "file_tree" => file_tree::load(minion, &self.roots, args)?.into(),
            "git" => self.git(settings)?.into(),
            "gpg" => Gpg::new(minion).data(&(&minion.subject.pillar).into(), 0).map(|_| Value::None)?,
            "nodegroups" => {
                let ([], [key]) = args.bind("nodegroups", [], ["pillar_name"])?;
                let key =
                    key.filter(Value::is_truthy).map_or_else(|| "nodegroups".into(), |key| key.to_string());
                dict! { key => nodegroups(minion)? }.into()
            }
            "stack" => stack::load(minion, args)?.into(),
            _ => {
                let hint = nearest(name, KNOWN).map(|near| format!("Did you mean '{near}'?"));
                let hint = hint.unwrap_or_else(|| format!("Brine has {}.", KNOWN.join(", ")));
                return Err(Error::execution(format!("there is no such external pillar. {hint}")));
            }
        };
        if data.is_truthy() { data.to() } else { Ok(Dict::new()) }
    }
}

/// The output of a command in which `%s` stands for the minion's id.
fn run(minion: &Renderer, function: &str, args: Args, shell: bool) -> Result<Str> {
    let ([command], []) = args.bind("ext_pillar", ["command"], [])?;
    let (command, id) = (command.to::<Str>()?, minion.subject.id.as_str());
    // The command may put quotes of its own round `%s`, so no quoting could make such an id safe.
    let is_plain = id.chars().all(|c| c.is_alphanumeric() || "._-@:+=,%".contains(c)) && !id.starts_with('-');
    if command.contains("%s") && !is_plain {
        return Err(Error::execution(format!("the minion id {id:?} cannot safely be put in a command")));
    }
    let args =
        Args::new([command.replace("%s", id)]).with("python_shell", shell).with("output_loglevel", "quiet");
    minion.functions.call(function, args)?.to()
}

/// The names of the nodegroups that the minion is in.
fn nodegroups(minion: &Renderer) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for name in minion.options().get(opt::NODEGROUPS).keys() {
        if minion.matches(&name, "nodegroup", brine_target::DEFAULT_DELIMITER, None)? {
            names.push(name.to_string());
        }
    }
    Ok(names)
}
