//! Python's version numbers (PEP 440), and the conditions that are put on them.

/// Versions order as their fields do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    epoch: u64,
    /// Without trailing zeros.
    release: Vec<u64>,
    stage: (Stage, u64),
    post: Option<u64>,
    /// `u64::MAX` if it is not a development release.
    dev: u64,
    local: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Development,
    Alpha,
    Beta,
    Candidate,
    Final,
}

const SEPARATORS: [char; 3] = ['.', '-', '_'];

fn take_number(rest: &mut &str) -> Option<u64> {
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    digits.parse().ok().inspect(|_| *rest = after)
}

/// Takes a part such as `.post1`, if it comes next under one of `labels`.
fn take_part(rest: &mut &str, labels: &[&str]) -> Option<u64> {
    let start = rest.strip_prefix(SEPARATORS).unwrap_or(rest);
    *rest = labels.iter().find_map(|label| start.strip_prefix(label))?;
    let mut after = rest.strip_prefix(SEPARATORS).unwrap_or(rest);
    Some(take_number(&mut after).inspect(|_| *rest = after).unwrap_or(0))
}

fn take_after(rest: &mut &str, mark: char) -> Option<u64> {
    let mut after = rest.strip_prefix(mark)?;
    take_number(&mut after).inspect(|_| *rest = after)
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        Self::with_length(text).map(|(version, _)| version)
    }

    /// Also returns how many numbers the release was written with.
    fn with_length(text: &str) -> Option<(Self, usize)> {
        let text = text.trim().to_ascii_lowercase();
        let (public, local) =
            text.split_once('+').map_or((&*text, None), |(public, local)| (public, Some(local)));
        let public = public.strip_prefix('v').unwrap_or(public);
        let (epoch, mut rest) = public.split_once('!').unwrap_or(("0", public));
        let mut release = vec![take_number(&mut rest)?];
        release.extend(std::iter::from_fn(|| take_after(&mut rest, '.')));
        let length = release.len();
        while release.pop_if(|last| *last == 0).is_some() {}
        let stages: [(Stage, &[&str]); 3] = [
            (Stage::Alpha, &["alpha", "a"]),
            (Stage::Beta, &["beta", "b"]),
            (Stage::Candidate, &["rc", "c", "preview", "pre"]),
        ];
        let pre = stages.iter().find_map(|(stage, labels)| Some((*stage, take_part(&mut rest, labels)?)));
        let post = take_after(&mut rest, '-').or_else(|| take_part(&mut rest, &["post", "rev", "r"]));
        let dev = take_part(&mut rest, &["dev"]);
        let stage = pre
            .unwrap_or((if post.is_none() && dev.is_some() { Stage::Development } else { Stage::Final }, 0));
        let (epoch, dev, local) = (epoch.parse().ok()?, dev.unwrap_or(u64::MAX), local.map(str::to_owned));
        rest.is_empty().then_some((Self { epoch, release, stage, post, dev, local }, length))
    }

    pub fn stage(&self) -> Stage {
        self.stage.0
    }

    fn is_prerelease(&self) -> bool {
        self.stage() != Stage::Final || self.dev != u64::MAX
    }

    fn shares(&self, other: &Self, numbers: usize) -> bool {
        let number = |version: &Self, index: usize| version.release.get(index).copied().unwrap_or(0);
        self.epoch == other.epoch && (0..numbers).all(|index| number(self, index) == number(other, index))
    }
}

/// One condition, such as `>=1.2`.
pub struct Specifier {
    operator: &'static str,
    text: String,
}

impl Specifier {
    pub fn parse(text: &str) -> Option<Self> {
        const OPERATORS: [&str; 8] = ["===", "==", "!=", "~=", "<=", ">=", "<", ">"];
        let (operator, text) = OPERATORS
            .into_iter()
            .find_map(|operator| Some((operator, text.trim().strip_prefix(operator)?.trim())))?;
        let is_valid = operator == "===" || Version::parse(text.trim_end_matches(".*")).is_some();
        is_valid.then(|| Self { operator, text: text.to_owned() })
    }

    pub fn stage(&self) -> Option<Stage> {
        Version::parse(&self.text).map(|version| version.stage())
    }

    pub fn admits(&self, text: &str) -> bool {
        let bound = Version::with_length(self.text.trim_end_matches(".*")).filter(|_| self.operator != "===");
        let (Some(mut version), Some((bound, length))) = (Version::parse(text), bound) else {
            return self.operator.starts_with("==") && text.eq_ignore_ascii_case(&self.text);
        };
        if bound.local.is_none() {
            version.local = None;
        }
        let is_equal =
            if self.text.ends_with(".*") { version.shares(&bound, length) } else { version == bound };
        let same_release = version.epoch == bound.epoch && version.release == bound.release;
        match self.operator {
            "==" => is_equal,
            "!=" => !is_equal,
            "~=" => version >= bound && version.shares(&bound, length.saturating_sub(1)),
            "<=" => version <= bound,
            ">=" => version >= bound,
            // `<2` leaves out the previews of 2, and `>2` its corrections.
            "<" => version < bound && !(same_release && version.is_prerelease() && !bound.is_prerelease()),
            _ => version > bound && !(same_release && version.post.is_some() && bound.post.is_none()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_pythons_order() {
        let order =
            "1.dev0 1.0a1.dev1 1.0a1 1.0-beta.2 1.0rc1 1.0 1.0+x 1.0.post1.dev0 1.0-1 1.0.1 1.10 1!0.1";
        let versions: Vec<_> = order.split(' ').map(|text| Version::parse(text).unwrap()).collect();
        assert!(versions.is_sorted_by(|a, b| a < b));
        assert_eq!(Version::parse("v1.0.0"), Version::parse("1"));
        for bad in ["", "x", "1..2", "1.0é", "99999999999999999999999"] {
            assert_eq!(Version::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn conditions() {
        for (condition, yes, no) in [
            ("== 1.0", "1.0.0+local", "1.0.1"),
            ("==1.0.*", "1.0.9", "1.1"),
            ("!=1.*", "2", "1.5"),
            ("~=1.4.0", "1.4.7", "1.5"),
            ("~=1.4", "1.9", "2.0"),
            ("<2", "1.9", "2.0rc1"),
            (">2", "2.0.1", "2.post1"),
            ("===1.0", "1.0", "1.0.0"),
        ] {
            let specifier = Specifier::parse(condition).unwrap();
            assert!(specifier.admits(yes) && !specifier.admits(no), "{condition}");
        }
    }
}
