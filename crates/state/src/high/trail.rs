//! All that gathering asks of the state tree, and a digest of each answer.
//!
//! The next question follows from the answers so far. So whoever asks a trail's questions in order, and gets its
//! answers, has rendered what gathering would have, and knows the high data without reading any YAML.

use brine_config::SaltEnv;
use brine_os::digest::Algorithm;
use brine_render::{Draft, Renderer, Sls};
use brine_value::{Error, FromValue, List, Result, Value, list};
use foldhash::HashMap;

#[derive(Clone, Copy)]
enum Question {
    Serves,
    Glob,
    Render,
}

struct Step {
    question: Question,
    env: SaltEnv,
    name: String,
    answer: String,
}

#[derive(Default)]
pub(crate) struct Trail(Vec<Step>);

impl Trail {
    pub(crate) fn answers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|step| step.answer.as_str())
    }
}

impl From<&Trail> for Value {
    fn from(trail: &Trail) -> Self {
        let fields = |step: &Step| list![step.question as usize, &step.env, &step.name, &step.answer];
        trail.0.iter().map(fields).collect::<List>().into()
    }
}

impl FromValue for Trail {
    fn from_value(value: Value) -> Result<Self> {
        let step = |fields: Vec<Value>| {
            let [question, env, name, answer] = fields.try_into().ok()?;
            let question =
                *[Question::Serves, Question::Glob, Question::Render].get(question.to::<usize>().ok()?)?;
            Some(Step { question, env: env.to().ok()?, name: name.to().ok()?, answer: answer.to().ok()? })
        };
        let steps = value.to::<Vec<Vec<Value>>>()?.into_iter().map(step).collect::<Option<_>>();
        steps.map(Self).ok_or_else(|| Error::value_error("a step of the trail is malformed"))
    }
}

pub(crate) fn digest(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut hasher = Algorithm::Sha256.hasher();
    for part in parts {
        let part = part.as_ref();
        hasher.update(&part.len().to_le_bytes());
        hasher.update(part.as_bytes());
    }
    hasher.finish_hex()
}

/// `None` if the file's data does not follow from its YAML alone.
fn digest_of(draft: &Result<Option<Draft>>) -> Option<String> {
    let draft = draft.as_ref().ok()?.as_ref()?;
    Some(digest([draft.source.as_str(), draft.yaml()?]))
}

/// The state tree, as one gathering sees it.
pub(crate) struct Tree {
    pub(super) renderer: Renderer,
    /// What [`Tree::retrace`] has rendered. Templates may have effects, so none runs twice.
    drafts: HashMap<(SaltEnv, String), Result<Option<Draft>>>,
    /// `None` if it is not wanted, or if an answer had no digest.
    trail: Option<Trail>,
}

impl Tree {
    pub(crate) fn new(renderer: Renderer) -> Self {
        Self { renderer, drafts: HashMap::default(), trail: None }
    }

    pub(crate) fn leaving_trail(renderer: Renderer) -> Self {
        Self { trail: Some(Trail::default()), ..Self::new(renderer) }
    }

    pub(crate) fn into_trail(self) -> Option<Trail> {
        self.trail
    }

    /// Whether every answer is still the same. It stops at the first that is not.
    pub(crate) fn retrace(&mut self, trail: &Trail) -> Result<bool> {
        for Step { question, env, name, answer } in &trail.0 {
            let now = match question {
                Question::Serves => Some(self.is_served(env)?.to_string()),
                Question::Glob => Some(digest(self.renderer.glob(env, name)?)),
                Question::Render => {
                    let draft = self.drafts.entry((env.clone(), name.clone()));
                    digest_of(draft.or_insert_with(|| self.renderer.draft(env, name, None)))
                }
            };
            if now.as_ref() != Some(answer) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note(
        &mut self,
        question: Question,
        env: &SaltEnv,
        name: &str,
        answer: impl FnOnce() -> Option<String>,
    ) {
        self.trail = self.trail.take().and_then(|mut trail| {
            trail.0.push(Step { question, env: env.clone(), name: name.to_owned(), answer: answer()? });
            Some(trail)
        });
    }

    fn is_served(&self, env: &SaltEnv) -> Result<bool> {
        let names = |served: &SaltEnv| served == env || served.as_str() == "__env__";
        Ok(self.renderer.environments()?.iter().any(names))
    }

    pub(super) fn serves(&mut self, env: &SaltEnv) -> Result<bool> {
        if env.as_str() == "base" {
            return Ok(true);
        }
        let is_served = self.is_served(env)?;
        self.note(Question::Serves, env, "", || Some(is_served.to_string()));
        Ok(is_served)
    }

    pub(super) fn glob(&mut self, env: &SaltEnv, pattern: &str) -> Result<Vec<String>> {
        let names = self.renderer.glob(env, pattern)?;
        self.note(Question::Glob, env, pattern, || Some(digest(&names)));
        Ok(names)
    }

    /// `None` if there is no such file.
    pub(super) fn sls(&mut self, env: &SaltEnv, name: &str) -> Result<Option<Sls>> {
        let retraced = self.drafts.remove(&(env.clone(), name.to_owned()));
        let draft = retraced.unwrap_or_else(|| self.renderer.draft(env, name, None));
        self.note(Question::Render, env, name, || digest_of(&draft));
        draft?.map(Draft::finish).transpose()
    }
}
