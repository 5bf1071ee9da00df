//! The methods that change the case of text or ask what it is made of.

use brine_value::{Result, Value, repr};

use super::Call;
use super::text::{Method, Text};
use crate::flavor::Flavor;
use crate::unicode::{self, is_cased, is_letter, is_titlecase};

pub(super) fn method(name: &str) -> Option<Method> {
    Some(match name {
        "lower" => |this, call| recase(this, call, |_, _| Case::Lower),
        "upper" => |this, call| recase(this, call, |_, _| Case::Upper),
        "swapcase" => {
            |this, call| recase(this, call, |c, _| if c.is_lowercase() { Case::Upper } else { Case::Lower })
        }
        "title" => |this, call| {
            recase(this, call, |_, cased| if cased == Some(true) { Case::Lower } else { Case::Title })
        },
        "capitalize" => |this, call| {
            recase(this, call, |_, cased| if cased.is_some() { Case::Lower } else { Case::Title })
        },
        "isalpha" => |this, call| consists_of(this, call, is_letter),
        "isalnum" => |this, call| consists_of(this, call, |c| is_letter(c) || c.is_numeric()),
        "isdigit" => |this, call| consists_of(this, call, unicode::is_digit),
        "isspace" => |this, call| consists_of(this, call, |c| this.flavor.is_space(c)),
        "isascii" => |this, call| call.giving(|| this.text.is_ascii()),
        "islower" => |this, call| call.giving(|| has_only_case(this, char::is_lowercase)),
        "isupper" => |this, call| call.giving(|| has_only_case(this, char::is_uppercase)),
        "istitle" => |this, call| call.giving(|| is_title(this)),
        _ => return None,
    })
}

/// Those that `bytes` lacks.
pub(super) fn str_method(name: &str) -> Option<Method> {
    Some(match name {
        "casefold" => |this, call| recase(this, call, |_, _| Case::Fold),
        "isdecimal" => |this, call| consists_of(this, call, |c| unicode::decimal(c).is_some()),
        "isnumeric" => |this, call| consists_of(this, call, unicode::is_numeric),
        "isidentifier" => |this, call| call.giving(|| unicode::is_identifier(&this.text)),
        "isprintable" => |this, call| call.giving(|| this.text.chars().all(repr::is_printable)),
        _ => return None,
    })
}

enum Case {
    Lower,
    Upper,
    Title,
    Fold,
}

/// `choose` sees a character, and whether the one before it, if any, has a case.
fn recase(this: &Text, call: Call, choose: impl Fn(char, Option<bool>) -> Case) -> Result<Value> {
    let (mut out, mut after_cased) = (String::with_capacity(this.text.len()), None);
    for (at, c) in this.text.char_indices() {
        let known = this.flavor.knows(c);
        let ends_word = || after_cased == Some(true) && !this.text[at + c.len_utf8()..].starts_with(is_cased);
        match choose(c, after_cased) {
            _ if !known => out.push(c),
            Case::Lower if c == 'Σ' && ends_word() => out.push('ς'),
            Case::Lower => out.extend(c.to_lowercase()),
            Case::Upper => out.extend(c.to_uppercase()),
            Case::Title => unicode::push_titlecase(&mut out, c),
            Case::Fold if c == 'ı' => out.push(c),
            Case::Fold => {
                out.extend(c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase))
            }
        }
        after_cased = Some(known && is_cased(c));
    }
    call.giving(|| this.flavor.value(out))
}

fn consists_of(this: &Text, call: Call, wanted: impl Fn(char) -> bool) -> Result<Value> {
    call.giving(|| !this.text.is_empty() && this.text.chars().all(|c| this.flavor.knows(c) && wanted(c)))
}

fn has_case(flavor: Flavor, c: char) -> bool {
    flavor.knows(c) && is_cased(c)
}

fn has_only_case(this: &Text, wanted: fn(char) -> bool) -> bool {
    let mut cased = this.text.chars().filter(|c| has_case(this.flavor, *c)).peekable();
    cased.peek().is_some() && cased.all(wanted)
}

fn is_title(this: &Text) -> bool {
    let mut words = this.text.split(|c| !has_case(this.flavor, c)).filter(|word| !word.is_empty()).peekable();
    let is_capitalized = |word: &str| {
        let rest = word.strip_prefix(|c: char| c.is_uppercase() || is_titlecase(c));
        rest.is_some_and(|rest| rest.chars().all(char::is_lowercase))
    };
    words.peek().is_some() && words.all(is_capitalized)
}
