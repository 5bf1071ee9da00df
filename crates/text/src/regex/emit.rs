//! Writes a parsed pattern in the syntax of `fancy-regex`.

use super::Flags;
use super::tree::{Anchor, Greed, Group, Member, Node};

/// What is known of the text to search. Knowing it gives a far cheaper pattern with the same matches.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    /// Unicode classes take a millisecond each to compile.
    pub ascii: bool,
    /// Without a last newline, `$` needs no look-ahead.
    pub ends_with_newline: bool,
}

pub(super) fn emit(root: &Node, bytes: bool, subject: Subject) -> String {
    let mut emitter = Emitter { out: String::new(), bytes, subject };
    emitter.node(root);
    emitter.out
}

struct Emitter {
    out: String,
    bytes: bool,
    subject: Subject,
}

impl Emitter {
    fn is_ascii_only(&self, flags: Flags) -> bool {
        self.bytes || flags.has(Flags::ASCII)
    }

    fn wrap(&mut self, open: &str, body: &Node, close: &str) {
        self.out += open;
        brine_value::grow(|| self.node(body));
        self.out += close;
    }

    fn node(&mut self, node: &Node) {
        match node {
            Node::Literal(code, flags) => match char::from_u32(*code) {
                Some(c) if !(flags.has(Flags::IGNORECASE) && c.is_alphabetic()) => self.character(c),
                _ => self.class(&[Member::Range(*code, *code)], false, *flags),
            },
            Node::Any(flags) => self.out += if flags.has(Flags::DOTALL) { "(?s:.)" } else { "." },
            Node::Class { members, negated, flags } => self.class(members, *negated, *flags),
            Node::Anchor(anchor, flags) => self.anchor(*anchor, *flags),
            Node::Reference { group, flags, .. } => {
                let case = if flags.has(Flags::IGNORECASE) { "i" } else { "" };
                self.out += &format!(r"(?{case}:\{group})");
            }
            Node::Sequence(nodes) => nodes.iter().for_each(|node| self.node(node)),
            Node::Choice(nodes) => {
                for (index, node) in nodes.iter().enumerate() {
                    self.wrap(if index == 0 { "" } else { "|" }, node, "");
                }
            }
            Node::Group(kind, body) => self.wrap(opening(*kind), body, ")"),
            Node::Repeat { body, min, max, greed } => self.repeat(body, *min, *max, *greed),
            Node::Conditional { group, yes, no } => {
                // `fancy-regex` reads a conditional with two empty branches as an assertion.
                self.wrap(&format!("(?({group})(?:"), yes, ")|(?:");
                self.wrap("", no, "x{0}))");
            }
        }
    }

    fn repeat(&mut self, body: &Node, min: u32, max: Option<u32>, greed: Greed) {
        // `fancy-regex` refuses to repeat what can only be empty; once is as good as many times.
        if body.width().max == 0 {
            return match (min, max, greed) {
                (1.., _, _) => self.node(body),
                (_, Some(0), _) => self.wrap("(?:|(?!)", body, ")"),
                (_, _, Greed::Lazy) => self.wrap("(?:|", body, ")"),
                (_, _, Greed::Greedy) => self.wrap("(?:", body, "|)"),
                (_, _, Greed::Possessive) => self.wrap("(?>", body, "|)"),
            };
        }
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        let suffix = match greed {
            Greed::Greedy => "",
            Greed::Lazy => "?",
            Greed::Possessive => "+",
        };
        self.wrap("", body, &format!("{{{min},{max}}}{suffix}"));
    }

    fn character(&mut self, c: char) {
        match u32::from(c) {
            _ if c.is_ascii_alphanumeric() => self.out.push(c),
            code @ ..=0xff => self.out += &format!(r"\x{code:02x}"),
            code => self.out += &format!(r"\U{code:08x}"),
        }
    }

    fn range(&mut self, low: u32, high: u32) {
        // No text holds a surrogate, so a range's ends move off them.
        let (low, high) =
            (char::from_u32(low).unwrap_or('\u{e000}'), char::from_u32(high).unwrap_or('\u{d7ff}'));
        if low <= high {
            self.character(low);
            self.out.push('-');
            self.character(high);
        }
    }

    fn class(&mut self, members: &[Member], negated: bool, flags: Flags) {
        let ignore_case = flags.has(Flags::IGNORECASE);
        let fold_ascii = ignore_case && self.is_ascii_only(flags);
        let fold_unicode = ignore_case && !fold_ascii;
        self.out += if fold_unicode { "(?i:" } else { "" };
        self.out += if negated { "[^" } else { "[" };
        let start = self.out.len();
        for member in members {
            match *member {
                Member::Category(letter) => self.category(letter, flags),
                Member::Range(low, high) => {
                    self.range(low, high);
                    for first in [b'a', b'A'].map(u32::from).into_iter().filter(|_| fold_ascii) {
                        let (low, high) = (low.max(first), high.min(first + 25));
                        if low <= high {
                            self.range(low ^ 0x20, high ^ 0x20);
                        }
                    }
                }
            }
        }
        self.out += if self.out.len() == start { "a&&b" } else { "" };
        self.out += if fold_unicode { "])" } else { "]" };
    }

    fn category(&mut self, letter: char, flags: Flags) {
        let members = self.members_of(letter.to_ascii_lowercase(), flags);
        match letter.is_ascii_uppercase() {
            true => self.out += &format!("[^{members}]"),
            false => self.out += members,
        }
    }

    fn members_of(&self, category: char, flags: Flags) -> &'static str {
        let ascii = self.is_ascii_only(flags) || self.subject.ascii;
        match category {
            'd' if ascii => "0-9",
            'd' => r"\p{Nd}",
            'w' if ascii => "0-9A-Za-z_",
            'w' => r"\p{L}\p{N}_",
            _ if self.is_ascii_only(flags) => r"\t-\r\x20",
            _ if ascii => r"\t-\r\x1c-\x20",
            _ => r"\s\x1c-\x1f",
        }
    }

    fn anchor(&mut self, anchor: Anchor, flags: Flags) {
        let (multiline, word) = (flags.has(Flags::MULTILINE), self.members_of('w', flags));
        let native_boundary = self.bytes || self.subject.ascii;
        match anchor {
            Anchor::LineStart if multiline => self.out += "(?m:^)",
            Anchor::LineEnd if multiline => self.out += "(?m:$)",
            Anchor::LineEnd if self.subject.ends_with_newline => self.out += r"(?=\n?\z)",
            Anchor::LineStart | Anchor::TextStart => self.out += r"\A",
            Anchor::LineEnd | Anchor::TextEnd => self.out += r"\z",
            Anchor::Boundary if native_boundary => self.out += r"(?:\b)",
            Anchor::NoBoundary if native_boundary => self.out += r"(?:\B(?!\A\z))",
            Anchor::Boundary => {
                self.out += &format!("(?:(?<=[{word}])(?![{word}])|(?<![{word}])(?=[{word}]))")
            }
            Anchor::NoBoundary => {
                self.out += &format!("(?:(?<=[{word}])(?=[{word}])|(?<![{word}])(?![{word}]))")
            }
        }
    }
}

fn opening(group: Group) -> &'static str {
    match group {
        Group::Capture => "(",
        Group::Plain => "(?:",
        Group::Atomic => "(?>",
        Group::Ahead { negated: false } => "(?=",
        Group::Ahead { negated: true } => "(?!",
        Group::Behind { negated: false } => "(?<=",
        Group::Behind { negated: true } => "(?<!",
    }
}
