//! Text and single values.

use brine_jinja::Context;
use brine_text::{codec, methods, number, shell};
use brine_value::{Args, BigInt, Dict, Error, ErrorKind, Result, Str, Value};

use crate::argument::{Bytes, Items, Text};

filters! {
    "quote" => quote(),
    "skip" => skip(),
    "to_bool" => to_bool(),
    "to_num" | "str_to_num" => to_number(),
    "to_bytes" => to_bytes(; encoding = (), errors = "strict"),
    "is_hex" => is_hex(),
    "contains_whitespace" => contains_whitespace(),
    "human_to_bytes" => human_to_bytes(; default_unit = "B", handle_metric = false),
    "to_snake_case" => to_snake_case(),
    "to_camelcase" => to_camel_case(; uppercamel = false),
    "mysql_to_dict" => table_to_dict(key),
    "method_call" => method_call,
}

fn quote(value: Value) -> Result<String> {
    let text = if value.to()? { value.to::<Text>()?.to_string() } else { String::new() };
    Ok(shell::quote(&text).into_owned())
}

fn skip(_: Value) -> Result<&'static str> {
    Ok("")
}

fn to_bool(value: Value) -> Result<bool> {
    Ok(match &value {
        Value::Str(text) | Value::Markup(text) => {
            ["yes", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word))
        }
        _ if !crate::collections::is_hashable(&value) => value.is_truthy(),
        _ => value.to_bigint().is_some_and(|number| number > BigInt::ZERO),
    })
}

fn to_number(value: Value) -> Result<Value> {
    match number::int(&value) {
        Err(error) if error.kind == ErrorKind::Value => Ok(number::float(&value).map_or(value, Value::from)),
        result => result,
    }
}

fn to_bytes(value: Value, encodings: Vec<Str>, errors: Str) -> Result<Value> {
    let (Some(text), [first, others @ ..]) = (value.as_str(), encodings.as_slice()) else {
        return Ok(Value::bytes(&*value.to::<Bytes>()?));
    };
    let encode = |encoding: &Str| codec::encode(text, encoding, &errors);
    others.iter().fold(encode(first), |result, next| result.or_else(|_| encode(next))).map(Value::bytes)
}

fn is_hex(value: Value) -> Result<bool> {
    Ok(value.as_str().is_some_and(|text| number::parse_int(text, 16).is_ok()))
}

fn contains_whitespace(text: Text) -> Result<bool> {
    Ok(text.contains(methods::is_space))
}

/// The bytes in a size such as `2KB`, which is 2000, or `2K`, which is 2048.
pub fn metric_bytes(size: &str) -> Result<Value> {
    human_to_bytes(size.into(), Value::from("B").to()?, true)
}

/// Gives 0 for what it cannot read, as Salt does.
fn human_to_bytes(size: Value, default_unit: Text, metric: bool) -> Result<Value> {
    let size = size.check_defined()?.to_string().to_lowercase();
    let unit = size.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = to_number(size.trim().strip_suffix(unit).into())?;
    let unit = if unit.is_empty() { default_unit.to_lowercase() } else { unit.trim_start().to_owned() };
    let mut letters = unit.chars();
    let factor = match (letters.next().and_then(|prefix| "bkmgtpezy".find(prefix)), letters.as_str()) {
        (Some(power @ 1..), "b") if metric => BigInt::from(1000).pow(power as u32),
        (Some(power), "") | (Some(power @ 1..), "b" | "ib") => BigInt::from(1024).pow(power as u32),
        _ => BigInt::ZERO,
    };
    match amount {
        Value::Float(amount) => number::int(&(amount * number::float(&factor.into())?).into()),
        _ => Ok((amount.to_bigint().unwrap_or_default() * factor).into()),
    }
}

fn to_snake_case(text: Text) -> Result<String> {
    let (mut out, mut previous, mut chars) = (String::new(), None::<char>, text.chars().peekable());
    while let Some(c) = chars.next() {
        let before_lowercase = chars.peek().is_some_and(|next| next.is_lowercase());
        if c.is_uppercase() && previous.is_some_and(|previous| previous.is_lowercase() || before_lowercase) {
            out.push('_');
        }
        out.extend(c.to_lowercase());
        previous = Some(c);
    }
    Ok(out)
}

fn to_camel_case(text: Text, upper: bool) -> Result<String> {
    let word = |(index, word): (usize, &str)| match index == 0 && !upper {
        true => Ok(word.to_owned()),
        false => methods::call(&word.into(), "capitalize", Args::default())?.to(),
    };
    text.split('_').enumerate().map(word).collect()
}

/// The rows of a table that the `mysql` command drew, by the column `key`.
fn table_to_dict(Items(lines): Items, key: Value) -> Result<Dict> {
    let lines = lines.iter().filter(|line| line.is_truthy()).map(Value::to).collect::<Result<Vec<Text>>>()?;
    let mut rows = lines.iter().filter(|line| !line.starts_with('+')).skip_while(|line| !line.contains('|'));
    let mut names: Vec<_> =
        rows.next().into_iter().flat_map(|line| line.split('|').skip(1)).map(str::trim).collect();
    names.pop();
    let entry = |line: &Text| {
        let mut cells = line.split('|').skip(1);
        let cell = |name: &&str| match cells.next() {
            Some(cell) => Ok((Value::from(*name), to_number(cell.trim().into())?)),
            None => Err(Error::new(ErrorKind::Index, "list index out of range")),
        };
        let row = names.iter().map(cell).collect::<Result<Dict>>()?;
        Ok((row.get(&key).ok_or_else(|| Error::new(ErrorKind::Key, key.repr()))?, row))
    };
    rows.map(entry).collect()
}

/// Gives `None` if there is no such method.
fn method_call(context: &mut dyn Context, value: Value, mut args: Args) -> Result<Value> {
    let name = if args.positional.is_empty() { args.take("f_name") } else { Some(args.positional.remove(0)) };
    let missing = || Error::type_error("method_call() missing 1 required positional argument: 'f_name'");
    let name = name.ok_or_else(missing)?.to::<Text>()?;
    let method = match value.check_defined()? {
        _ if name.starts_with('_') => {
            return Err(Error::render(format!("access to attribute '{}' is unsafe", &*name)));
        }
        Value::Object(object) => object.attribute(&name),
        _ => methods::attribute(&value, &name),
    };
    method.map_or(Ok(Value::None), |method| context.call(&method, args))
}
