//! The arguments of a call, and Python's rules for binding them to parameters.

use crate::{Dict, Error, Result, Str, Value};

#[derive(Clone, Debug, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    pub keywords: Vec<(Str, Value)>,
}

impl Args {
    pub fn new(positional: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { positional: positional.into_iter().map(Into::into).collect(), keywords: Vec::new() }
    }

    /// Adds a keyword argument, or replaces the one of that name.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.take(name);
        self.keywords.push((name.into(), value.into()));
        self
    }

    /// Python's `**keywords`.
    pub fn with_all(self, keywords: &Dict) -> Self {
        keywords.entries().iter().fold(self, |args, (name, value)| args.with(&name.to_string(), value))
    }

    /// Removes a keyword argument.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.keywords.iter().position(|(given, _)| &**given == name)?;
        Some(self.keywords.remove(index).1)
    }

    pub fn keywords_dict(&self) -> Dict {
        self.keywords.iter().cloned().collect()
    }

    /// Binds as `def function(required..., optional...)` would, with Python's errors.
    ///
    /// `let ([old, new], [count]) = args.bind("replace", ["old", "new"], ["count"])?;`
    pub fn bind<const R: usize, const O: usize>(
        self,
        function: &str,
        required: [&str; R],
        optional: [&str; O],
    ) -> Result<([Value; R], [Option<Value>; O])> {
        let fail = |problem: String| Error::type_error(format!("{function}() {problem}"));
        let given = self.positional.len();
        if given > R + O {
            let wanted = if O == 0 { R.to_string() } else { format!("from {R} to {}", R + O) };
            let plural = if O == 0 && R == 1 { "" } else { "s" };
            let verb = if given == 1 { "was" } else { "were" };
            return Err(fail(format!("takes {wanted} positional argument{plural} but {given} {verb} given")));
        }
        let mut positional = self.positional.into_iter();
        let mut first: [Option<Value>; R] = std::array::from_fn(|_| positional.next());
        let mut rest: [Option<Value>; O] = std::array::from_fn(|_| positional.next());
        for (name, value) in self.keywords {
            let mut slots = required.iter().zip(&mut first).chain(optional.iter().zip(&mut rest));
            let Some((_, slot)) = slots.find(|(parameter, _)| **parameter == &*name) else {
                return Err(fail(format!("got an unexpected keyword argument '{name}'")));
            };
            if slot.replace(value).is_some() {
                return Err(fail(format!("got multiple values for argument '{name}'")));
            }
        }
        match first.iter().position(Option::is_none) {
            Some(index) => {
                Err(fail(format!("missing 1 required positional argument: '{}'", required[index])))
            }
            None => Ok((first.map(Option::unwrap_or_default), rest)),
        }
    }
}
