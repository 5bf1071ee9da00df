//! Render pipes such as `#!jinja|yaml|gpg`.

use brine_config::{Options, opt};
use brine_value::{Error, Result, Value, nearest};

use crate::origin::{Lines, Text};
use crate::renderer::source_text;
use crate::{Document, Origin, Renderer, foreign, formats, gpg, jinja, stateconf};

/// Each with what `sys.renderer_doc` says of it.
pub const RENDERERS: [(&str, &str); 7] = [
    ("jinja", "Runs text as a Jinja template, and passes on the text that it makes."),
    ("yaml", "Reads text as YAML."),
    ("yamlex", "Reads text as YAML with tags that say how to merge it."),
    ("json", "Reads text as JSON."),
    ("toml", "Reads text as TOML."),
    ("gpg", "Decrypts the PGP messages in text or data."),
    ("stateconf", "Reads states that may have relative IDs and settings for their own template."),
];

fn names() -> [&'static str; RENDERERS.len()] {
    RENDERERS.map(|(name, _)| name)
}

/// What one renderer hands to the next.
pub(crate) enum Stream {
    Text(Text),
    /// With the YAML that it was read from, if it was.
    Data(Value, Option<Text>),
}

impl Stream {
    pub(crate) fn into_text(self, document: &Document<'_>, renderer: &str) -> Result<Text> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Data(Value::Str(text), _) => {
                Ok(Text { name: document.name.into(), text: text.to_string(), lines: Lines::Secret })
            }
            Self::Data(data, _) => Err(Error::render(format!(
                "The {renderer} renderer needs text, but the one before it made a {}\nin {}",
                data.type_name(),
                document.name
            ))),
        }
    }

    pub(crate) fn into_data(self) -> (Value, Option<Text>) {
        match self {
            Self::Text(text) => (text.text.into(), None),
            Self::Data(data, yaml) => (data, yaml),
        }
    }
}

/// What a pipe has made, with a last `yaml` step left to do.
pub(crate) enum Output {
    Yaml(Text),
    Data(Value, Origin),
}

impl Output {
    pub(crate) fn finish(self) -> Result<(Value, Origin)> {
        match self {
            Self::Yaml(text) => Ok((formats::yaml(&text)?, Origin::new(text.name.clone(), Some(text)))),
            Self::Data(data, origin) => Ok((data, origin)),
        }
    }
}

pub(crate) fn run(renderer: &Renderer, document: &Document<'_>) -> Result<(Value, Origin)> {
    start(renderer, document)?.finish()
}

pub(crate) fn start(renderer: &Renderer, document: &Document<'_>) -> Result<Output> {
    let own = |text| Text { name: document.name.into(), text, lines: Lines::Own };
    let text = source_text(document.name, document.bytes)?;
    if text.trim().is_empty() {
        return Ok(Output::Yaml(own(String::new())));
    }
    let pipe = match shebang(&text).or(document.pipe) {
        Some(pipe) => pipe.to_owned(),
        None => renderer.options().get(opt::RENDERER),
    };
    let (mut stream, mut commands) = (Stream::Text(own(text)), commands(&pipe));
    let last_yaml = commands.pop_if(|last| *last == "yaml" && is_allowed(renderer.options(), last));
    for command in commands {
        stream = step(renderer, document, command, stream)?;
    }
    if let Some(name) = last_yaml {
        match foreign::step(renderer, document, (name, ""), true, &stream) {
            Some(output) => stream = output?,
            None => return stream.into_text(document, name).map(Output::Yaml),
        }
    }
    if let Stream::Text(Text { text, .. }) = &mut stream
        && document.bytes.windows(2).any(|pair| pair == b"\r\n")
        && !text.contains("\r\n")
    {
        *text = text.replace('\n', "\r\n");
    }
    let (data, yaml) = stream.into_data();
    Ok(Output::Data(data, Origin::new(document.name.into(), yaml)))
}

