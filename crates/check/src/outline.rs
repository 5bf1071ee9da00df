//! The states that an SLS seems to declare, from its lines alone. This sees into branches that no render
//! takes. It goes by indentation, so what it finds is never more than a warning.

pub(crate) struct Declared {
    pub line: u32,
    /// Such as `file.managed`, or `local.state.apply` in a reactor's file.
    pub name: String,
    pub arguments: Vec<(u32, String)>,
}

#[derive(Default)]
pub(crate) struct Outline {
    /// As they are written, so perhaps with `{{ }}`.
    pub ids: Vec<String>,
    pub declared: Vec<Declared>,
    pub has_includes: bool,
}

/// Jinja, YAML and Python all end a line at a lone carriage return too.
pub(crate) fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The text with Jinja's tags and comments gone, and the bodies of those that capture data. Lines keep their numbers.
fn without_tags(text: &str) -> String {
    let (mut kept, mut rest, mut depth) = (String::new(), text, 0usize);
    let newlines = |text: &str| "\n".repeat(text.matches('\n').count());
    while let Some(start) =
        rest.match_indices('{').map(|(at, _)| at).find(|at| rest[at + 1..].starts_with(['%', '#']))
    {
        let (before, tag) = rest.split_at(start);
        let end =
            tag[2..].find(if tag.starts_with("{%") { "%}" } else { "#}" }).map_or(tag.len(), |at| at + 4);
        kept += &if depth == 0 { before.into() } else { newlines(before) };
        kept += &newlines(&tag[..end]);
        match tag[..end]
            .strip_prefix("{%")
            .and_then(|tag| tag.trim_start_matches(['-', '+']).split_whitespace().next())
        {
            Some("load_yaml" | "load_json" | "load_text") => depth += 1,
            Some("set") if !tag[..end].contains('=') => depth += 1,
            Some(word) if word.starts_with("endload") || word.starts_with("endset") => {
                depth = depth.saturating_sub(1)
            }
            _ => {}
        }
        rest = &tag[end..];
    }
    kept + rest
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Outline {
    pub(crate) fn of(text: &str) -> Self {
        let mut outline = Self::default();
        // Whether an ID is open, how far its declarations are indented, and the same for one of those.
        let (mut is_in_id, mut level, mut is_in_state, mut inner) = (false, None, false, None);
        for (number, line) in (1..).zip(without_tags(text).lines()) {
            let content = line.split(" #").next().unwrap_or_default().trim();
            let indent = line.len() - line.trim_start().len();
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            if indent == 0 {
                let id = content.strip_suffix(':').map(|id| id.trim_matches(['"', '\'']));
                outline.has_includes |= matches!(id, Some("include" | "extend"));
                let id = id.filter(|id| !matches!(*id, "include" | "exclude" | "extend"));
                outline.ids.extend(id.map(str::to_owned));
                (is_in_id, level, is_in_state) = (id.is_some(), None, false);
            } else if let Some(item) = content.strip_prefix("- ") {
                let name = item.split_once(':').map(|(name, _)| name).filter(|name| is_word(name));
                if is_in_state
                    && *inner.get_or_insert(indent) == indent
                    && let Some(last) = outline.declared.last_mut()
                {
                    last.arguments.extend(name.map(|name| (number, name.to_owned())));
                }
            } else if is_in_id && *level.get_or_insert(indent) >= indent {
                let name = content.split(':').next().unwrap_or_default();
                (is_in_state, inner) =
                    (level == Some(indent) && name.contains('.') && name.split('.').all(is_word), None);
                outline.declared.extend(is_in_state.then(|| Declared {
                    line: number,
                    name: name.into(),
                    arguments: Vec::new(),
                }));
            }
        }
        outline
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_are_found_in_every_branch_and_data_is_not() {
        let text = "{% load_yaml as map %}\na:\n  b.c:\n    - d: 1\n{% endload %}\n{# x:\n  y.z: #}\nweb:\n{% if a %}\n  pkg.installed\n\
            {% else %}\n  file.managed:\n    - context:\n        a.b: 1\n    - require:\n      - pkg: x\n  file.{{ f }}:\n    - other: 1\n{% endif %}";
        let outline = Outline::of(text);
        let found: Vec<_> =
            outline.declared.iter().map(|one| (one.line, &*one.name, one.arguments.clone())).collect();
        assert_eq!(
            found,
            [
                (10, "pkg.installed", vec![]),
                (12, "file.managed", vec![(13, "context".into()), (15, "require".into())])
            ]
        );
        assert_eq!(outline.ids, ["web"]);
    }
}
