//! The `gpg` renderer: replaces armoured messages, in text or anywhere in data, with what they say.

use std::path::PathBuf;
use std::time::Duration;

use brine_config::{Role, opt};
use brine_os::process::{Command, Input};
use brine_value::{Error, MAX_DEPTH, Result, Value, grow};

use crate::Renderer;
use crate::origin::{Lines, Text};
use crate::pipe::Stream;

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

/// How long one message may take. An agent that waits for a passphrase would otherwise never end.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn render(renderer: &Renderer, input: Stream) -> Result<Stream> {
    let gpg = Gpg::new(renderer);
    match input {
        Stream::Text(input) if !input.text.contains(BEGIN) => Ok(Stream::Text(input)),
        Stream::Text(input) => Ok(match String::from_utf8(gpg.text(&input.text)?) {
            Ok(text) => Stream::Text(Text { name: input.name, text, lines: Lines::Secret }),
            Err(binary) => Stream::Data(Value::bytes(binary.into_bytes()), None),
        }),
        Stream::Data(data, yaml) => Ok(Stream::Data(gpg.data(&data, 0)?, yaml)),
    }
}

impl Renderer {
    /// Decrypts pillar with the renderer of this name. Containers are changed in place.
    pub fn decrypt(&self, data: &Value, renderer: &str) -> Result<Value> {
        let valid = self.options().get(opt::DECRYPT_PILLAR_RENDERERS);
        if !valid.is_empty() && !valid.iter().any(|name| name == renderer) {
            let valid = valid.join(", ");
            return Err(Error::invocation(format!(
                "'{renderer}' is not a valid decryption renderer. Valid choices are: {valid}"
            )));
        }
        if renderer != "gpg" {
            return Err(Error::invocation(format!("Decryption renderer '{renderer}' is not available")));
        }
        Gpg::new(self).data(data, 0)
    }
}

pub(crate) struct Gpg {
    home: PathBuf,
    must_succeed: bool,
    functions: std::sync::Arc<dyn crate::Functions>,
}

impl Gpg {
    pub(crate) fn new(renderer: &Renderer) -> Self {
        let (subject, options) = (&renderer.subject, renderer.options());
        // On a master, grains are a minion's say, and it has none in whose keys are used.
        let own_data =
            [&subject.grains, &subject.pillar].into_iter().filter(|_| options.role() == Role::Minion);
        let home = (options.get(opt::GPG_KEYDIR))
            .or_else(|| {
                own_data.filter_map(|data| data.get(opt::GPG_KEYDIR.name)).find_map(|home| home.to().ok())
            })
            .unwrap_or_else(|| options.get(opt::CONF_FILE).with_file_name("gpgkeys"));
        Self {
            home,
            must_succeed: options.get(opt::GPG_DECRYPT_MUST_SUCCEED),
            functions: renderer.functions.clone(),
        }
    }

    pub(crate) fn data(&self, data: &Value, depth: usize) -> Result<Value> {
        let inner = |item: &Value| grow(|| self.data(item, depth + 1));
        match data {
            _ if depth >= MAX_DEPTH => return Err(Error::too_deep()),
            Value::Dict(dict) => {
                for (key, item) in dict.entries().iter() {
                    dict.insert(key, inner(item)?);
                }
            }
            Value::List(list) => {
                let decrypted = list.items().iter().map(inner).collect::<Result<_>>()?;
                list.edit(|items| *items = decrypted);
            }
            _ => {
                let text = data.as_bytes().and_then(|bytes| str::from_utf8(bytes).ok());
                if let Some(text) = text.filter(|text| text.contains(BEGIN)) {
                    return Ok(Value::text_or_bytes(&self.text(text)?));
                }
            }
        }
        Ok(data.clone())
    }

    fn text(&self, text: &str) -> Result<Vec<u8>> {
        let (mut clear, mut rest) = (Vec::new(), text);
        while let Some((before, message)) = rest.split_once(BEGIN)
            && let Some((body, after)) = message.split_once(END)
        {
            clear.extend_from_slice(before.as_bytes());
            // On a command line, a message's line breaks are written as `\n`.
            clear.extend(self.message(format!("{BEGIN}{}{END}", body.replace("\\n", "\n")))?);
            rest = if after == "\\n" { "" } else { after };
        }
        clear.extend_from_slice(rest.as_bytes());
        while rest.len() < text.len() && clear.pop_if(|byte| *byte == b'\n').is_some() {}
        Ok(clear)
    }

    fn message(&self, armoured: String) -> Result<Vec<u8>> {
        if let Some(stand_in) = self.functions.secret_stand_in() {
            return Ok(stand_in.into());
        }
        let gpg =
            Command::new("gpg").arg("--homedir").arg(&self.home).args(["--batch", "--no-tty", "--decrypt"]);
        let output = gpg.input(Input::Bytes(armoured.clone().into())).timeout(PATIENCE).run();
        let output = output.map_err(|error| Error::render(format!("GPG unavailable: {error}")))?;
        // Status 2 with output is a message whose signer is unknown, which Salt accepts.
        if output.code == 0 || !output.stdout.is_empty() {
            return Ok(output.stdout);
        }
        let reason = String::from_utf8_lossy(&output.stderr);
        let problem =
            format!("Could not decrypt cipher with the keys in {}: {}", self.home.display(), reason.trim());
        if self.must_succeed {
            return Err(Error::render(problem));
        }
        tracing::warn!("{problem}");
        Ok(armoured.into_bytes())
    }
}