impl Renderer {
    /// The steps of the pipe that an SLS goes through, each a renderer's name and its arguments.
    pub fn pipe_of(&self, text: &str) -> Vec<String> {
        let pipe = shebang(text).map_or_else(|| self.options().get(opt::RENDERER), str::to_owned);
        commands(&pipe).into_iter().map(str::to_owned).collect()
    }
}

/// The pipe that the first line names. `#!/bin/sh` names none.
pub(crate) fn shebang(text: &str) -> Option<&str> {
    text.split(['\n', '\r']).next()?.strip_prefix("#!").filter(|pipe| !pipe.starts_with('/'))
}

fn commands(pipe: &str) -> Vec<&str> {
    match pipe.trim().split_once('_') {
        // The old spelling: `yaml_jinja`.
        Some((format @ ("yaml" | "json" | "yamlex"), engine @ ("jinja" | "mako" | "wempy"))) => {
            vec![engine, format]
        }
        _ => pipe.split('|').map(str::trim).collect(),
    }
}

/// Runs one renderer. `command` is its name and its arguments.
pub(crate) fn step(
    renderer: &Renderer,
    document: &Document<'_>,
    command: &str,
    input: Stream,
) -> Result<Stream> {
    let (name, arguments) = command.split_once(' ').map_or((command, ""), |(name, rest)| (name, rest.trim()));
    if !is_allowed(renderer.options(), name) {
        tracing::warn!("The renderer \"{name}\" is disallowed by configuration and will be skipped.");
        return Ok(input);
    }
    let is_built_in = name == "tomlmod" || names().contains(&name);
    if let Some(output) = foreign::step(renderer, document, (name, arguments), is_built_in, &input) {
        return output;
    }
    let fail = |problem: String| Err(Error::render(format!("{problem}\nin {}", document.name)));
    match (name, arguments) {
        ("jinja", "" | "-s") => {
            let input = input.into_text(document, name)?;
            let output = jinja::render(renderer, document, &input.text, jinja::Role::Pipe);
            match input.lines {
                Lines::Secret => output.map(|text| Text { lines: Lines::Secret, ..text }).map_err(first_line),
                _ => output,
            }
            .map(Stream::Text)
        }
        // Every mapping keeps its order, which is what `-o` once asked for.
        ("yaml", "" | "-o") => {
            let text = input.into_text(document, name)?;
            Ok(Stream::Data(formats::yaml(&text)?, Some(text)))
        }
        ("yamlex", "") => {
            let text = input.into_text(document, name)?;
            Ok(Stream::Data(formats::yamlex(&text)?, Some(text)))
        }
        ("json", "") => Ok(Stream::Data(formats::json(&input.into_text(document, name)?)?, None)),
        ("toml" | "tomlmod", "") => Ok(Stream::Data(formats::toml(&input.into_text(document, name)?)?, None)),
        ("gpg", "") => gpg::render(renderer, input).or_else(|error| fail(error.message)),
        ("stateconf", _) => stateconf::render(renderer, document, arguments, input),
        _ if names().contains(&name) => fail(format!("Unknown renderer option: {arguments}")),
        _ => fail(match nearest(name, names()) {
            Some(near) => format!("The renderer \"{name}\" is not available. Did you mean '{near}'?"),
            None => format!("The renderer \"{name}\" is not available. Brine has {}.", names().join(", ")),
        }),
    }
}

/// The renderers that may be used here.
pub(crate) fn allowed(options: &Options) -> impl Iterator<Item = &'static str> {
    names().into_iter().filter(|name| is_allowed(options, name))
}

fn is_allowed(options: &Options, name: &str) -> bool {
    let (allowed, refused) = (options.get(opt::RENDERER_WHITELIST), options.get(opt::RENDERER_BLACKLIST));
    let names = |list: &[String]| list.iter().any(|listed| listed == name);
    (allowed.is_empty() || names(&allowed)) && !names(&refused)
}

/// An error without its excerpts, for where the text may hold secrets.
pub(crate) fn first_line(error: Error) -> Error {
    Error::new(error.kind, error.message.lines().next().unwrap_or_default())
}
