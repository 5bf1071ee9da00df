//! Reading templates without running them.

use std::collections::HashSet;
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_files::Files;
use brine_jinja::{CallShape, Mentioned, NameKind, Template};
use brine_job::extension::Kind;
use brine_job::{Function, Signature};
use brine_render::{RENDERERS, Renderer};
use brine_value::{Args, Result, Value, nearest};

use super::{Checker, Nature, Scanned};
use crate::message;
use crate::outline::{Outline, with_newlines};
use crate::report::{Severity, Sort, Spot, Support, Verdict};
use crate::site::environments;
use crate::subject::Subject;

/// The tree that a file is in, and with what settings it is read.
pub(super) struct Shelf<'a> {
    pub files: &'a Arc<dyn Files>,
    pub renderer: &'a Renderer,
    pub env: &'a SaltEnv,
    pub is_pillar: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Sls,
    /// Something imports it or renders it as a template.
    Template {
        is_of_sls: bool,
    },
    /// Only its name says that it is a template.
    Stray,
}

/// The name that an SLS is applied by. `None` if there is none, as with a dot in a folder's name.
fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"))?;
    (!stem.contains('.')).then(|| stem.replace('/', "."))
}

impl Checker<'_> {
    pub(super) fn scan_all(&mut self, subject: &Subject) -> Result<()> {
        let (site, source) = (self.site, self.source);
        // Pillar is first, since its root may lie within that of the states.
        for (files, options, is_pillar) in
            [(&source.pillar, &source.server, true), (&source.files, &source.minion, false)]
        {
            let renderer = subject.job(site, options, files).0.renderer();
            let wanted =
                |env: &SaltEnv| is_pillar || site.settings.saltenv.as_ref().is_none_or(|only| only == env);
            for env in environments(&**files).into_iter().filter(wanted) {
                let (shelf, mut paths) =
                    (Shelf { files, renderer: &renderer, env: &env, is_pillar }, files.list(&env, "")?);
                paths.retain(|path| !path.split('/').any(|part| part.starts_with('.')));
                for (ending, role) in [(".sls", Role::Sls), (".jinja", Role::Stray), (".j2", Role::Stray)] {
                    paths
                        .iter()
                        .filter(|path| path.ends_with(ending))
                        .for_each(|path| self.scan(&shelf, path, role));
                }
            }
        }
        Ok(())
    }

    /// A served file, and those that it imports by a constant name.
    pub(super) fn scan(&mut self, shelf: &Shelf<'_>, path: &str, role: Role) {
        let mut waiting = vec![(path.to_owned(), role)];
        while let Some((path, role)) = waiting.pop() {
            let name = self.name_of(shelf.files, shelf.env, &path);
            if self.is_excluded(&path) || self.scanned.contains_key(&name) {
                continue;
            }
            let Some(bytes) = shelf.files.read(shelf.env, &path).transpose() else { continue };
            let imports = self.scan_bytes(shelf, &name, bytes, role);
            if let Some(scanned) =
                self.scanned.get_mut(&name).filter(|_| role == Role::Sls && !shelf.is_pillar)
            {
                scanned.sls = sls_name(&path).map(|sls| (shelf.env.clone(), sls));
            }
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            let whole = |import: String| match import.starts_with('.') {
                true => brine_files::normalize(format!("{folder}/{import}").trim_start_matches('/')),
                false => Some(import),
            };
            let inner = if role == Role::Sls { Role::Template { is_of_sls: true } } else { role };
            // An SLS gets its own turn.
            waiting.extend(
                imports
                    .into_iter()
                    .filter(|it| !it.ends_with(".sls"))
                    .filter_map(whole)
                    .map(|path| (path, inner)),
            );
        }
    }

    /// Returns the names of the files that it imports.
    pub(super) fn scan_bytes(
        &mut self,
        shelf: &Shelf<'_>,
        name: &str,
        bytes: Result<Arc<[u8]>>,
        role: Role,
    ) -> Vec<String> {
        let (spot, mut imports) = (Spot::new(name, 0), Vec::new());
        let mut scanned = Scanned { nature: Nature::Unclear, is_plain: false, sls: None };
        self.report.files.insert(name.into());
        match bytes.and_then(|bytes| Ok(with_newlines(&brine_text::codec::source_text(&bytes)?))) {
            // Its render says what is wrong, if it is an SLS. A template that is not text is copied as it is.
            Err(_) => scanned.is_plain = true,
            Ok(text) => {
                let steps = if role == Role::Sls {
                    self.pipe(shelf.renderer, &text, &spot)
                } else {
                    vec!["jinja".into()]
                };
                let is_known = steps.iter().all(|step| RENDERERS.iter().any(|(known, _)| known == step));
                scanned.is_plain =
                    is_known && !["{{", "{%", "BEGIN PGP"].iter().any(|mark| text.contains(mark));
                if steps.first().is_some_and(|first| first == "jinja" || first == "stateconf") {
                    imports = self.jinja(shelf.renderer, &text, &spot, role);
                }
                if role == Role::Sls && !shelf.is_pillar && is_known {
                    scanned.nature = self.outline(&Outline::of(&text), shelf.env, &spot);
                }
            }
        }
        self.scanned.insert(name.into(), scanned);
        imports
    }

    /// Returns the names of its renderers.
    fn pipe(&mut self, renderer: &Renderer, text: &str, spot: &Spot) -> Vec<String> {
        let steps = renderer.pipe_of(text);
        let names: Vec<String> =
            steps.iter().filter_map(|step| step.split(' ').next()).map(str::to_owned).collect();
        let natives: Vec<_> = RENDERERS.iter().map(|(name, _)| *name).chain(["tomlmod"]).collect();
        for name in &names {
            let verdict = self.site.catalog.whole(Kind::Renderer, name, &natives);
            self.report.note(Sort::Renderer, name, verdict, spot.at(1), true);
        }
        names
    }

    fn jinja(&mut self, renderer: &Renderer, text: &str, spot: &Spot, role: Role) -> Vec<String> {
        let is_of_sls = role != Role::Template { is_of_sls: false };
        let parse = |is_of_sls| renderer.parse_jinja(&spot.file, text, is_of_sls);
        match parse(is_of_sls).or_else(|error| if role == Role::Stray { parse(false) } else { Err(error) }) {
            Ok(template) => self.mentions(&template, text, spot),
            Err(error) => {
                let (text, place) = message::of_render(&error.message);
                let severity = if role == Role::Stray { Severity::Warning } else { Severity::Error };
                self.report.find(severity, "syntax", text, spot.at(place.map_or(0, |place| place.line)));
                Vec::new()
            }
        }
    }

    fn mentions(&mut self, template: &Template, text: &str, spot: &Spot) -> Vec<String> {
        let (mentions, lines, mut imports) =
            (template.mentions("salt"), Vec::from_iter(text.lines()), Vec::new());
        let asked: HashSet<_> = mentions
            .iter()
            .filter_map(|it| if let Mentioned::Asked(name) = &it.what { Some(name) } else { None })
            .collect();
        for mention in &mentions {
            // A tag may span lines, and the parser knows only where it starts.
            let at = |word: &str| {
                let mut tag = lines.iter().skip((mention.line as usize).saturating_sub(1)).take(200);
                let further =
                    tag.position(|line| line.contains(word) || line.contains("%}") || line.contains("}}"));
                spot.at(mention.line + further.unwrap_or(0) as u32)
            };
            match &mention.what {
                Mentioned::File(name) => imports.push(name.to_string()),
                Mentioned::Applied(kind, name) => {
                    self.report.note(Sort::Filter, name, filter(*kind, name), at(name), false)
                }
                // With one step it is a module, or a variable of the template's own that is also called `salt`.
                Mentioned::Member(name, call) if name.split('.').count() == 2 => {
                    let (verdict, spot) =
                        (self.site.catalog.function(name), at(name.rsplit('.').next().unwrap_or(name)));
                    if verdict.support == Support::Unsupported && (call.is_none() || asked.contains(name)) {
                        continue;
                    }
                    let native = Function::find(name).filter(|_| verdict.support == Support::Native);
                    native
                        .zip(call.as_ref())
                        .into_iter()
                        .for_each(|(it, call)| self.call(name, &it.signature, call, &spot));
                    self.report.note(Sort::Function, name, verdict, spot, false);
                }
                Mentioned::Member(..) | Mentioned::Asked(_) => {}
            }
        }
        imports
    }

    fn call(&mut self, name: &str, signature: &Signature, call: &CallShape, spot: &Spot) {
        let mut args = Args::new(vec![Value::None; call.positional]);
        for keyword in &call.keywords {
            let verdict = match signature.declares(keyword) || signature.takes_any_keyword() {
                true => Verdict::native(),
                false => Verdict::unsupported(
                    Severity::Error,
                    format!("the call would fail.{}", signature.suggestion(keyword)),
                ),
            };
            if verdict.support == Support::Native {
                args = args.with(keyword, ());
            }
            self.report.note(Sort::Argument, &format!("{name}:{keyword}"), verdict, spot.clone(), false);
        }
        if !call.has_more
            && args.keywords.len() == call.keywords.len()
            && let Err(error) = signature.bind(args)
        {
            self.report.find(
                Severity::Warning,
                "call",
                format!("{name} is called wrongly: {error}"),
                spot.clone(),
            );
        }
    }
}

fn filter(kind: NameKind, name: &str) -> Verdict {
    let is_salts = if kind == NameKind::Test {
        brine_filters::test(name).is_some()
    } else {
        brine_filters::filter(name).is_some()
    };
    if is_salts || brine_jinja::is_built_in(kind, name) {
        return Verdict::native();
    }
    let hint = nearest(name, brine_filters::names(kind)).map(|near| format!(". Did you mean '{near}'?"));
    Verdict::unsupported(Severity::Error, format!("there is none of that name{}", hint.unwrap_or_default()))
}
