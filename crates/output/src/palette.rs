//! Terminal colours.

use std::path::Path;

use brine_value::{Dict, Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    Red,
    LightRed,
    Green,
    LightGreen,
    LightYellow,
    Blue,
    LightBlue,
    Magenta,
    LightMagenta,
    Cyan,
    End,
}

/// Each colour's name in a theme, and its code. In the order of [`Colour`].
const CODES: [(&str, &str); 11] = [
    ("RED", "0;31"),
    ("LIGHT_RED", "0;1;31"),
    ("GREEN", "0;32"),
    ("LIGHT_GREEN", "0;1;32"),
    ("LIGHT_YELLOW", "0;1;33"),
    ("BLUE", "0;34"),
    ("LIGHT_BLUE", "0;1;34"),
    ("MAGENTA", "0;35"),
    ("LIGHT_MAGENTA", "0;1;35"),
    ("CYAN", "0;36"),
    ("ENDC", "0;0"),
];

/// The default has no colour.
#[derive(Clone, Default)]
pub struct Palette([String; CODES.len()]);

impl Palette {
    pub fn coloured(theme: Option<&Path>) -> Result<Self> {
        let theme = theme.map(read_theme).transpose()?.unwrap_or_default();
        Ok(Self(
            CODES.map(|(name, code)| format!("\x1b[{}m", theme.get(name).unwrap_or_else(|| code.into()))),
        ))
    }

    pub fn code(&self, colour: Colour) -> &str {
        &self.0[colour as usize]
    }

    pub fn paint(&self, colour: Colour, text: impl std::fmt::Display) -> String {
        format!("{}{text}{}", self.code(colour), self.code(Colour::End))
    }
}

fn read_theme(path: &Path) -> Result<Dict> {
    let bytes = std::fs::read(path).map_err(|error| Error::io(&error, path))?;
    let theme = brine_text::codec::source_text(&bytes)
        .and_then(|text| brine_yaml::load(&text, brine_yaml::Dicts::Plain)?.to());
    theme.map_err(|error| error.context(format!("color_theme {}", path.display())))
}
