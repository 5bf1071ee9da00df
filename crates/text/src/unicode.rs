//! Python's view of characters, where Rust's differs.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// The characters of a Unicode property, looked up when first needed.
struct Property(Vec<ClassUnicodeRange>);

impl Property {
    fn named(name: &str) -> Self {
        match regex_syntax::parse(&format!(r"\p{{{name}}}")).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => Self(class.ranges().to_vec()),
            _ => Self(Vec::new()),
        }
    }

    /// How far into its run of neighbours `c` is, if it has the property.
    fn offset(&self, c: char) -> Option<u32> {
        let range = self.0.get(self.0.partition_point(|range| range.end() < c))?;
        u32::from(c).checked_sub(range.start().into())
    }
}

macro_rules! offset_in {
    ($name:literal, $c:expr) => {{
        static PROPERTY: LazyLock<Property> = LazyLock::new(|| Property::named($name));
        PROPERTY.offset($c)
    }};
}

/// Python's `str.isspace` for one character.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

pub fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphabetic() } else { offset_in!("L", c).is_some() }
}

/// The value of a decimal digit of any script.
pub fn decimal(c: char) -> Option<u32> {
    if c.is_ascii() { c.to_digit(10) } else { offset_in!("Nd", c).map(|offset| offset % 10) }
}

/// A decimal digit, or a raised, lowered or circled one.
pub fn is_digit(c: char) -> bool {
    decimal(c).is_some()
        || matches!(c, '²' | '³' | '¹' | '⁰' | '⁴'..='⁹' | '₀'..='₉' | '፩'..='፱' | '⓪' | '⓿')
        || matches!(c, '①'..='⑨' | '⑴'..='⑼' | '⒈'..='⒐' | '⓵'..='⓽' | '❶'..='❾' | '➀'..='➈' | '➊'..='➒')
}

pub fn is_numeric(c: char) -> bool {
    c.is_numeric() || "零一二三四五六七八九十百千万萬亿億兆".contains(c)
}

pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c| c == '_' || offset_in!("XID_Start", c).is_some())
        && text.chars().all(|c| offset_in!("XID_Continue", c).is_some())
}

pub fn is_titlecase(c: char) -> bool {
    !c.is_ascii() && offset_in!("Lt", c).is_some()
}

pub fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase() || is_titlecase(c)
}

/// Appends `c` as the first letter of a word has it.
pub fn push_titlecase(out: &mut String, c: char) {
    match c {
        'Ǆ'..='ǆ' => out.push('ǅ'),
        'Ǉ'..='ǉ' => out.push('ǈ'),
        'Ǌ'..='ǌ' => out.push('ǋ'),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        // Georgian has capitals, but does not start words with them.
        'ა'..='ჿ' => out.push(c),
        _ => {
            let mut upper = c.to_uppercase();
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase));
        }
    }
}

/// What `\w` matches.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// What `\N{name}` stands for.
pub fn named_character(name: &str) -> Option<char> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b' ' | b'-'));
    let is_name = is_plain && name.starts_with(char::is_alphabetic) && name.ends_with(char::is_alphanumeric);
    is_name.then(|| unicode_names2::character(name)).flatten()
}
