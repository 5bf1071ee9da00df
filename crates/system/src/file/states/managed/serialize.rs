//! `file.serialize`: a managed file whose contents are data.

use brine_files::read_whole;
use brine_job::state;
use brine_render::serializers::Serializer;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict, merge, path};

use super::inline::Given;
use super::{Finding, Managed, apply};
use crate::arguments::warn_of_unused;
use crate::file::diff;
use crate::file::edit::Document;

/// Makes sure that a file holds `dataset`, or the pillar's value at `dataset_pillar`.
///
/// `serializer` is yaml, json, toml, configparser, msgpack or python, and `serializer_opts` are its
/// options. `merge_if_exists` lays the data over what the file holds, which is read with
/// `deserializer_opts`. Owner, mode, `check_cmd` and the like are those of `file.managed`.
#[state("file.serialize")]
struct Serialize {
    dataset: Option<Value>,
    dataset_pillar: Option<String>,
    #[default(false)]
    merge_if_exists: bool,
    serializer: Option<String>,
    formatter: Option<String>,
    serializer_opts: Option<Vec<Dict>>,
    deserializer_opts: Option<Vec<Dict>>,
    #[flatten]
    file: Managed,
}

struct Seen {
    file: super::Seen,
    merge: Option<Merge>,
}

/// What a file held, and what it is to hold.
struct Merge {
    old: Dict,
    new: Dict,
}

enum Step {
    File(apply::Step),
    /// Reports a merge by its keys in place of its lines.
    Describe(Dict),
}

fn gathered(defaults: Dict, options: Option<&[Dict]>) -> Dict {
    options.into_iter().flatten().for_each(|layer| defaults.update(layer));
    defaults
}

/// The keys that were added or changed, each with its `old` and `new` value.
fn differences(old: &Dict, new: &Dict) -> Dict {
    let entries = new.entries();
    let changed = entries.iter().filter_map(|(key, value)| match (old.get(key), value) {
        (Some(before), _) if before == *value => None,
        (Some(Value::Dict(before)), Value::Dict(after)) => {
            Some((key, brine_value::grow(|| differences(&before, after))))
        }
        (before, _) => {
            Some((key, dict! { "new" => value, "old" => before.unwrap_or_else(|| "<_null_>".into()) }))
        }
    });
    changed.collect()
}

impl Serialize {
    fn serializer(&self) -> Result<Serializer> {
        if self.serializer.is_some() && self.formatter.is_some() {
            return Err(Error::invocation("Only one of serializer and formatter are allowed"));
        }
        let name = self.serializer.as_deref().or(self.formatter.as_deref()).unwrap_or("yaml").to_lowercase();
        Serializer::named(&name).map_err(|_| {
            Error::invocation(format!(
                "The {name} serializer could not be found. It either does not exist or its prerequisites are not installed."
            ))
        })
    }

    fn dataset(&self, cx: &Context) -> Result<Value> {
        let dataset = match self.dataset_pillar.as_deref().filter(|key| !key.is_empty()) {
            Some(_) if self.dataset.as_ref().is_some_and(Value::is_truthy) => {
                return Err(Error::invocation("Only one of 'dataset' and 'dataset_pillar' is permitted"));
            }
            Some(key) => path::get(&cx.job().pillar().into(), key, ":")
                .ok_or_else(|| Error::execution(format!("Pillar {key} does not exist")))?,
            None => self.dataset.clone().unwrap_or_default(),
        };
        if dataset.is_none() {
            Err(Error::invocation("Neither 'dataset' nor 'dataset_pillar' was defined"))
        } else {
            Ok(dataset)
        }
    }

    fn merge(
        &self,
        serializer: Serializer,
        document: Option<&Document>,
        dataset: &Value,
    ) -> Result<Option<Merge>> {
        let (name, options) = (&self.file.name, gathered(Dict::new(), self.deserializer_opts.as_deref()));
        let bytes =
            document.map_or_else(|| read_whole(name), |document| Ok(document.bytes().into_owned()))?;
        let existing = serializer
            .deserialize(&bytes, &options)
            .map_err(|error| error.context("Failed to deserialize existing data"))?;
        match (existing, dataset) {
            (Value::None, _) => Ok(None),
            (Value::Dict(old), Value::Dict(dataset)) => {
                Ok(Some(Merge { new: merge::recurse(&old, dataset, false)?, old }))
            }
            (old, _) => Err(Error::execution(format!(
                "Cannot merge a {} into the {} in {name}: both must be dictionaries",
                dataset.type_name(),
                old.type_name()
            ))),
        }
    }

