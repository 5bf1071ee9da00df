//! The options that shape output.

use std::borrow::Cow;

use brine_config::{Options, opt};
use brine_value::{Args, Error, Result, Value};

use crate::Outputter;
use crate::palette::Palette;

#[derive(Clone)]
pub struct Settings {
    pub(crate) options: Options,
    /// The user's choice, which beats a function's own.
    pub(crate) chosen: Option<Outputter>,
    pub(crate) palette: Palette,
    pub(crate) detail: Detail,
    /// Whether a state is shown by its ID in place of its name.
    pub(crate) by_id: bool,
    strip_colors: bool,
}

/// `state_output`.
#[derive(Clone)]
pub(crate) enum Detail {
    Full,
    Terse,
    Mixed,
    Changes,
    /// Results, spelt `True`, `False` or `None`.
    Filter {
        terse: Vec<String>,
        exclude: Vec<String>,
    },
}

impl Settings {
    /// Fails on a bad option, so that a command finds out before it runs anything. `args` are the
    /// job's, whose `terse` and `exclude` steer `state_output: filter`.
    pub fn new(options: &Options, colour: bool, args: &Args) -> Result<Self> {
        let results = |keyword: &str, option| {
            let given = args.keywords_dict().get(keyword).unwrap_or_else(|| options.get(option));
            let items = given.to::<Vec<Value>>().unwrap_or_default();
            items
                .iter()
                .flat_map(|item| item.to_string().split(',').map(str::to_owned).collect::<Vec<_>>())
                .collect()
        };
        let mode = options.get(opt::STATE_OUTPUT).to_lowercase();
        let detail = match mode.strip_suffix("_id").unwrap_or(&mode) {
            "full" | "" => Detail::Full,
            "terse" => Detail::Terse,
            "mixed" => Detail::Mixed,
            "changes" => Detail::Changes,
            "filter" => Detail::Filter {
                terse: results("terse", opt::STATE_OUTPUT_TERSE),
                exclude: results("exclude", opt::STATE_OUTPUT_EXCLUDE),
            },
            _ => {
                let known = "full, terse, mixed, changes and filter, each also with _id";
                return Err(Error::value_error(format!("state_output '{mode}' is not one of {known}")));
            }
        };
        let theme = options.get(opt::COLOR_THEME).filter(|path| !path.as_os_str().is_empty());
        Ok(Self {
            options: options.clone(),
            chosen: options.get(opt::OUTPUT).map(|name| name.parse()).transpose()?,
            palette: if colour { Palette::coloured(theme.as_deref())? } else { Palette::default() },
            detail,
            by_id: mode.ends_with("_id"),
            strip_colors: options.value(opt::STRIP_COLORS.name).is_none_or(|strip| strip.is_truthy()),
        })
    }

    /// Whether the user named an outputter.
    pub fn has_choice(&self) -> bool {
        self.chosen.is_some()
    }

    /// Text from a minion, made harmless to the terminal.
    pub(crate) fn tame<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.strip_colors && text.contains('\x1b') {
            text.replace('\x1b', "?").into()
        } else {
            text.into()
        }
    }
}
