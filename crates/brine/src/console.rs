//! Where results go: the terminal, or `--out-file`.

use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use brine_config::{Options, opt};
use brine_output::{Outputter, Settings};
use brine_value::{Args, Error, Value};

use crate::exit::Stop;
use crate::flags::OutputFlags;

/// Prints a line. A reader that has gone, as `head` does, ends the command quietly.
pub fn print(text: &str) -> Result<(), Stop> {
    print_pieces(&[text])
}

fn write_line(mut out: impl Write, pieces: &[impl AsRef<str>]) -> std::io::Result<()> {
    pieces.iter().map(AsRef::as_ref).chain(["\n"]).try_for_each(|piece| out.write_all(piece.as_bytes()))
}

fn print_pieces(pieces: &[impl AsRef<str>]) -> Result<(), Stop> {
    write_line(std::io::stdout().lock(), pieces).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Stop::new(141, ""),
        _ => Error::io(&error, "standard output").into(),
    })
}

pub struct Console {
    settings: Settings,
    file: Option<(File, PathBuf)>,
}

impl Console {
    /// Made before any work is done, so that a bad flag cannot lose a result.
    pub fn new(options: &Options, flags: &OutputFlags, args: &Args) -> Result<Self, Stop> {
        let path = options.get(opt::OUTPUT_FILE);
        let by_default =
            || path.is_none() && std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let colour =
            flags.force_color || (!flags.no_color && options.get(opt::COLOR).unwrap_or_else(by_default));
        let settings = Settings::new(options, colour, args).map_err(|error| Stop::usage(error.message))?;
        let append = options.get(opt::OUTPUT_FILE_APPEND);
        let open = |path: PathBuf| match File::options()
            .create(true)
            .write(true)
            .append(append)
            .truncate(!append)
            .open(&path)
        {
            Ok(file) => Ok((file, path)),
            Err(error) => {
                Err(Stop::usage(format!("cannot write the output file: {}", Error::io(&error, &path))))
            }
        };
        Ok(Self { settings, file: path.map(open).transpose()? })
    }

    /// Whether the user named an outputter.
    pub fn has_choice(&self) -> bool {
        self.settings.has_choice()
    }

    /// `preferred` is the result's own outputter; a name that Brine lacks means `nested`.
    pub fn show(&self, data: &Value, preferred: Option<&str>, failed: bool) -> Result<(), Stop> {
        let preferred = preferred.and_then(|name| name.parse().ok()).unwrap_or(Outputter::Nested);
        let pieces = brine_output::render(data, preferred, failed, &self.settings)?;
        match &self.file {
            _ if pieces.iter().all(String::is_empty) => Ok(()),
            Some((file, path)) => Ok(write_line(file, &pieces).map_err(|error| Error::io(&error, path))?),
            None => print_pieces(&pieces),
        }
    }
}
