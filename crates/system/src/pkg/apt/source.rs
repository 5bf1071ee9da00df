//! One of apt's sources, in the one-line format or in deb822.

use std::collections::BTreeSet;
use std::path::Path;

use brine_value::{Dict, dict};

use super::Paragraph;

/// It stands for every combination of its types, addresses and suites.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub types: Vec<String>,
    pub uris: Vec<String>,
    pub suites: Vec<String>,
    pub components: Vec<String>,
    /// As the one-line format spells them, in their written order.
    pub options: Vec<(String, String)>,
    pub comment: String,
    pub is_disabled: bool,
}

/// The options that deb822 spells otherwise, and whether each is a list.
const FIELDS: [(&str, &str, bool); 5] = [
    ("arch", "Architectures", true),
    ("signed-by", "Signed-By", false),
    ("trusted", "Trusted", false),
    ("lang", "Languages", true),
    ("check-valid-until", "Check-Valid-Until", false),
];

pub fn set_of(words: &[String]) -> BTreeSet<&str> {
    words.iter().map(String::as_str).collect()
}

pub fn is_same_uri(left: &str, right: &str) -> bool {
    left.trim_end_matches('/') == right.trim_end_matches('/')
}

impl Source {
    pub fn from_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let live = line.strip_prefix('#').unwrap_or(line);
        let (live, comment) = live.split_once('#').unwrap_or((live, ""));
        let (kind, rest) = live
            .trim()
            .split_once(char::is_whitespace)
            .filter(|(kind, _)| matches!(*kind, "deb" | "deb-src"))?;
        let (options, rest) =
            rest.trim_start().strip_prefix('[').map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
        // The label of a disc may hold spaces.
        let rest = rest.trim_start();
        let label_end = rest.strip_prefix("cdrom:").and(rest.find(']')).unwrap_or(0);
        let (uri, rest) = rest.split_at(label_end + rest.get(label_end..)?.find(char::is_whitespace)?);
        let mut words = rest.split_whitespace().map(str::to_owned);
        let options = options.split_whitespace().filter_map(|option| option.split_once('='));
        Some(Self {
            types: vec![kind.into()],
            uris: vec![uri.into()],
            suites: vec![words.next()?],
            components: words.collect(),
            options: options.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            comment: comment.trim().to_owned(),
            is_disabled: line.starts_with('#'),
        })
    }

    pub fn from_paragraph(paragraph: &Paragraph<'_>) -> Self {
        let option = |(name, field, is_list): (&str, &str, bool)| {
            let value = paragraph.get(field)?;
            Some((name.to_owned(), if is_list { paragraph.words(field).join(",") } else { value }))
        };
        Self {
            types: paragraph.words("Types"),
            uris: paragraph.words("URIs"),
            suites: paragraph.words("Suites"),
            components: paragraph.words("Components"),
            options: FIELDS.into_iter().filter_map(option).collect(),
            comment: String::new(),
            is_disabled: paragraph.get("Enabled").is_some_and(|value| value.eq_ignore_ascii_case("no")),
        }
    }

    /// The deb822 fields. An empty one is left out of a paragraph.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let lists = [
            ("Types", &self.types),
            ("URIs", &self.uris),
            ("Suites", &self.suites),
            ("Components", &self.components),
        ];
        let options = FIELDS.into_iter().map(|(name, field, is_list)| {
            let value = self.option(name).unwrap_or_default();
            (field, if is_list { value.replace(',', " ") } else { value.to_owned() })
        });
        let enabled = ("Enabled", if self.is_disabled { "no" } else { "" }.to_owned());
        lists
            .into_iter()
            .map(|(field, words)| (field, words.join(" ")))
            .chain(options)
            .chain([enabled])
            .collect()
    }

    /// An option that [`Source::fields`] has no place for.
    pub fn option_without_field(&self) -> Option<&str> {
        self.options
            .iter()
            .map(|(name, _)| name.as_str())
            .find(|name| FIELDS.iter().all(|(known, ..)| known != name))
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// An empty value removes the option.
    pub fn set_option(&mut self, name: &str, value: String) {
        match self.options.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => self.options.push((name.to_owned(), value)),
        }
        self.options.retain(|(_, value)| !value.is_empty());
    }

    pub fn architectures(&self) -> Vec<String> {
        self.option("arch").into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
    }

    /// Each combination as a source of its own.
    pub fn combinations(&self) -> Vec<Self> {
        let mut all = Vec::new();
        for (uri, suite) in self.uris.iter().flat_map(|uri| self.suites.iter().map(move |suite| (uri, suite)))
        {
            all.extend(self.types.iter().map(|kind| Self {
                types: vec![kind.clone()],
                uris: vec![uri.clone()],
                suites: vec![suite.clone()],
                ..self.clone()
            }));
        }
        all
    }

    /// Whether this holds the first type, address and suite of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        other.types.first().is_some_and(|kind| self.types.contains(kind))
            && other.uris.first().is_some_and(|uri| self.uris.iter().any(|own| is_same_uri(own, uri)))
            && other.suites.first().is_some_and(|suite| self.suites.contains(suite))
    }

    /// Whether this is the source that `other` names, perhaps with other settings.
    pub fn answers_to(&self, other: &Self) -> bool {
        let shares = other.components.iter().any(|component| self.components.contains(component));
        self.covers(other) && (shares || other.components.is_empty())
    }

    /// Whether they differ only in the order of components, architectures and options.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let options = |source: &Self| -> BTreeSet<_> {
            let pairs =
                source.options.iter().flat_map(|(name, list)| list.split(',').map(move |item| (name, item)));
            pairs.map(|(name, item)| (name.clone(), item.to_owned())).collect()
        };
        (&self.types, &self.uris, &self.suites) == (&other.types, &other.uris, &other.suites)
            && (self.is_disabled, &self.comment) == (other.is_disabled, &other.comment)
            && set_of(&self.components) == set_of(&other.components)
            && options(self) == options(other)
    }

    /// The first combination, in the one-line format.
    pub fn line(&self) -> String {
        let options: Vec<_> = self.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let words = [
            self.is_disabled.then(|| "#".to_owned()),
            self.types.first().cloned(),
            (!options.is_empty()).then(|| format!("[{}]", options.join(" "))),
            self.uris.first().cloned(),
            self.suites.first().cloned(),
        ];
        let comment = (!self.comment.is_empty()).then(|| format!("#{}", self.comment));
        words
            .into_iter()
            .flatten()
            .chain(self.components.iter().cloned())
            .chain(comment)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// `one` of the combinations, as `pkg.get_repo` shows it.
    pub fn describe(&self, one: &Self, file: &Path) -> Dict {
        let unsigned = (!is_deb822(file)).then_some("");
        dict! {
            "file" => file,
            "comps" => self.components.clone(),
            "disabled" => self.is_disabled,
            "enabled" => !self.is_disabled,
            "dist" => one.suites.first(),
            "suites" => self.suites.clone(),
            "type" => one.types.first(),
            "types" => self.types.clone(),
            "uri" => one.uris.first(),
            "uris" => self.uris.clone(),
            "line" => one.line(),
            "architectures" => self.architectures(),
            "signedby" => self.option("signed-by").or(unsigned),
        }
    }
}

pub fn is_deb822(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "sources")
}
