//! What one of pip's package arguments asks for.

use brine_value::{Error, Result};

use super::version::Specifier;
use crate::file::path::base_name;

pub struct Requirement {
    pub text: String,
    /// None for a folder, an archive or an address that does not say what it holds.
    pub name: Option<String>,
    pub specifiers: Vec<Specifier>,
}

/// A package's name as indexes spell it.
pub fn normalize(name: &str) -> String {
    let mut letters: Vec<_> = name.to_lowercase().replace(['_', '.'], "-").chars().collect();
    letters.dedup_by(|a, b| (*a, *b) == ('-', '-'));
    letters.into_iter().collect()
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(text.len()))
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, specifiers) = Self::understand(text.trim()).ok_or_else(|| {
            Error::execution(if text.contains('=') && !text.contains("==") {
                format!(
                    "Invalid version specification in package {text}. '=' is not supported, use '==' instead."
                )
            } else {
                format!("pip raised an exception while parsing '{text}': Invalid requirement: '{text}'")
            })
        })?;
        Ok(Self { text: text.to_owned(), name: name.map(normalize), specifiers })
    }

    fn understand(text: &str) -> Option<(Option<&str>, Vec<Specifier>)> {
        const ARCHIVES: [&str; 7] = [".whl", ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"];
        if text.starts_with('-') {
            return None;
        }
        let text = text.split(';').next()?.trim_end();
        let (name, rest) = split_name(text);
        let rest = rest.trim_start();
        let rest = rest
            .strip_prefix('[')
            .map_or(Some(rest), |extras| Some(extras.split_once(']')?.1.trim_start()))?;
        if rest.starts_with('@') {
            return Some((Some(name), Vec::new()));
        }
        if text.contains('/') || text.starts_with('.') || ARCHIVES.iter().any(|end| text.ends_with(end)) {
            return Some(Self::held_at(text));
        }
        let conditions =
            rest.trim_matches(['(', ')']).split(',').filter(|condition| !condition.trim().is_empty());
        Some((
            Some(Some(name).filter(|name| !name.is_empty())?),
            conditions.map(Specifier::parse).collect::<Option<_>>()?,
        ))
    }

    /// A wheel's file name gives its package and version, and `#egg=` the package.
    fn held_at(place: &str) -> (Option<&str>, Vec<Specifier>) {
        let (path, fragment) = place.split_once('#').unwrap_or((place, ""));
        if let Some(wheel) = base_name(path).strip_suffix(".whl") {
            let mut parts = wheel.split('-');
            let (name, version) = (parts.next(), parts.next().unwrap_or_default());
            return (name, Specifier::parse(&format!("=={version}")).into_iter().collect());
        }
        let egg = fragment.split('&').find_map(|field| field.strip_prefix("egg="));
        (egg.map(|egg| split_name(egg).0), Vec::new())
    }

    pub fn admits(&self, version: &str) -> bool {
        self.specifiers.iter().all(|specifier| specifier.admits(version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_conditions() {
        for (text, name, conditions) in [
            ("Foo_.Bar [a,b] >= 1, <2 ; os_name == 'posix'", Some("foo-bar"), 2),
            ("foo @ https://host/foo.zip", Some("foo"), 0),
            ("git+https://host/a.git@v1#egg=Foo&subdirectory=b", Some("foo"), 0),
            ("/wheels/my_app-1.2-py3-none-any.whl", Some("my-app"), 1),
            ("/src/app", None, 0),
        ] {
            let parsed = Requirement::parse(text).unwrap();
            assert_eq!((parsed.name.as_deref(), parsed.specifiers.len()), (name, conditions), "{text}");
        }
        for bad in ["", "foo=1", "foo bar", "--target=/x", "foo[a"] {
            assert!(Requirement::parse(bad).is_err(), "{bad}");
        }
    }
}
