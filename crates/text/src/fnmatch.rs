//! Shell wildcards as Python's `fnmatch` reads them: `*`, `?`, `[seq]` and `[!seq]`. A `*` matches
//! `/` and a leading dot too, and a backslash is an ordinary character.

/// Whether `pattern` may match anything but its own text.
pub fn has_wildcards(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Python's `fnmatch.fnmatchcase(name, pattern)`.
pub fn matches(name: &str, pattern: &str) -> bool {
    let (mut name, mut pattern) = (name, pattern);
    // Only the latest star is ever retried, so the cost is at most the product of the lengths.
    let mut retry: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            if rest.is_empty() {
                return true;
            }
            (pattern, retry) = (rest, Some((name, rest)));
            continue;
        }
        let Some((c, name_rest)) = first(name) else {
            return pattern.is_empty();
        };
        if let Some(rest) = step(pattern, c) {
            (name, pattern) = (name_rest, rest);
            continue;
        }
        let Some(((_, later), after_star)) = retry.and_then(|(at, rest)| Some((first(at)?, rest))) else {
            return false;
        };
        (name, pattern, retry) = (later, after_star, Some((later, after_star)));
    }
}

fn first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

/// What is left of `pattern` once its first element has matched `c`.
fn step(pattern: &str, c: char) -> Option<&str> {
    let (wanted, rest) = first(pattern)?;
    if wanted == '['
        && let Some((negated, members, rest)) = class(rest)
    {
        return (contains(members, c) != negated).then_some(rest);
    }
    (wanted == '?' || wanted == c).then_some(rest)
}

/// Reads what follows a `[`. A `]` in first place is a member, and a class that never closes is none.
fn class(text: &str) -> Option<(bool, &str, &str)> {
    let body = text.strip_prefix('!').unwrap_or(text);
    let (end, _) = body.match_indices(']').find(|(at, _)| *at > 0)?;
    Some((body.len() < text.len(), &body[..end], &body[end + 1..]))
}

fn contains(mut members: &str, c: char) -> bool {
    while let Some((low, rest)) = first(members) {
        let (high, rest) = rest.strip_prefix('-').and_then(first).unwrap_or((low, rest));
        if (low..=high).contains(&c) {
            return true;
        }
        members = rest;
    }
    false
}
