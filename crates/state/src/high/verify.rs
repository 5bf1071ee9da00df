//! The checks of high data's shape.

use brine_value::{Dict, List, Str, Value, aside};

use super::inverse::is_inverse;
use super::{argument_name, is_internal, pair};
use crate::keywords::lists_states;
use crate::problem::{Problem, Site};

#[derive(Default)]
pub(crate) struct Verified {
    pub(crate) problems: Vec<Problem>,
    /// The declarations that [`invert`](super::invert) has to follow. Noting them here spares a pass over all.
    pub(crate) inverse: Vec<(Str, Dict)>,
}

pub(crate) fn verify(high: &Dict) -> Verified {
    let (entries, mut all) = (high.entries(), Verified::default());
    let declarations = entries.iter().filter(|(id, _)| !is_internal(id)).collect();
    for block in aside::share(declarations, |block| vec![verify_each(block)]) {
        all.problems.extend(block.problems);
        all.inverse.extend(block.inverse);
    }
    all
}

fn verify_each(declarations: Vec<(&Value, &Value)>) -> Verified {
    let (mut problems, mut inverse) = (Vec::new(), Vec::new());
    for (id, body) in declarations {
        let Value::Dict(body) = body else {
            problems.push(Problem::new(format!("The type {id} in {body} is not formatted as a dictionary")));
            continue;
        };
        let sls = body.get("__sls__").unwrap_or_default();
        let mut check = Check { id, body, sls, problems: &mut problems, has_inverse: false };
        check.declaration();
        if check.has_inverse {
            inverse.extend(id.to_str().map(|id| (id, body.clone())));
        }
    }
    Verified { problems, inverse }
}

struct Check<'a> {
    id: &'a Value,
    body: &'a Dict,
    sls: Value,
    problems: &'a mut Vec<Problem>,
    has_inverse: bool,
}

impl Check<'_> {
    fn complain(&mut self, message: String) {
        self.problems.push(Problem::new(message).at(Site::of(self.body, self.id)));
    }

    /// `state 'id' in SLS 'sls'`.
    fn here(&self) -> String {
        format!("state '{}' in SLS '{}'", self.id, self.sls)
    }

    fn declaration(&mut self) {
        let (id, sls) = (self.id, self.sls.clone());
        if id.as_str().is_none() {
            self.complain(format!(
                "ID '{id}' in SLS '{sls}' is not formed as a string, but is type {}. It may need to be quoted.",
                id.type_name()
            ));
        }
        for (module, args) in self.body.entries().iter().filter(|(module, _)| !is_internal(module)) {
            match (module.as_str(), args) {
                (None, _) => {
                    self.complain(format!("'{module}' in {} is not the name of a state", self.here()))
                }
                (_, Value::None) => self.complain(format!(
                    "ID '{id}' in SLS '{sls}' contains a short declaration ({module}) with a trailing colon. \
                     When not passing any arguments to a state, the colon must be omitted."
                )),
                (Some(module), Value::List(args)) => self.call(module, &args.items()),
                _ => self.complain(format!("State '{id}' in SLS '{sls}' is not formed as a list")),
            }
        }
    }

    fn call(&mut self, module: &str, args: &[Value]) {
        for item in args {
            if let Some(function) = item.as_str().filter(|function| function.trim().contains(' ')) {
                self.complain(format!(
                    "The function \"{function}\" in state \"{}\" in SLS \"{}\" has whitespace, a function with \
                     whitespace is not supported, perhaps this is an argument that is missing a \":\"",
                    self.id, self.sls
                ));
            } else if let Some(name) = argument_name(item) {
                self.has_inverse |= is_inverse(&name);
                if (&*name == "names" || lists_states(&name))
                    && let Some((_, value)) = pair(item)
                {
                    self.argument(&name, &value, item.length() == Some(1));
                }
            }
        }
        let inline = module.split_once('.').map(|(_, function)| function);
        let functions = inline.into_iter().chain(args.iter().filter_map(Value::as_str));
        match functions.clone().count() {
            0 => self.complain(format!("No function declared in {}", self.here())),
            1 => {}
            _ => self.complain(format!(
                "Too many functions declared in {}. Please choose one of the following: {}",
                self.here(),
                functions.collect::<Vec<_>>().join(", ")
            )),
        }
    }

    /// `names`, or one that lists states.
    fn argument(&mut self, name: &str, value: &Value, is_alone: bool) {
        if name == "names" {
            match value {
                Value::List(names) => names.items().iter().for_each(|entry| self.name(entry)),
                _ => self.complain(format!(
                    "The 'names' argument in {} needs to be formed as a list",
                    self.here()
                )),
            }
        } else {
            match value {
                Value::List(targets) => targets.items().iter().for_each(|target| self.requisite(target)),
                _ => self.complain(format!(
                    "The {name} statement in {} needs to be formed as a list",
                    self.here()
                )),
            }
            if !is_alone {
                self.complain(format!("Multiple dictionaries defined in argument of {}", self.here()));
            }
        }
    }

    /// An entry of `names` is a name, or `{name: [{argument: value}, ...]}`.
    fn name(&mut self, entry: &Value) {
        let are_arguments = |args: &List| args.items().iter().all(|item| item.as_dict().is_some());
        if entry.as_dict().is_some()
            && !pair(entry).is_some_and(|(_, args)| args.as_list().is_some_and(are_arguments))
        {
            self.complain(format!(
                "An entry of 'names' in {} must be a name, or a name with a list of arguments",
                self.here()
            ));
        }
    }

    fn requisite(&mut self, target: &Value) {
        let (id, sls) = (self.id, self.sls.clone());
        if target.as_str().is_some() {
            return;
        }
        let Some((module, name)) = pair(target).filter(|_| target.length() == Some(1)) else {
            return self.complain(format!(
                "Requisite declaration {target} in state {id} in SLS {sls} is not formed as a single key dictionary"
            ));
        };
        if let Some((meant, _)) = module.as_str().and_then(|module| module.split_once('.')) {
            self.complain(format!(
                "Invalid requisite type '{module}' in state '{id}', in SLS '{sls}'. Requisite types must not \
                 contain dots, did you mean '{meant}'?"
            ));
        }
        if name.check_hashable().is_err() {
            self.complain(format!(
                "Illegal requisite \"{name}\" in SLS \"{sls}\", please check your syntax.\n"
            ));
        }
    }
}
