//! Jinja's own filters, tests and globals.

mod aggregate;
mod globals;
mod numbers;
mod predicates;
mod sequences;
mod strings;
mod urlize;
mod web;

use brine_value::{Result, Value};
pub use globals::global;
pub use predicates::test;

use crate::operators::is_true;
use crate::{Filter, NameKind};

/// Defines a function from names to items, and the list of those names.
macro_rules! table {
    ($find:ident, $names:ident, $item:ty, { $($($name:literal)|+ => $value:expr,)+ }) => {
        pub const $names: &[&str] = &[$($($name),+),+];

        pub fn $find(name: &str) -> Option<$item> {
            Some(match name {
                $($($name)|+ => $value,)+
                _ => return None,
            })
        }
    };
}
use table;

table!(filter, FILTERS, Filter, {
    "abs" => numbers::abs,
    "attr" => sequences::attr,
    "batch" => sequences::batch,
    "capitalize" => |_, value, args| strings::by_method("capitalize", value, args),
    "center" => strings::center,
    "default" | "d" => sequences::default,
    "dictsort" => aggregate::dictsort,
    "escape" | "e" => web::escape,
    "filesizeformat" => numbers::filesizeformat,
    "first" => sequences::first,
    "float" => numbers::float,
    "forceescape" => web::forceescape,
    "format" => strings::format,
    "groupby" => aggregate::groupby,
    "indent" => strings::indent,
    "int" => numbers::int,
    "items" => sequences::items,
    "join" => aggregate::join,
    "last" => sequences::last,
    "length" | "count" => sequences::length,
    "list" => sequences::list,
    "lower" => |_, value, args| strings::by_method("lower", value, args),
    "map" => aggregate::map,
    "max" => aggregate::max,
    "min" => aggregate::min,
    "pprint" => strings::pprint,
    "random" => sequences::random,
    "reject" => |context, value, args| aggregate::select(context, &value, args, false),
    "rejectattr" => |context, value, args| aggregate::select_by_attribute(context, &value, args, false),
    "replace" => strings::replace,
    "reverse" => sequences::reverse,
    "round" => numbers::round,
    "safe" => web::safe,
    "select" => |context, value, args| aggregate::select(context, &value, args, true),
    "selectattr" => |context, value, args| aggregate::select_by_attribute(context, &value, args, true),
    "slice" => sequences::slice,
    "sort" => aggregate::sort,
    "string" => strings::string,
    "striptags" => web::striptags,
    "sum" => aggregate::sum,
    "title" => strings::title,
    "tojson" => web::tojson,
    "trim" => strings::trim,
    "truncate" => strings::truncate,
    "unique" => aggregate::unique,
    "upper" => |_, value, args| strings::by_method("upper", value, args),
    "urlencode" => web::urlencode,
    "urlize" => urlize::urlize,
    "wordcount" => strings::wordcount,
    "wordwrap" => strings::wordwrap,
    "xmlattr" => web::xmlattr,
});

pub fn names<'a>(kind: NameKind) -> impl Iterator<Item = &'a str> {
    let names = match kind {
        NameKind::Filter => FILTERS,
        NameKind::Test => predicates::TESTS,
        NameKind::Global => globals::GLOBALS,
    };
    names.iter().copied()
}

/// An optional argument's truth.
fn flag(argument: Option<Value>, default: bool) -> Result<bool> {
    argument.as_ref().map_or(Ok(default), is_true)
}

/// An optional argument, for which `None` is the same as leaving it out.
fn given(argument: Option<Value>) -> Option<Value> {
    argument.filter(|value| !value.is_none())
}

fn integer(argument: Option<Value>, default: i64) -> Result<i64> {
    argument.as_ref().map_or(Ok(default), brine_text::number::index)
}
