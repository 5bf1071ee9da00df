//! Python 3.11's pattern syntax, with its error messages.

use std::collections::HashMap;

use brine_value::{Error, Result, repr};

use super::scanner::{Numbered, Scanner, control, is_group_name};
use super::tree::{Anchor, Greed, Group, Member, Node, Tree, Width};
use super::{Flags, MAX_NESTING};

pub(super) fn parse(pattern: &[u8], bytes: bool, flags: Flags) -> Result<Tree> {
    let mut parser = Parser {
        source: Scanner::new(pattern, bytes)?,
        flags,
        depth: 0,
        at_start: true,
        widths: Vec::new(),
        names: HashMap::new(),
        conditions: Vec::new(),
        groups_before_lookbehind: None,
        variable_lookbehind: false,
    };
    let root = parser.choice()?;
    parser.check_whole()?;
    let mut names: Vec<_> = parser.names.into_iter().collect();
    names.sort_by_key(|(_, group)| *group);
    Ok(Tree { root, groups: parser.widths.len(), names, flags: parser.flags })
}

struct Parser {
    source: Scanner,
    flags: Flags,
    depth: usize,
    /// Nothing but comments and global flags has been read.
    at_start: bool,
    /// One for each group so far; `None` while it is open.
    widths: Vec<Option<Width>>,
    names: HashMap<String, usize>,
    /// The groups that conditionals test, which may come later, and where they are named.
    conditions: Vec<(usize, usize)>,
    groups_before_lookbehind: Option<usize>,
    variable_lookbehind: bool,
}

impl Parser {
    fn fail<T>(&self, position: usize, problem: impl std::fmt::Display) -> Result<T> {
        Err(self.source.error_at(position, problem))
    }

    fn check_whole(&self) -> Result<()> {
        let (flags, bytes) = (self.flags, self.source.bytes);
        let refuse = |problem| Err(Error::value_error(problem));
        if !bytes && flags.has(Flags::LOCALE) {
            refuse("cannot use LOCALE flag with a str pattern")
        } else if bytes && flags.has(Flags::UNICODE) {
            refuse("cannot use UNICODE flag with a bytes pattern")
        } else if flags.has(Flags::ASCII) && flags.has(Flags::UNICODE) {
            refuse("ASCII and UNICODE flags are incompatible")
        } else if self.source.peek().is_some() {
            self.fail(self.source.at, "unbalanced parenthesis")
        } else if let Some((group, at)) = self.conditions.iter().find(|(group, _)| *group > self.widths.len())
        {
            self.fail(*at, format!("invalid group reference {group}"))
        } else if self.variable_lookbehind {
            refuse("look-behind requires fixed-width pattern")
        } else {
            Ok(())
        }
    }

    fn choice(&mut self) -> Result<Node> {
        let mut branches = vec![self.sequence()?];
        while self.source.eat('|') {
            self.at_start = false;
            branches.push(self.sequence()?);
        }
        Ok(Node::Choice(branches))
    }

    fn sequence(&mut self) -> Result<Node> {
        let mut nodes = Vec::new();
        while let Some(c) = self.source.take_if(|c| c != '|' && c != ')') {
            let (start, flags) = (self.source.at - 1, self.flags);
            let node = match c {
                ' ' | '\t'..='\r' if flags.has(Flags::VERBOSE) => None,
                '#' if flags.has(Flags::VERBOSE) => self.source.until('\n').and(None),
                '*' | '+' | '?' | '{' => Some(match self.bounds(c)? {
                    Some(bounds) => self.repeat(nodes.pop(), bounds, start)?,
                    None => Node::Literal(c.into(), flags),
                }),
                '(' => self.parenthesis(start)?,
                '[' => Some(self.class(start)?),
                '\\' => Some(self.escape(start)?),
                '.' => Some(Node::Any(flags)),
                '^' => Some(Node::Anchor(Anchor::LineStart, flags)),
                '$' => Some(Node::Anchor(Anchor::LineEnd, flags)),
                _ => Some(Node::Literal(c.into(), flags)),
            };
            self.at_start &= node.is_none();
            nodes.extend(node);
        }
        Ok(Node::Sequence(nodes))
    }

