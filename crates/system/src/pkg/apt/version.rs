//! The order of Debian versions, as section 5.6.12 of the Debian Policy Manual gives it.

use std::cmp::Ordering;

pub fn compare(left: &str, right: &str) -> Option<Ordering> {
    let (left, right) = (left.trim(), right.trim());
    if left.is_empty() || right.is_empty() {
        return Some(right.is_empty().cmp(&left.is_empty()));
    }
    let ((left_epoch, left), (right_epoch, right)) = (parse(left)?, parse(right)?);
    Some(left.into_iter().zip(right).fold(left_epoch.cmp(&right_epoch), |order, (left, right)| {
        order.then_with(|| compare_part(left, right))
    }))
}

/// The epoch, then the upstream version and the revision.
fn parse(version: &str) -> Option<(u32, [&str; 2])> {
    let (epoch, rest) = version.split_once(':').unwrap_or(("0", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, "0"));
    let is_valid = !upstream.is_empty() && !revision.is_empty() && !version.contains(char::is_whitespace);
    is_valid.then_some((epoch.parse().ok()?, [upstream, revision]))
}

/// Text and numbers take turns.
fn compare_part<'a>(mut left: &'a str, mut right: &'a str) -> Ordering {
    let mut order = Ordering::Equal;
    while order.is_eq() && !(left.is_empty() && right.is_empty()) {
        let [left_text, right_text] = [&mut left, &mut right].map(|rest| weights(take(rest, false)));
        let [left_number, right_number] =
            [&mut left, &mut right].map(|rest| take(rest, true).trim_start_matches('0'));
        order = left_text
            .cmp(right_text)
            .then((left_number.len(), left_number).cmp(&(right_number.len(), right_number)));
    }
    order
}

/// Splits off the leading digits, or all up to the first digit.
fn take<'a>(rest: &mut &'a str, digits: bool) -> &'a str {
    let (taken, left) =
        rest.split_at(rest.find(|c: char| c.is_ascii_digit() != digits).unwrap_or(rest.len()));
    *rest = left;
    taken
}

/// A tilde comes before the end, the end before letters, and letters before all else.
fn weights(text: &str) -> impl Iterator<Item = i32> {
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    text.bytes().map(weight).chain([0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_dpkgs_order() {
        let rising = [
            "", "1.0~~", "1.0~rc1", "1.0", "1.0-1", "1.0-1+b1", "1.0a", "1.0+dfsg", "1.2", "1.10", "abc",
            "1:0.1",
        ];
        for (index, older) in rising.iter().enumerate() {
            for newer in &rising[index + 1..] {
                assert_eq!(
                    (compare(older, newer), compare(newer, older)),
                    (Some(Ordering::Less), Some(Ordering::Greater)),
                    "{older} {newer}"
                );
            }
        }
        assert_eq!([compare("0:1.01-0", "1.1"), compare("a b", "1")], [Some(Ordering::Equal), None]);
    }
}
