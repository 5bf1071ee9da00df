//! Taking an error that is worded for people apart into one line and a place.

use crate::report::Spot;

const LONGEST: usize = 400;

/// `FILE, line N`, and what follows it.
fn place(text: &str) -> Option<(Spot, &str)> {
    let (file, rest) = text.split_once(", line ")?;
    let (number, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    (file.starts_with('/') || file.starts_with("salt://"))
        .then_some((Spot::new(file, number.parse().ok()?), rest))
}

/// For an error of a render or a compile. Excerpts are left out, since pillar's hold secrets.
pub(crate) fn of_render(error: &str) -> (String, Option<Spot>) {
    let (mut words, mut spot, mut is_excerpt) = (Vec::new(), None, false);
    for line in error.lines() {
        is_excerpt ^= line == "---";
        let after_in =
            line.strip_prefix("in ").filter(|rest| rest.starts_with('/') || rest.starts_with("salt://"));
        match after_in.or(Some(line)).and_then(place) {
            _ if is_excerpt || line == "---" => {}
            Some((found, _)) => spot = spot.or(Some(found)),
            None if let Some(file) = after_in => spot = spot.or(Some(Spot::new(file, 0))),
            None if line.starts_with("Did you mean") => words.push(line),
            None if spot.is_some()
                || line.starts_with("Included from")
                || line.starts_with("  included from") => {}
            None if line.trim_start().starts_with("in \"") => {}
            None => words.push(line.trim()),
        }
    }
    // The place says which state it is, and a loop may have made many there.
    let words = words
        .iter()
        .map(|line| line.find(")] in state [").map_or(without_line(line), |at| &line[..at + 2]))
        .filter(|line| !line.is_empty());
    let mut text = String::new();
    for line in words {
        let joint = if text.is_empty() {
            ""
        } else if text.ends_with(['.', ':', '?', ',']) {
            " "
        } else {
            "; "
        };
        text += &format!("{joint}{line}");
    }
    // Which SLS led here is left out, so that a fault in a shared file is told of once.
    let cause = [" failed: ", " failed, render error: "].iter().find_map(|mark| text.split_once(mark));
    let text =
        cause.filter(|(before, _)| before.starts_with("Rendering ")).map_or(&*text, |(_, cause)| cause);
    let text = text.strip_prefix("Unable to render top file: ").unwrap_or(text);
    (text[..text.floor_char_boundary(LONGEST)].into(), spot)
}

fn without_line(text: &str) -> &str {
    text.rsplit_once("; line ")
        .filter(|(_, number)| number.parse::<u32>().is_ok())
        .map_or(text, |(text, _)| text)
}

pub(crate) fn is_of_a_missing_file(text: &str) -> bool {
    let marks =
        ["is not available on the salt master", "There is no file", "There is no salt://", "No matching s"];
    marks.iter().any(|mark| text.contains(mark))
}

/// For an error of a configuration file, which starts with its place.
pub(crate) fn of_config(error: &str) -> (String, Option<Spot>) {
    let error = error.strip_prefix("Error parsing configuration file: ").unwrap_or(error);
    match place(error) {
        Some((spot, rest)) => (rest.trim_start_matches([',', ':', ' ']).into(), Some(spot)),
        None => (error.into(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_loses_its_excerpt_and_keeps_its_hint() {
        let error = "Rendering SLS 'base:a' failed: Jinja variable 'x' is undefined; line 2\nin salt://a.sls, line 2\n\
            Did you mean 'y'?\n---\npassword: 1\nin /etc, line 9\n---\nIncluded from SLS 'base:b'";
        let expected =
            ("Jinja variable 'x' is undefined; Did you mean 'y'?".into(), Some(Spot::new("salt://a.sls", 2)));
        assert_eq!(of_render(error), expected);
    }
}