    /// `None` for a brace that starts no count, and so is a literal.
    fn bounds(&mut self, operator: char) -> Result<Option<(u32, Option<u32>)>> {
        match operator {
            '*' => return Ok(Some((0, None))),
            '+' => return Ok(Some((1, None))),
            '?' => return Ok(Some((0, Some(1)))),
            _ => {}
        }
        let start = self.source.at;
        let low = self.source.digits(10, usize::MAX);
        let high = if self.source.eat(',') { self.source.digits(10, usize::MAX) } else { low.clone() };
        if self.source.at == start || !self.source.eat('}') {
            self.source.at = start;
            return Ok(None);
        }
        let count = |digits: String| match digits.parse::<u32>() {
            _ if digits.is_empty() => Ok(None),
            Ok(count) if count < u32::MAX => Ok(Some(count)),
            _ => Err(Error::value_error("the repetition number is too large")),
        };
        match (count(low)?.unwrap_or(0), count(high)?) {
            (min, Some(max)) if max < min => self.fail(start, "min repeat greater than max repeat"),
            bounds => Ok(Some(bounds)),
        }
    }

    fn repeat(&mut self, body: Option<Node>, (min, max): (u32, Option<u32>), start: usize) -> Result<Node> {
        let body = match body {
            None | Some(Node::Anchor(..)) => return self.fail(start, "nothing to repeat"),
            Some(Node::Repeat { .. }) => return self.fail(start, "multiple repeat"),
            Some(body) => Box::new(body),
        };
        let greed = match self.source.take_if(|c| c == '?' || c == '+') {
            Some('?') => Greed::Lazy,
            Some(_) => Greed::Possessive,
            None => Greed::Greedy,
        };
        Ok(Node::Repeat { body, min, max, greed })
    }

    fn escape(&mut self, start: usize) -> Result<Node> {
        let flags = self.flags;
        if self.source.peek().is_some_and(|c| c.is_ascii_digit()) {
            return match self.source.number_escape()? {
                Numbered::Code(code) => Ok(Node::Literal(code.into(), flags)),
                Numbered::Group(group) if group <= self.widths.len() => self.reference(group, start),
                Numbered::Group(group) => self.fail(start + 1, format!("invalid group reference {group}")),
            };
        }
        Ok(match self.source.take_if(|c| "AZbB".contains(c)) {
            Some('A') => Node::Anchor(Anchor::TextStart, flags),
            Some('Z') => Node::Anchor(Anchor::TextEnd, flags),
            Some('b') => Node::Anchor(Anchor::Boundary, flags),
            Some(_) => Node::Anchor(Anchor::NoBoundary, flags),
            None => match self.member_escape(start)? {
                Member::Range(code, _) => Node::Literal(code, flags),
                category => Node::Class { members: vec![category], negated: false, flags },
            },
        })
    }

    /// An escape for one character or category, as it may stand in a class.
    fn member_escape(&mut self, start: usize) -> Result<Member> {
        let octal = self.source.digits(8, 3);
        let code = match if octal.is_empty() { self.source.take() } else { None } {
            None => self.source.octal(&octal)?.into(),
            Some(c @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) => return Ok(Member::Category(c)),
            Some('x') => self.hexadecimal(2, start)?,
            Some('u') if !self.source.bytes => self.hexadecimal(4, start)?,
            Some('U') if !self.source.bytes => self.hexadecimal(8, start)?,
            Some('N') if !self.source.bytes => self.named_character(start)?.into(),
            Some(c) => match control(c) {
                Some(control) => control.into(),
                None if c.is_ascii_alphanumeric() => return self.fail(start, format!("bad escape \\{c}")),
                None => c.into(),
            },
        };
        Ok(Member::Range(code, code))
    }

    fn named_character(&mut self, start: usize) -> Result<char> {
        if !self.source.eat('{') {
            return self.fail(self.source.at, "missing {");
        }
        let at = self.source.at;
        match self.source.until('}') {
            Some(name) if !name.is_empty() => crate::named_character(&name).ok_or_else(|| {
                self.source.error_at(start, format!("undefined character name {}", repr::text(&name)))
            }),
            None if self.source.at > at => self.fail(at, "missing }, unterminated name"),
            _ => self.fail(at, "missing character name"),
        }
    }

    fn hexadecimal(&mut self, length: usize, start: usize) -> Result<u32> {
        let digits = self.source.digits(16, length);
        match u32::from_str_radix(&digits, 16) {
            Ok(code @ ..=0x10_ffff) if digits.len() == length => Ok(code),
            _ if digits.len() == length => {
                self.fail(start, format!("bad escape {}", self.source.since(start)))
            }
            _ => self.fail(start, format!("incomplete escape {}", self.source.since(start))),
        }
    }

