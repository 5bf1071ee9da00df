//! Judgements about paths and contents that need no disk.

/// Python's `os.path.normpath`.
pub fn normalize(path: &str) -> String {
    let root = match path.bytes().take_while(|byte| *byte == b'/').count() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if !root.is_empty() || parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { [root, &parts.join("/")].concat() }
}

/// Whether the start of a file has a NUL, or is over 30% not text.
pub fn is_binary(sample: &[u8]) -> bool {
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none());
    let is_text =
        |byte: &&u8| matches!(byte, b' '..=b'~' | 8..=10 | 12 | 13) || (is_utf8 && !byte.is_ascii());
    sample.contains(&0) || sample.iter().filter(|byte| !is_text(byte)).count() * 10 > sample.len() * 3
}
