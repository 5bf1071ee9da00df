//! Gives an error its place, its chain of calls and a suggestion.

use brine_value::{Place, Str, Value, nearest, repr};

use super::Renderer;
use super::scope::Env;
use crate::objects::{LoopState, UNSAFE_PREFIX};
use crate::output::Origin;
use crate::{Error, ErrorKind, Frame, FrameKind, NameKind, builtins};

/// The latest look-up that found nothing. Most do no harm, so suggestions wait for an error.
pub enum Miss {
    Variable(Env, Str),
    Member(Value, Str),
    Applied(NameKind, Str),
}

impl Renderer<'_> {
    fn place(&self, origin: Origin) -> Place {
        Place { file: self.sources[origin.file as usize].name.clone(), line: origin.line }
    }

    /// The full form of `error`: the one made further in, or else a new one for the current line.
    pub(super) fn locate(&mut self, error: &brine_value::Error) -> Box<Error> {
        if let Some(failure) = self.failure.take().filter(|failure| failure.message == error.message) {
            return failure;
        }
        let kind = match error.kind {
            brine_value::ErrorKind::Undefined if error.message.starts_with(UNSAFE_PREFIX) => {
                ErrorKind::Security
            }
            brine_value::ErrorKind::Undefined => ErrorKind::Undefined,
            other => ErrorKind::Runtime(other),
        };
        Box::new(Error {
            kind,
            message: error.message.clone(),
            place: self.place(self.at),
            source: self.sources[self.at.file as usize].text.clone(),
            chain: Vec::new(),
            suggestion: self.suggest(error),
        })
    }

    pub(super) fn add_frame(&mut self, error: &brine_value::Error, kind: FrameKind, from: Origin) {
        let mut failure = self.locate(error);
        failure.chain.push(Frame { kind, place: self.place(from) });
        self.failure = Some(failure);
    }

    /// Runs a filter on the output just captured. If the filter blames a line of it, the error
    /// points to the template line that wrote that one.
    pub(super) fn filter_captured(
        &mut self,
        filter: impl FnOnce(&mut Self) -> brine_value::Result<Value>,
    ) -> brine_value::Result<Value> {
        self.blamed = None;
        filter(self).inspect_err(|error| {
            let Some(origin) = self.blamed.take().and_then(|line| self.captured.as_ref()?.origin(line))
            else {
                return;
            };
            let tag = std::mem::replace(&mut self.at, origin);
            if origin.file != tag.file {
                self.add_frame(error, FrameKind::Import, tag);
            }
        })
    }

    /// Starts `failure` on its way out, as the plain error that stands for it.
    pub(super) fn raise(&mut self, failure: Box<Error>) -> brine_value::Error {
        brine_value::Error::render(&self.failure.insert(failure).message)
    }

    pub(super) fn raise_here(&mut self, kind: ErrorKind, message: String) -> brine_value::Error {
        self.failure = None;
        let mut failure = self.locate(&brine_value::Error::render(message));
        failure.kind = kind;
        self.raise(failure)
    }

    fn suggest(&self, error: &brine_value::Error) -> Option<String> {
        let miss = self.miss.as_ref()?;
        let (Miss::Variable(_, name) | Miss::Member(_, name) | Miss::Applied(_, name)) = miss;
        if !error.message.contains(&repr::text(name)) {
            return None;
        }
        let known = |kind| {
            self.environment.host.names(kind).into_iter().chain(builtins::names(kind)).map(Value::from)
        };
        let candidates: Vec<Value> = match miss {
            Miss::Applied(kind, _) => known(*kind).collect(),
            Miss::Member(owner, _) => members(owner),
            Miss::Variable(env, _) => {
                let assigned = env.code().scopes.iter().flat_map(|scope| &scope.names).map(Value::from);
                assigned.chain(env.shared.all().keys()).chain(known(NameKind::Global)).collect()
            }
        };
        nearest(name, candidates.iter().filter_map(Value::as_str)).map(String::from)
    }
}

fn members(owner: &Value) -> Vec<Value> {
    match owner {
        Value::Dict(dict) => dict
            .keys()
            .into_iter()
            .chain(["get", "items", "keys", "update", "values"].map(Value::from))
            .collect(),
        _ if owner.as_object::<LoopState>().is_some() => LoopState::MEMBERS.map(Value::from).into(),
        Value::Object(object) if let Some(Value::List(names)) = object.attribute("__dir__") => names.to_vec(),
        // A namespace or an imported template holds one dict, of its attributes.
        Value::Object(object) => {
            object.held().iter().filter_map(Value::as_dict).flat_map(|dict| dict.keys()).collect()
        }
        _ => Vec::new(),
    }
}
