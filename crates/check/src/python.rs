//! What a Python extension offers and needs, as far as its text shows. It is never run.

use std::collections::BTreeSet;

pub(crate) struct Module {
    /// What it is called in reports.
    pub file: String,
    pub stem: String,
    /// The names that it may load under.
    pub names: BTreeSet<String>,
    pub functions: BTreeSet<String>,
    /// The modules of Salt's that it imports, unless inside `try`, with their lines.
    pub imports: Vec<(u32, String)>,
    /// Each `__salt__['name']`, with its line.
    pub calls: Vec<(u32, String)>,
}

/// The module's name, for `NAME.py` or `NAME/__init__.py`.
pub(crate) fn stem_of(path: &str) -> Option<&str> {
    let stem = path.strip_suffix("/__init__.py").or_else(|| path.strip_suffix(".py"))?;
    (!stem.starts_with(['_', '.']) && !stem.contains(['/', '.'])).then_some(stem)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn quoted(line: &str) -> impl Iterator<Item = String> {
    line.split(['"', '\'']).skip(1).step_by(2).filter(|word| is_name(word)).map(str::to_owned)
}

impl Module {
    pub(crate) fn read(file: String, stem: &str, bytes: &[u8]) -> Self {
        let text = brine_text::codec::source_text(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
        let text = crate::outline::with_newlines(&text);
        let (names, functions, imports, calls) = Default::default();
        let mut module = Self { file, stem: stem.into(), names, functions, imports, calls };
        // The last line that began in the first column, and whether a long string is open.
        let (mut heading, mut is_quoted) = ("", false);
        for (number, line) in (1..).zip(text.lines()) {
            let was_quoted = is_quoted;
            is_quoted ^= (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
            if was_quoted || line.trim_start().starts_with('#') {
                continue;
            }
            if line.starts_with(|c: char| c.is_alphabetic() || c == '_') {
                heading = line;
            }
            module.take(number, line, heading);
        }
        if !text.contains("__virtualname__") {
            module.names.insert(stem.into());
        }
        module
    }

    fn take(&mut self, number: u32, line: &str, heading: &str) {
        let is_returning = heading.starts_with("def __virtual__") && line.trim_start().starts_with("return ");
        if heading.starts_with("__virtual") || is_returning && !line.contains("False") {
            self.names.extend(quoted(line));
        }
        if heading.starts_with("__func_alias__") {
            self.functions.extend(quoted(line));
        }
        // What is defined under `if` or `try` is the module's too.
        let is_own = line == heading || !heading.starts_with("def ") && !heading.starts_with("class ");
        let defined = line.trim_start().strip_prefix("def ").and_then(|rest| rest.split('(').next());
        let defined = defined.or_else(|| Some(line.split_once(" = ")?.0)).map(str::trim_end);
        self.functions
            .extend(defined.filter(|name| is_own && is_name(name) && !name.starts_with('_')).map(Into::into));
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            _ if line != heading => {}
            ["import", name, ..] | ["from", name, "import", ..] if name.split('.').next() == Some("salt") => {
                self.imports.push((number, name.trim_end_matches(',').into()));
            }
            _ => {}
        }
        for rest in line.split("__salt__[").skip(1) {
            let name = rest.strip_prefix(['"', '\'']).and_then(|rest| rest.split_once(['"', '\'']));
            let name = name.filter(|(name, after)| after.starts_with(']') && name.split('.').all(is_name));
            self.calls.extend(name.map(|(name, _)| (number, name.into())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_functions_imports_and_calls_are_read_from_the_text() {
        let text = "\"\"\"\ndef shown(): pass\n\"\"\"\nimport salt.crypt\ntry:\n    import salt.auth\nexcept ImportError:\n    pass\n\
            __virtualname__ = 'web'\n__func_alias__ = {\n    'list_': 'list',\n}\n\
            def list_():\n    def inner():\n        x = 1\n    return __salt__[\"cmd.run\"]('x')\ndef _own(): pass\nother = list_\n";
        let module = Module::read(String::new(), "file", text.as_bytes());
        assert_eq!(Vec::from_iter(&module.names), ["web"]);
        assert_eq!(Vec::from_iter(&module.functions), ["list", "list_", "other"]);
        assert_eq!(
            (module.imports, module.calls),
            (vec![(4, "salt.crypt".into())], vec![(16, "cmd.run".into())])
        );
    }
}