    /// A file that is merged into keeps its encoding, its byte order mark and its line ends.
    fn contents(&self, serializer: Serializer, document: Option<&Document>, data: &Value) -> Result<Given> {
        let defaults = match serializer {
            Serializer::Yaml => {
                dict! { "default_flow_style" => false, "allow_unicode" => self.file.encoding.is_some() }
            }
            Serializer::Json => dict! { "indent" => 2, "separators" => vec![",", ": "], "sort_keys" => true },
            _ => Dict::new(),
        };
        Ok(
            match (
                serializer.serialize(data, &gathered(defaults, self.serializer_opts.as_deref()))?,
                document,
            ) {
                (Value::Bytes(bytes), _) => Given::Binary(bytes.to_vec()),
                (text, Some(document)) => {
                    Given::Binary(document.encode(&format!("{text}\n"), &self.file.encoding_errors)?)
                }
                (text, None) => Given::Text(format!("{text}\n")),
            },
        )
    }
}

impl State for Serialize {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let file = &self.file;
        file.name.check_given("file.serialize")?;
        warn_of_unused("file.serialize", &file.other);
        if file.origin.is_given() || file.inline.count() > 0 || file.template.is_some() {
            return Err(Error::invocation(
                "file.serialize takes a dataset, and no 'source', 'contents' or 'template'",
            ));
        }
        if !file.create && !file.name.is_file() {
            return Ok(Seen { file: file.look_for(cx, None)?, merge: None });
        }
        let (serializer, dataset) = (self.serializer()?, self.dataset(cx)?);
        let merges = self.merge_if_exists && file.name.is_file();
        let document = (merges && serializer != Serializer::Msgpack)
            .then(|| Document::read(&file.name, file.encoding.as_deref()))
            .transpose()?;
        let merge = if merges { self.merge(serializer, document.as_ref(), &dataset)? } else { None };
        let given = match &merge {
            Some(Merge { old, new }) if old == new => None,
            Some(Merge { new, .. }) => Some(self.contents(serializer, document.as_ref(), &new.into())?),
            None => Some(self.contents(serializer, document.as_ref(), &dataset)?),
        };
        Ok(Seen { file: file.look_for(cx, given)?, merge })
    }

    fn plan(&self, Seen { mut file, merge }: Seen) -> Result<Plan<Step>> {
        let is_left = matches!(file.finding, Finding::Left(..));
        if let Finding::Left(drift, _) = file.finding {
            file.finding = Finding::Current(drift);
        }
        let Plan { steps, mut preview, mut report } = self.file.plan(file)?;
        if preview.result.is_none() {
            preview.comment = format!("Dataset will be serialized and stored into {}", self.file.name);
            if !self.file.show_changes {
                preview.changes.insert("diff", diff::HIDDEN);
            }
        } else if is_left && report.result == Some(true) {
            report.comment.clone_from(&preview.comment);
        }
        if !self.merge_if_exists && self.deserializer_opts.as_ref().is_some_and(|options| !options.is_empty())
        {
            let warnings =
                vec!["The 'deserializer_opts' option is ignored unless merge_if_exists is set to True."];
            preview.extra.insert("warnings", warnings.clone());
            report.extra.insert("warnings", warnings);
        }
        let merge = merge.filter(|_| self.file.show_changes && !is_left && preview.result.is_none());
        let description = merge.map(|Merge { old, new }| differences(&old, &new));
        description.iter().for_each(|differences| drop(preview.changes.insert("diff", differences)));
        let description = description.filter(|_| !steps.is_empty()).map(Step::Describe);
        Ok(Plan { steps: steps.into_iter().map(Step::File).chain(description).collect(), preview, report })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::File(step) => self.file.apply(step, cx, report)?,
            Step::Describe(differences) => drop(report.changes.insert("diff", differences)),
        }
        Ok(())
    }
}
