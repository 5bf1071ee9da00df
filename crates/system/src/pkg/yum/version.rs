//! The order of rpm's versions: `[epoch:]version[-release]`.

use std::cmp::Ordering;

/// In the order that they sort in.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Tilde,
    End,
    Caret,
    Word(&'a [u8]),
    /// The count of digits and the digits, less leading zeros.
    Number(usize, &'a [u8]),
}

fn pieces(text: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_run = |one: &u8, next: &u8| {
        one.is_ascii_digit() && next.is_ascii_digit()
            || one.is_ascii_alphabetic() && next.is_ascii_alphabetic()
    };
    let pieces = text.as_bytes().chunk_by(is_run).filter_map(|run| match run.first()? {
        b'~' => Some(Piece::Tilde),
        b'^' => Some(Piece::Caret),
        b'0'..=b'9' => {
            let digits = run.get(run.iter().take_while(|digit| **digit == b'0').count()..)?;
            Some(Piece::Number(digits.len(), digits))
        }
        other => other.is_ascii_alphabetic().then_some(Piece::Word(run)),
    });
    pieces.chain([Piece::End])
}

fn parts(text: &str) -> (&str, &str, Option<&str>) {
    let (epoch, rest) = text.split_once(':').unwrap_or(("0", text));
    rest.rsplit_once('-').map_or((epoch, rest, None), |(version, release)| (epoch, version, Some(release)))
}

/// Releases count only where both have one.
pub fn compare(left: &str, right: &str) -> Ordering {
    let (left, right) = (parts(left), parts(right));
    let order = |left, right| pieces(left).cmp(pieces(right));
    let releases = left.2.zip(right.2).map_or(Ordering::Equal, |(left, right)| order(left, right));
    order(left.0, right.0).then(order(left.1, right.1)).then(releases)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_sort_as_rpm_sorts_them() {
        let rising = ["1.0~rc1", "1.0", "1.0^git1", "1.0a", "1.0.1-9", "1.0.1-10.el9", "1.010", "1:0.1"];
        for pair in rising.windows(2) {
            assert!(super::compare(pair[0], pair[1]).is_lt(), "{pair:?}");
        }
        assert!(super::compare("0:1.01", "1_1-3").is_eq());
    }
}