    fn class(&mut self, start: usize) -> Result<Node> {
        let negated = self.source.eat('^');
        let mut members = Vec::new();
        while members.is_empty() || !self.source.eat(']') {
            let range_start = self.source.at;
            let low = self.member(start)?;
            if !self.source.eat('-') {
                members.push(low);
            } else if self.source.peek() == Some(']') {
                members.extend([low, Member::Range('-'.into(), '-'.into())]);
            } else {
                match (low, self.member(start)?) {
                    (Member::Range(low, _), Member::Range(high, _)) if low <= high => {
                        members.push(Member::Range(low, high));
                    }
                    _ => {
                        let range = self.source.since(range_start);
                        return self.fail(range_start, format!("bad character range {range}"));
                    }
                }
            }
        }
        Ok(Node::Class { members, negated, flags: self.flags })
    }

    fn member(&mut self, class_start: usize) -> Result<Member> {
        match self.source.take() {
            None => self.fail(class_start, "unterminated character set"),
            Some('\\') => self.member_escape(self.source.at - 1),
            Some(c) => Ok(Member::Range(c.into(), c.into())),
        }
    }

    /// `None` for a comment or for global flags.
    fn parenthesis(&mut self, start: usize) -> Result<Option<Node>> {
        if !self.source.eat('?') {
            return self.capture(start).map(Some);
        }
        if self.source.peek().is_some_and(|c| c == '-' || Flags::from_letter(c).is_some()) {
            return self.inline_flags(start);
        }
        let node = match self.more()? {
            ':' => self.group(Group::Plain, start),
            '>' => self.group(Group::Atomic, start),
            c @ ('=' | '!') => self.group(Group::Ahead { negated: c == '!' }, start),
            '(' => self.conditional(start),
            '#' => match self.source.until(')') {
                Some(_) => return Ok(None),
                None => self.fail(start, "missing ), unterminated comment"),
            },
            c @ ('<' | 'P') => match (c, self.more()?) {
                ('<', c @ ('=' | '!')) => self.lookbehind(c == '!', start),
                ('P', '<') => self.named_capture(start),
                ('P', '=') => self.named_reference(),
                _ => self.unknown_extension(start),
            },
            _ => self.unknown_extension(start),
        };
        node.map(Some)
    }

    /// The next character. If it is a backslash, what it escapes is read too.
    fn more(&mut self) -> Result<char> {
        match self.source.take() {
            Some('\\') => {
                self.source.take();
                Ok('\\')
            }
            Some(c) => Ok(c),
            None => self.fail(self.source.at, "unexpected end of pattern"),
        }
    }

    fn unknown_extension(&self, start: usize) -> Result<Node> {
        self.fail(start + 1, format!("unknown extension {}", self.source.since(start + 1)))
    }

    /// Reads what a parenthesis holds, and its end.
    fn enclosed(&mut self, start: usize, read: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.depth == MAX_NESTING {
            return Err(Error::limit(format!("the pattern nests groups more than {MAX_NESTING} deep")));
        }
        (self.depth, self.at_start) = (self.depth + 1, false);
        let node = brine_value::grow(|| read(self))?;
        self.depth -= 1;
        if self.source.eat(')') { Ok(node) } else { self.fail(start, "missing ), unterminated subpattern") }
    }

    fn group(&mut self, kind: Group, start: usize) -> Result<Node> {
        Ok(Node::Group(kind, Box::new(self.enclosed(start, Self::choice)?)))
    }

    fn capture(&mut self, start: usize) -> Result<Node> {
        let index = self.widths.len();
        self.widths.push(None);
        let node = self.group(Group::Capture, start)?;
        self.widths[index] = Some(node.width());
        Ok(node)
    }

    fn group_name(&mut self, close: char) -> Result<(String, usize)> {
        let at = self.source.at;
        let name = self.source.name(close)?;
        if is_group_name(&name) { Ok((name, at)) } else { Err(self.source.bad_name(at, &name)) }
    }

    fn named_capture(&mut self, start: usize) -> Result<Node> {
        let ((name, at), group) = (self.group_name('>')?, self.widths.len() + 1);
        if let Some(earlier) = self.names.insert(name.clone(), group) {
            let name = repr::text(&name);
            return self.fail(
                at,
                format!("redefinition of group name {name} as group {group}; was group {earlier}"),
            );
        }
        self.capture(start)
    }

