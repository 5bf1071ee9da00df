//! Renderers and template engines that are extensions.

use brine_config::SaltEnv;
use brine_value::{Args, Dict, Error, Result, Value};

use crate::origin::{Lines, Text};
use crate::pipe::{Stream, first_line};
use crate::{Document, Extension, Renderer, jinja};

/// One step of a pipe. `None` if no extension serves it.
pub(crate) fn step(
    renderer: &Renderer,
    document: &Document<'_>,
    (name, arguments): (&str, &str),
    is_built_in: bool,
    input: &Stream,
) -> Option<Result<Stream>> {
    let args = || {
        let (data, is_text) = match input {
            Stream::Text(text) => (text.text.as_str().into(), true),
            Stream::Data(data, _) => (data.clone(), false),
        };
        let local =
            document.sls.and_then(|(_, path)| renderer.files.fetch(document.env, path).ok().flatten());
        let context = Dict::new();
        jinja::add_place(&context, document);
        document.context.into_iter().for_each(|given| context.update(given));
        let args = Args::new([data, document.env.into(), document.sls.unwrap_or_default().0.into()])
            .with("tmplpath", local.map_or_else(|| document.name.into(), Value::from))
            .with("context", context)
            // Salt hands text from one renderer to the next as an open file.
            .with("__is_text__", is_text);
        if arguments.is_empty() { args } else { args.with("argline", arguments) }
    };
    let is_secret = matches!(input, Stream::Text(Text { lines: Lines::Secret, .. }));
    Some(match renderer.functions.extension(Extension::Renderer(name), is_built_in, &args)? {
        // No line of it is known to be the file's own, and it may have been decrypted.
        Ok(Value::Str(text)) => Ok(Stream::Text(Text {
            name: document.name.into(),
            text: text.to_string(),
            lines: Lines::Secret,
        })),
        Ok(data) => Ok(Stream::Data(data, None)),
        Err(error) if is_secret => Err(Error::render(first_line(error).message)),
        Err(error) => Err(Error::render(format!("{error}\nin {}", document.name))),
    })
}

/// Renders a file for a `template:` other than `jinja`.
pub(crate) fn template(
    renderer: &Renderer,
    engine: &str,
    (name, bytes): (&str, &[u8]),
    env: &SaltEnv,
    context: &Dict,
) -> Result<Vec<u8>> {
    let args = || Args::new([Value::bytes(bytes), name.into(), env.into(), context.into()]);
    match renderer.functions.extension(Extension::Template(engine), false, &args) {
        None => Err(Error::render(format!("Specified template format {engine} is not supported"))),
        Some(Ok(Value::Bytes(bytes))) => Ok(bytes.to_vec()),
        Some(Ok(Value::Str(text))) => Ok(text.as_bytes().to_vec()),
        Some(Ok(other)) => Err(Error::render(format!("{name} must make text, not a {}", other.type_name()))),
        Some(Err(error)) => Err(Error::render(error.message)),
    }
}
