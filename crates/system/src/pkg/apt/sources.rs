//! apt's sources, in the one-line format and in deb822.

use std::fs;
use std::path::{Path, PathBuf};

use brine_value::{Dict, Result, Value, dict};

use super::Paragraph;

/// It stands for every combination of its types, addresses and suites.
#[derive(Default)]
struct Source {
    types: Vec<String>,
    uris: Vec<String>,
    suites: Vec<String>,
    components: Vec<String>,
    architectures: Vec<String>,
    signed_by: Option<String>,
    is_trusted: bool,
    is_disabled: bool,
    /// As written, for the one-line format.
    line: Option<String>,
}

pub fn list(folder: &Path) -> Result<Dict> {
    let mut files: Vec<PathBuf> = fs::read_dir(folder.join("sources.list.d"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    files.sort_unstable();
    let by_uri = Dict::new();
    for file in [folder.join("sources.list")].into_iter().chain(files).filter(|file| file.is_file()) {
        let parse: fn(&str) -> Vec<Source> = match file.extension().and_then(|extension| extension.to_str()) {
            Some("list") => |text| text.lines().filter_map(Source::from_line).collect(),
            Some("sources") => |text| Paragraph::all(text).iter().map(Source::from_paragraph).collect(),
            _ => continue,
        };
        for source in parse(&String::from_utf8_lossy(&brine_files::read_whole(&file)?)) {
            source.describe(&file, &by_uri);
        }
    }
    Ok(by_uri)
}

impl Source {
    fn from_line(line: &str) -> Option<Self> {
        let line = line.trim();
        let live = line.strip_prefix('#').unwrap_or(line).split('#').next()?.trim();
        let (kind, rest) =
            live.split_once(char::is_whitespace).filter(|(kind, _)| matches!(*kind, "deb" | "deb-src"))?;
        let (options, rest) = rest
            .trim_start()
            .strip_prefix('[')
            .map_or(Some(("", rest.trim_start())), |rest| rest.split_once(']'))?;
        let option = |name: &str| {
            options.split_whitespace().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
        };
        // The label of a disc may hold spaces.
        let rest = rest.trim_start();
        let label_end = rest.strip_prefix("cdrom:").and(rest.find(']')).unwrap_or(0);
        let (uri, rest) = rest.split_at(label_end + rest.get(label_end..)?.find(char::is_whitespace)?);
        let mut words = rest.split_whitespace().map(str::to_owned);
        Some(Self {
            types: vec![kind.into()],
            uris: vec![uri.into()],
            suites: vec![words.next()?],
            components: words.collect(),
            architectures: option("arch")
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(str::to_owned)
                .collect(),
            signed_by: Some(option("signed-by").unwrap_or_default().into()),
            is_disabled: line.starts_with('#'),
            line: Some(line.into()),
            ..Self::default()
        })
    }

    fn from_paragraph(paragraph: &Paragraph<'_>) -> Self {
        let says =
            |field, word: &str| paragraph.get(field).is_some_and(|value| value.eq_ignore_ascii_case(word));
        Self {
            types: paragraph.words("Types"),
            uris: paragraph.words("URIs"),
            suites: paragraph.words("Suites"),
            components: paragraph.words("Components"),
            architectures: paragraph.words("Architectures"),
            signed_by: paragraph.get("Signed-By"),
            is_trusted: says("Trusted", "yes"),
            is_disabled: says("Enabled", "no"),
            line: None,
        }
    }

    fn describe(&self, file: &Path, by_uri: &Dict) {
        for uri in &self.uris {
            let entries = by_uri.get(uri).and_then(|entries| entries.as_list().cloned()).unwrap_or_default();
            for (suite, kind) in
                self.suites.iter().flat_map(|suite| self.types.iter().map(move |kind| (suite, kind)))
            {
                entries.push(dict! {
                    "file" => file,
                    "comps" => self.components.clone(),
                    "disabled" => self.is_disabled,
                    "enabled" => !self.is_disabled,
                    "dist" => suite,
                    "suites" => self.suites.clone(),
                    "type" => kind,
                    "types" => self.types.clone(),
                    "uri" => uri,
                    "uris" => self.uris.clone(),
                    "line" => self.line.clone().unwrap_or_else(|| self.as_line(kind, uri, suite)),
                    "architectures" => self.architectures.clone(),
                    "signedby" => self.signed_by.as_ref(),
                });
            }
            by_uri.insert(uri, Value::from(entries));
        }
    }

    fn as_line(&self, kind: &str, uri: &str, suite: &str) -> String {
        let options = [
            (!self.architectures.is_empty()).then(|| format!("arch={}", self.architectures.join(","))),
            self.signed_by.as_ref().map(|key| format!("signed-by={key}")),
            self.is_trusted.then(|| "trusted=yes".to_owned()),
        ];
        let options = options.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let options = if options.is_empty() { options } else { format!("[{options}] ") };
        let mark = if self.is_disabled { "# " } else { "" };
        format!("{mark}{kind} {options}{uri} {suite} {}", self.components.join(" ")).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_are_listed_by_address() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("sources.list.d")).unwrap();
        let lines = "# debian is good\n# deb [arch=amd64,i386 signed-by=/k] http://a stable main contrib # why\ndeb cdrom:[A B]/ c main\n";
        fs::write(folder.path().join("sources.list"), lines).unwrap();
        let paragraph =
            "Types: deb\n# note\nURIs: http://a\nSuites: one two\nComponents: main\nSigned-By: /k\n";
        fs::write(folder.path().join("sources.list.d/a.sources"), paragraph).unwrap();

        let repos = Value::from(list(folder.path()).unwrap());
        let at = |path| brine_value::path::get(&repos, path, "|").unwrap().to_string();
        assert_eq!(
            [at("http://a|0|architectures"), at("http://a|0|comps"), at("http://a|0|disabled")],
            ["['amd64', 'i386']", "['main', 'contrib']", "True"]
        );
        assert_eq!(at("http://a|2|line"), "deb [signed-by=/k] http://a two main");
        assert_eq!((at("cdrom:[A B]/|0|dist").as_str(), repos.length()), ("c", Some(2)));
    }
}
