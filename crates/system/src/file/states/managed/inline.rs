//! Contents that are given in the state itself, in the pillar or in the grains.

use brine_job::{Job, Parameters};
use brine_text::{codec, methods};
use brine_value::{Error, Result, Value, path};

use crate::arguments::texts;

#[derive(Parameters)]
pub struct Inline {
    contents: Option<Value>,
    contents_pillar: Option<Value>,
    contents_grains: Option<Value>,
    #[default(true)]
    contents_newline: bool,
    #[default(":")]
    contents_delimiter: String,
    #[default(true)]
    allow_empty: bool,
}

pub enum Given {
    Text(String),
    Binary(Vec<u8>),
}

impl Inline {
    /// How many of the three ways were used.
    pub fn count(&self) -> usize {
        [&self.contents, &self.contents_pillar, &self.contents_grains].into_iter().flatten().count()
    }

    /// Text gets a plain newline after each line.
    pub fn read(&self, job: &Job, encoding: Option<&str>) -> Result<Option<Given>> {
        let value = match (&self.contents_pillar, &self.contents_grains, &self.contents) {
            (Some(keys), ..) => self.look_up(job.pillar().into(), keys, "Pillar")?,
            (_, Some(keys), _) => self.look_up(job.grains().into(), keys, "Grain")?,
            (.., Some(contents)) => contents.clone(),
            _ => return Ok(None),
        };
        if !self.allow_empty && !value.is_truthy() {
            return Err(self.empty());
        }
        let parts = match &value {
            Value::None if self.contents.is_none() => return Ok(None),
            Value::Bytes(bytes) => match codec::decode(bytes, encoding.unwrap_or("utf-8"), "strict") {
                Ok(text) => vec![text],
                Err(_) => return Ok(Some(Given::Binary(bytes.to_vec()))),
            },
            _ => texts(&value),
        };
        if parts.is_empty() {
            return Err(Error::invocation(
                "Contents specified by contents/contents_pillar/contents_grains is not a string or list of strings, \
                 and is not binary data. SLS is likely malformed.",
            ));
        }
        let lines = parts.iter().flat_map(|part| methods::splitlines(part, false));
        let mut text: String = lines.flat_map(|line| [line, "\n"]).collect();
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        Ok(Some(Given::Text(text)))
    }

    /// Several keys give one line each.
    fn look_up(&self, data: Value, keys: &Value, kind: &str) -> Result<Value> {
        let find = |key: &String| {
            path::get(&data, key, &self.contents_delimiter)
                .ok_or_else(|| Error::execution(format!("{kind} {key} does not exist")))
        };
        match keys {
            Value::List(_) => {
                let found: Result<Vec<_>> =
                    texts(keys).iter().map(|key| Ok(find(key)?.to_string())).collect();
                Ok(found?.join("\n").into())
            }
            _ => find(&keys.to_string()),
        }
    }

    fn empty(&self) -> Error {
        let origin = match (&self.contents_pillar, &self.contents_grains) {
            (Some(keys), _) => format!("contents_pillar {keys}"),
            (_, Some(keys)) => format!("contents_grains {keys}"),
            _ => "'contents'".to_owned(),
        };
        Error::execution(format!(
            "{origin} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty."
        ))
    }
}
