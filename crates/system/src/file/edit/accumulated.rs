//! `file.accumulated`: text that states gather, for the length of a run, for another state's file.

use std::convert::Infallible;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, List, Result, Value};

use crate::arguments::warn_of_unused;
use crate::file::path::UserPath;

/// In the run's notes, each by file and then by accumulator.
const CHUNKS: &str = "accumulated";
const READERS: &str = "accumulated for";

/// A file's accumulators by name, as its template sees them.
pub fn for_template(cx: &Context, file: &UserPath) -> Option<Dict> {
    Some(cx.notes().get_dict(CHUNKS)?.get_dict(file.as_str())?.deep_copy())
}

/// What the accumulators that name this state hold. If none does, all of the file's count.
pub(super) fn for_state(cx: &Context, file: &UserPath) -> Vec<Value> {
    let of_file =
        |kind| cx.notes().get_dict(kind).and_then(|files| files.get_dict(file.as_str())).unwrap_or_default();
    let items =
        |list: Option<Value>| list.and_then(|list| list.as_list().map(List::to_vec)).unwrap_or_default();
    let (chunks, readers, id) =
        (of_file(CHUNKS), of_file(READERS), cx.low().get("__id__").unwrap_or_default());
    let (own, others): (Vec<Value>, Vec<Value>) =
        chunks.keys().into_iter().partition(|name| items(readers.get(name)).contains(&id));
    let names = if own.is_empty() { others } else { own };
    names.iter().flat_map(|name| items(chunks.get(name))).collect()
}

/// Adds `text`, or each item of it, to the list `name` of the file `filename`.
///
/// It must name a `file` state in `require_in` or `watch_in`. The template of `file.managed` finds
/// the lists in the dictionary `accumulator`, and `file.blockreplace` adds them to its block.
#[state("file.accumulated")]
struct Accumulated {
    name: String,
    filename: UserPath,
    text: Value,
    #[kwargs]
    other: Dict,
}

impl Accumulated {
    fn list(&self, cx: &Context, kind: &str) -> Result<List> {
        let entry = |dict: &Dict, key: &str, empty: Value| {
            dict.edit(|map| map.get_or_insert(key.into(), empty).clone())
        };
        let files: Dict = entry(cx.notes(), kind, Dict::new().into()).to()?;
        let lists: Dict = entry(&files, self.filename.as_str(), Dict::new().into()).to()?;
        entry(&lists, &self.name, List::new().into()).to()
    }
}

impl State for Accumulated {
    /// Whether any of the text was new.
    type Seen = bool;
    type Step = Infallible;

    /// The gathering changes nothing on the host, and a dry run needs it too.
    fn observe(&self, cx: &Context) -> Result<bool> {
        warn_of_unused("file.accumulated", &self.other);
        if self.name.is_empty() {
            return Err(Error::invocation("Must provide name to file.accumulated"));
        }
        if self.text.is_none() {
            return Err(Error::invocation("No text supplied for accumulator"));
        }
        let declared = |key: &str| cx.low().get(key).unwrap_or_default();
        let targets = [declared("require_in").to::<Vec<Value>>()?, declared("watch_in").to()?].concat();
        let is_file = |target: &Value| {
            target.as_str().map_or_else(|| target.get("file").is_some(), |id| id.contains("file"))
        };
        if !targets.iter().any(is_file) {
            let (name, sls, id) = (&self.name, declared("__sls__"), declared("__id__"));
            return Err(Error::invocation(format!("Orphaned accumulator {name} in {sls}:{id}")));
        }
        let readers = self.list(cx, READERS)?;
        for target in targets {
            match target.as_dict() {
                Some(target) => target.entries().values().for_each(|id| readers.push(id)),
                None => readers.push(target.clone()),
            }
        }
        let given: Vec<Value> = self.text.deep_copy().to()?;
        Ok(self.list(cx, CHUNKS)?.edit(|chunks| {
            let count = chunks.len();
            for chunk in given {
                if !chunks.contains(&chunk) {
                    chunks.push(chunk);
                }
            }
            chunks.len() > count
        }))
    }

    fn plan(&self, is_charged: bool) -> Result<Plan<Infallible>> {
        let comment = is_charged
            .then(|| format!("Accumulator {} for file {} was charged by text", self.name, self.filename));
        Ok(Plan::settled(Report::success(comment.unwrap_or_default())))
    }

    fn apply(&self, step: Infallible, _: &Context, _: &mut Report) -> Result<()> {
        match step {}
    }
}
