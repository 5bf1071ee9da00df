//! Jinja as Salt sets it up.

mod context;
mod loader;
mod print;
mod salt;

pub(crate) use self::context::add_place;
use std::borrow::Cow;
use std::fmt;

use brine_config::{Options, opt};
use brine_jinja::{Environment, ErrorKind as JinjaErrorKind, Filter, NameKind, Syntax, Template, Test};
use brine_value::{Dict, Error, ErrorKind, Place, Result, Value};

use self::loader::Loader;
pub(crate) use self::salt::functions;
use crate::origin::{Header, Lines, Text};
use crate::{Document, Renderer, pipe};

/// What a template is rendered for. Only a pipe's have `sls`, `tpldir` and their kin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Pipe,
    File,
}

pub(crate) fn render(renderer: &Renderer, document: &Document<'_>, text: &str, role: Role) -> Result<Text> {
    let variables = context::variables(renderer, document, role);
    let mut syntax = configured_syntax(renderer.options(), variables.flag("sls"))?;
    let (source, header) = take_header(document.name, text, &mut syntax)?;
    let loader = Loader::new(renderer, document.env);
    let environment = Environment {
        host: &Host { renderer, document },
        loader: &loader,
        globals: variables.shallow_copy(),
        variables,
        allow_undefined: renderer.options().get(opt::ALLOW_UNDEFINED),
        maps_lines: role == Role::Pipe,
    };
    let rendered =
        Template::parse(document.name, &source, &syntax).and_then(|template| template.render(&environment));
    let mut rendered =
        rendered.map_err(|error| word_error(*error, document.name, header.as_ref(), &loader))?;
    // Jinja drops a last newline, and Salt puts it back for the top template alone.
    if text.ends_with('\n') {
        rendered.text.push('\n');
    }
    Ok(Text {
        name: document.name.into(),
        text: rendered.text,
        lines: Lines::Written(rendered.lines, header),
    })
}

impl Renderer {
    /// Parses a template as a render would, and runs nothing.
    pub fn parse_jinja(&self, name: &str, text: &str, is_sls: bool) -> Result<Template> {
        let mut syntax = configured_syntax(self.options(), is_sls)?;
        let (source, header) = take_header(name, text, &mut syntax)?;
        // A blank line in place of the header keeps the others' numbers.
        let source = if header.is_some() { format!("\n{source}").into() } else { source };
        let base = brine_config::SaltEnv::base();
        Template::parse(name, &source, &syntax)
            .map_err(|error| word_error(*error, name, None, &Loader::new(self, &base)))
    }
}

fn configured_syntax(options: &Options, is_sls: bool) -> Result<Syntax> {
    let option = if is_sls { opt::JINJA_SLS_ENV } else { opt::JINJA_ENV };
    let mut syntax = Syntax::default();
    configure(&mut syntax, &options.get(option)).map_err(|error| error.context(option.name))?;
    syntax.trim_blocks |= options.get(opt::JINJA_TRIM_BLOCKS);
    syntax.lstrip_blocks |= options.get(opt::JINJA_LSTRIP_BLOCKS);
    Ok(syntax)
}

fn configure(syntax: &mut Syntax, settings: &Dict) -> Result<()> {
    for (name, value) in settings.entries().iter() {
        let name = name.to_string().to_lowercase();
        if !syntax.set(&name, value)? {
            tracing::warn!("Jinja2 environment {name} is not recognized");
        }
    }
    Ok(())
}

/// Applies and removes a `#jinja2: {...}` line, which comes first or follows a `#!` line.
fn take_header<'a>(name: &str, text: &'a str, syntax: &mut Syntax) -> Result<(Cow<'a, str>, Option<Header>)> {
    let mut lines = text.split_inclusive('\n');
    let before = pipe::shebang(text).and_then(|_| lines.next()).unwrap_or_default();
    let line = lines.next().unwrap_or_default();
    let Some(settings) = line.strip_prefix("#jinja2:").filter(|settings| !settings.trim().is_empty()) else {
        return Ok((text.into(), None));
    };
    let place = Place { file: name.into(), line: if before.is_empty() { 1 } else { 2 } };
    let Ok(Value::Dict(settings)) = brine_text::json::parse(settings) else {
        tracing::warn!("Ignoring a '#jinja2:' header that is not a JSON object, in {place}");
        return Ok((text.into(), None));
    };
    configure(syntax, &settings)
        .map_err(|error| Error::render(format!("Jinja error: {error}\nin {place}")))?;
    Ok(([before].into_iter().chain(lines).collect(), Some(Header { place, source: text.into() })))
}

/// Salt's first line, then the place, the chain of imports and the source.
fn word_error(
    mut error: brine_jinja::Error,
    top: &str,
    header: Option<&Header>,
    loader: &Loader<'_>,
) -> Error {
    if let Some(header) = header {
        if header.restore(&mut error.place) {
            error.source = header.source.clone();
        }
        for frame in &mut error.chain {
            header.restore(&mut frame.place);
        }
    }
    let line = if &*error.place.file == top { format!("; line {}", error.place.line) } else { String::new() };
    let message = &error.message;
    let first = match error.kind {
        JinjaErrorKind::Undefined => format!("Jinja variable {message}{line}"),
        JinjaErrorKind::Syntax | JinjaErrorKind::Security | JinjaErrorKind::Runtime(ErrorKind::Render) => {
            format!("Jinja syntax error: {message}{line}")
        }
        JinjaErrorKind::Runtime(ErrorKind::Invocation | ErrorKind::Execution) => {
            format!("Problem running salt function in Jinja template: {message}{line}")
        }
        JinjaErrorKind::NotFound => format!("Jinja error: {message}{}", loader.explain_last_miss()),
        JinjaErrorKind::Runtime(_) => format!("Jinja error: {message}"),
    };
    Error::render(format!("{first}\n{}", error.details()))
}

struct Host<'a> {
    renderer: &'a Renderer,
    document: &'a Document<'a>,
}

impl brine_jinja::Host for Host<'_> {
    fn filter(&self, name: &str) -> Option<Filter> {
        self.renderer.functions.filter(name)
    }

    fn hollow_filter(&self, name: &str) -> Option<Filter> {
        brine_filters::hollow_filter(name)
    }

    fn test(&self, name: &str) -> Option<Test> {
        brine_filters::test(name)
    }

    fn global(&self, name: &str) -> Option<Value> {
        match name {
            "ifelse" => salt::function(&self.renderer.functions, "match.ifelse"),
            "renderers" => Some(Value::List(pipe::allowed(self.renderer.options()).collect())),
            // Asked for only when used, since it may have to be fetched.
            "tplpath" => {
                let fetch = |(_, path)| self.renderer.files.fetch(self.document.env, path).ok().flatten();
                Some(self.document.sls.and_then(fetch).map_or_else(|| self.document.name.into(), Value::from))
            }
            _ => brine_filters::global(name),
        }
    }

    fn names(&self, kind: NameKind) -> Vec<&str> {
        brine_filters::names(kind)
    }

    fn proceed(&self) -> Result<()> {
        brine_os::stop::check()
    }

    fn print(&self, value: &Value, out: &mut dyn fmt::Write) -> fmt::Result {
        print::write(out, value)
    }
}
