//! Global functions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use brine_text::{methods, number};
use brine_value::{Args, Dict, Error, ErrorKind, Object, Result, Value};

use super::{flag, integer, table};
use crate::limits::{Bounded, MAX_RANGE};
use crate::objects::{Namespace, Native, Range};
use crate::text::markup_if;

table!(global, GLOBALS, Value, {
    "range" => Native::value("range", Value::None, |_, args| range(args)),
    "dict" => Value::object(DictClass),
    "namespace" => Native::value("namespace", Value::None, |_, args| Ok(Value::object(Namespace(dict(args)?)))),
    "cycler" => Native::value("cycler", Value::None, |_, args| cycler(args)),
    "joiner" => Native::value("joiner", Value::None, |_, args| joiner(args)),
    "lipsum" => Native::value("lipsum", Value::None, |_, args| lipsum(args)),
});

fn no_keywords(function: &str, args: Args) -> Result<Vec<Value>> {
    Args { positional: Vec::new(), keywords: args.keywords }.bind(function, [], [])?;
    Ok(args.positional)
}

fn range(args: Args) -> Result<Value> {
    let bound = |value: &Value| match value {
        Value::BigInt(_) => Err(Error::limit("the bounds of a range must fit in 64 bits")),
        _ => number::index(value).map(i128::from),
    };
    let range = match no_keywords("safe_range", args)?.iter().map(bound).collect::<Result<Vec<_>>>()?[..] {
        [] => return Err(Error::type_error("range expected at least 1 argument, got 0")),
        [stop] => Range { start: 0, stop, step: 1 },
        [start, stop] => Range { start, stop, step: 1 },
        [_, _, 0] => return Err(Error::value_error("range() arg 3 must not be zero")),
        [start, stop, step] => Range { start, stop, step },
        ref more => {
            return Err(Error::type_error(format!("range expected at most 3 arguments, got {}", more.len())));
        }
    };
    if range.count() > MAX_RANGE {
        let message =
            format!("Range too big. The sandbox blocks ranges larger than MAX_RANGE ({MAX_RANGE}).");
        return Err(Error::new(ErrorKind::Overflow, message));
    }
    Ok(Value::object(range))
}

/// Nothing can hold the new dict yet, so dicts and keywords go in without a search for a cycle.
fn dict(args: Args) -> Result<Dict> {
    let (dict, keywords) = (Dict::new(), args.keywords_dict());
    match &args.positional[..] {
        [Value::Dict(other)] => dict.update(other),
        _ => methods::update(&dict, Args::new(args.positional))?,
    }
    dict.update(&keywords);
    Ok(dict)
}

struct DictClass;

impl Object for DictClass {
    fn type_name(&self) -> &'static str {
        "type"
    }

    fn repr(&self) -> String {
        "<class 'dict'>".into()
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        methods::attribute(&Dict::new().into(), name).filter(|_| name == "fromkeys")
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        dict(args).map(Value::Dict)
    }
}

#[derive(Clone)]
struct Cycler {
    /// A tuple that is not empty.
    items: Value,
    position: Arc<AtomicUsize>,
}

fn cycler(args: Args) -> Result<Value> {
    match no_keywords("Cycler.__init__", args)? {
        items if items.is_empty() => Err(Error::value_error("at least one item has to be provided")),
        items => Ok(Value::object(Cycler { items: Value::tuple(items), position: Arc::default() })),
    }
}

impl Cycler {
    fn position(&self) -> usize {
        self.position.load(Relaxed) % self.items.length().unwrap_or(1)
    }

    fn current(&self) -> Option<Value> {
        crate::operators::subscript(&self.items, &self.position().into())
    }

    fn next(this: &Value, args: Args) -> Result<Value> {
        args.bind("Cycler.next", [], [])?;
        let advance = |cycler: &Self| {
            cycler.current().inspect(|_| cycler.position.store(cycler.position() + 1, Relaxed))
        };
        Ok(this.as_object().and_then(advance).into())
    }

    fn reset(this: &Value, args: Args) -> Result<Value> {
        args.bind("Cycler.reset", [], [])?;
        Ok(this.as_object::<Self>().map(|cycler| cycler.position.store(0, Relaxed)).into())
    }
}

impl Object for Cycler {
    fn type_name(&self) -> &'static str {
        "Cycler"
    }

    fn held(&self) -> Vec<Value> {
        vec![self.items.clone()]
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        match name {
            "items" => Some(self.items.clone()),
            "pos" => Some(self.position().into()),
            "current" => self.current(),
            "next" => Some(Native::value("next", Value::object(self.clone()), Self::next)),
            "reset" => Some(Native::value("reset", Value::object(self.clone()), Self::reset)),
            _ => None,
        }
    }
}

struct Joiner {
    separator: Value,
    used: AtomicBool,
}

fn joiner(args: Args) -> Result<Value> {
    let ([], [separator]) = args.bind("Joiner.__init__", [], ["sep"])?;
    let separator = crate::text::as_string(separator.unwrap_or_else(|| ", ".into()))?;
    Ok(Value::object(Joiner { separator, used: AtomicBool::new(false) }))
}

impl Object for Joiner {
    fn type_name(&self) -> &'static str {
        "Joiner"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        args.bind("Joiner.__call__", [], [])?;
        Ok(if self.used.swap(true, Relaxed) { self.separator.clone() } else { "".into() })
    }
}

fn lipsum(args: Args) -> Result<Value> {
    const WORDS: &str = "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut \
                         labore et dolore magna aliqua enim ad minim veniam quis nostrud";
    let ([], [paragraphs, html, min, max]) =
        args.bind("generate_lorem_ipsum", [], ["n", "html", "min", "max"])?;
    let (html, lengths) = (flag(html, true)?, integer(min, 20)?..integer(max, 100)?);
    if lengths.is_empty() {
        return Err(Error::value_error("lipsum() needs min to be less than max"));
    }
    let (words, mut out) = (Vec::from_iter(WORDS.split(' ')), Bounded::default());
    let [between, start, end] = if html { ["\n", "<p>Lorem", ".</p>"] } else { ["\n\n", "Lorem", "."] };
    for paragraph in 0..integer(paragraphs, 5)? {
        out.push(if paragraph == 0 { "" } else { between })?;
        out.push(start)?;
        for _ in 1..fastrand::i64(lengths.clone()) {
            out.push(if fastrand::u8(..8) == 0 { ", " } else { " " })?;
            out.push(words[fastrand::usize(..words.len())])?;
        }
        out.push(end)?;
    }
    Ok(markup_if(html, out.0))
}
