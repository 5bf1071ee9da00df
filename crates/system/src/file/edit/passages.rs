//! The text that `append`, `prepend` and `blockreplace` are given.

use brine_files::read_whole;
use brine_job::Parameters;
use brine_state::Context;
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::{template_context, texts};
use crate::file::path::UserPath;
use crate::source::checksum::Verification;
use crate::source::{Place, Source};

#[derive(Parameters)]
pub struct Sources {
    source: Option<String>,
    source_hash: Option<String>,
    #[default("jinja")]
    template: Value,
    sources: Option<Vec<String>>,
    source_hashes: Option<Vec<Option<String>>>,
    defaults: Option<Dict>,
    context: Option<Dict>,
}

impl Sources {
    pub fn check(&self) -> Result<()> {
        self.urls().map(drop)
    }

    /// The rendered sources, or if there are none the items of `text`.
    pub fn or_text(
        &self,
        text: Option<&Value>,
        cx: &Context,
        target: &UserPath,
    ) -> Result<Option<Vec<String>>> {
        let rendered = self.render(cx, target)?;
        Ok(match text {
            _ if !rendered.is_empty() => Some(rendered),
            Some(Value::Bytes(bytes)) => Some(vec![String::from_utf8_lossy(bytes).into_owned()]),
            text => text.map(texts),
        })
    }

    pub(super) fn render(&self, cx: &Context, target: &UserPath) -> Result<Vec<String>> {
        self.urls()?.into_iter().map(|(url, hash)| self.render_one(cx, target, url, hash)).collect()
    }

    /// Each URL with its hash.
    fn urls(&self) -> Result<Vec<(&str, Option<&str>)>> {
        let (urls, hashes) =
            (self.sources.as_deref().unwrap_or_default(), self.source_hashes.as_deref().unwrap_or_default());
        match self.source.as_deref().filter(|url| !url.is_empty()) {
            Some(_) if !urls.is_empty() => {
                Err(Error::invocation("source and sources are mutually exclusive"))
            }
            _ if self.source_hash.is_some() && !hashes.is_empty() => {
                Err(Error::invocation("source_hash and source_hashes are mutually exclusive"))
            }
            Some(url) => Ok(vec![(url, self.source_hash.as_deref())]),
            None => Ok(urls
                .iter()
                .enumerate()
                .map(|(index, url)| (url.as_str(), hashes.get(index).and_then(Option::as_deref)))
                .collect()),
        }
    }

    fn render_one(&self, cx: &Context, target: &UserPath, url: &str, hash: Option<&str>) -> Result<String> {
        let (job, env) = (cx.job(), cx.saltenv());
        let source = Source::new(url, env)?;
        let unavailable = || Error::execution(format!("Failed to load template file {}", source.shown()));
        let path = source.fetch(job, true)?.ok_or_else(unavailable)?;
        if let Some(hash) = hash.filter(|hash| !hash.is_empty() && !matches!(source.place, Place::Server(_)))
            && !Verification::default().resolve(job, hash, target.as_str(), url, env)?.matches(&path)
        {
            return Err(unavailable().context("The source does not match its source_hash"));
        }
        let mut bytes = read_whole(&path)?;
        if self.template.is_truthy() {
            let variables = template_context(self.defaults.as_ref(), self.context.as_ref());
            bytes = source.render(job, &self.template.to_string(), &bytes, env, &variables)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Whether some whole lines of `text` are the words of a passage, with any whitespace or none between them.
pub fn holds_words(text: &str, passage: &str) -> bool {
    let fills_lines = |from: &str| {
        let rest = passage
            .split_ascii_whitespace()
            .try_fold(from, |rest, word| rest.trim_ascii_start().strip_prefix(word));
        rest.is_some_and(|rest| rest.split('\n').next().unwrap_or_default().trim_ascii().is_empty())
    };
    let mut rest = text.trim_ascii_start();
    while !fills_lines(rest) {
        let Some((_, after)) = rest.split_once('\n') else { return false };
        rest = after.trim_ascii_start();
    }
    !text.is_empty()
}
