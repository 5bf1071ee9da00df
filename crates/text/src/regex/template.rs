//! Replacement text with `\1` and `\g<name>` in it.

use brine_value::{Error, ErrorKind, Result, repr};

use super::scanner::{Numbered, Scanner, control, is_group_name};
use super::tree::Tree;
use super::{Match, Text};

/// Pieces of literal text, each followed by a group's text, and then the last literal text.
pub(super) struct Template {
    pieces: Vec<(Vec<u8>, usize)>,
    tail: Vec<u8>,
}

impl Template {
    pub fn parse<T: Text + ?Sized>(template: &T, tree: &Tree) -> Result<Self> {
        let mut source = Scanner::new(template.bytes(), T::IS_BYTES)?;
        let mut parsed = Self { pieces: Vec::new(), tail: Vec::new() };
        while let Some(c) = source.take() {
            let start = source.at - 1;
            let (group, at) = match source.peek() {
                _ if c != '\\' => {
                    parsed.push::<T>(c);
                    continue;
                }
                Some('g') => (named_group(&mut source, tree)?, start + 3),
                Some('0'..='9') => match source.number_escape()? {
                    Numbered::Group(group) => (group, start + 1),
                    Numbered::Code(code) => {
                        parsed.push::<T>(code.into());
                        continue;
                    }
                },
                _ => {
                    let letter = source.take().unwrap_or(c);
                    match control(letter) {
                        Some(control) => parsed.push::<T>(control),
                        None if letter.is_ascii_alphabetic() => {
                            return Err(source.error_at(start, format!("bad escape \\{letter}")));
                        }
                        None => [c, letter].into_iter().for_each(|c| parsed.push::<T>(c)),
                    }
                    continue;
                }
            };
            if group > tree.groups {
                return Err(source.error_at(at, format!("invalid group reference {group}")));
            }
            parsed.pieces.push((std::mem::take(&mut parsed.tail), group));
        }
        Ok(parsed)
    }

    fn push<T: Text + ?Sized>(&mut self, c: char) {
        match u8::try_from(c) {
            Ok(byte) if T::IS_BYTES => self.tail.push(byte),
            _ => self.tail.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }

    pub fn expand<T: Text + ?Sized>(&self, found: &Match<T>, out: &mut Vec<u8>) -> Result<()> {
        for (text, group) in &self.pieces {
            out.extend(text);
            out.extend(found.group(*group).map_or(&[][..], T::bytes));
            crate::check_size(out.len())?;
        }
        out.extend(&self.tail);
        Ok(())
    }
}

fn named_group(source: &mut Scanner, tree: &Tree) -> Result<usize> {
    source.take();
    if !source.eat('<') {
        return Err(source.error_at(source.at, "missing <"));
    }
    let at = source.at;
    let name = source.name('>')?;
    if !is_group_name(&name) {
        return name.trim().parse().map_err(|_| source.bad_name(at, &name));
    }
    let unknown = || Error::new(ErrorKind::Index, format!("unknown group name {}", repr::text(&name)));
    tree.names.iter().find(|(known, _)| *known == name).map(|(_, group)| *group).ok_or_else(unknown)
}