    fn group_named(&self, name: &str, at: usize) -> Result<usize> {
        let unknown = || self.source.error_at(at, format!("unknown group name {}", repr::text(name)));
        self.names.get(name).copied().ok_or_else(unknown)
    }

    fn named_reference(&mut self) -> Result<Node> {
        let (name, at) = self.group_name(')')?;
        self.reference(self.group_named(&name, at)?, at)
    }

    fn reference(&self, group: usize, at: usize) -> Result<Node> {
        let Some(Some(width)) = self.widths.get(group - 1) else {
            return self.fail(at, "cannot refer to an open group");
        };
        if self.groups_before_lookbehind.is_some_and(|before| group > before) {
            return self
                .fail(self.source.at, "cannot refer to group defined in the same lookbehind subpattern");
        }
        Ok(Node::Reference { group, width: *width, flags: self.flags })
    }

    fn lookbehind(&mut self, negated: bool, start: usize) -> Result<Node> {
        let outer = self.groups_before_lookbehind;
        self.groups_before_lookbehind.get_or_insert(self.widths.len());
        let body = self.enclosed(start, Self::choice)?;
        self.groups_before_lookbehind = outer;
        let width = body.width();
        self.variable_lookbehind |= width.min != width.max;
        Ok(Node::Group(Group::Behind { negated }, Box::new(body)))
    }

    fn conditional(&mut self, start: usize) -> Result<Node> {
        let at = self.source.at;
        let name = self.source.name(')')?;
        let group = match name.parse() {
            _ if is_group_name(&name) => self.group_named(&name, at)?,
            Ok(0) => return self.fail(at, "bad group number"),
            Ok(group) => group,
            Err(_) => return Err(self.source.bad_name(at, &name)),
        };
        self.conditions.push((group, at));
        self.enclosed(start, |parser| {
            let yes = Box::new(parser.sequence()?);
            let no = Box::new(if parser.source.eat('|') {
                parser.sequence()?
            } else {
                Node::Sequence(Vec::new())
            });
            match parser.source.peek() {
                Some('|') => parser.fail(parser.source.at, "conditional backref with more than two branches"),
                _ => Ok(Node::Conditional { group, yes, no }),
            }
        })
    }

    /// `(?i)` for the whole pattern, or `(?i-s:...)` for a part.
    fn inline_flags(&mut self, start: usize) -> Result<Option<Node>> {
        let kinds = Flags::ASCII | Flags::UNICODE | Flags::LOCALE;
        let (mut on, mut off) = (Flags::NONE, Flags::NONE);
        while let Some(flag) = self.flag_letter() {
            let problem = match self.source.bytes {
                true if flag == Flags::UNICODE => "cannot use 'u' flag with a bytes pattern",
                false if flag == Flags::LOCALE => "cannot use 'L' flag with a str pattern",
                _ if flag.has(kinds) && on.without(flag).has(kinds) => {
                    "flags 'a', 'u' and 'L' are incompatible"
                }
                _ => {
                    on |= flag;
                    continue;
                }
            };
            return self.fail(self.source.at, format!("bad inline flags: {problem}"));
        }
        if self.source.eat(')') {
            if !self.at_start {
                return self.fail(start, "global flags not at the start of the expression");
            }
            self.flags |= on;
            return Ok(None);
        }
        let mut missing = "missing -, : or )";
        if self.source.eat('-') {
            missing = "missing flag";
            while let Some(flag) = self.flag_letter() {
                if flag.has(kinds) {
                    return self
                        .fail(self.source.at, "bad inline flags: cannot turn off flags 'a', 'u' and 'L'");
                }
                (off, missing) = (off | flag, "missing :");
            }
        }
        if missing == "missing flag" || !self.source.eat(':') {
            let is_letter = self.source.peek().is_some_and(char::is_alphabetic);
            return self.fail(self.source.at, if is_letter { "unknown flag" } else { missing });
        }
        if on.has(off) {
            return self.fail(self.source.at - 1, "bad inline flags: flag turned on and off");
        }
        let outer = self.flags;
        self.flags = outer.without(off | kinds.when(on.has(kinds))) | on;
        let node = self.group(Group::Plain, start)?;
        self.flags = outer;
        Ok(Some(node))
    }

    fn flag_letter(&mut self) -> Option<Flags> {
        self.source.take_if(|c| Flags::from_letter(c).is_some()).and_then(Flags::from_letter)
    }
}
