//! The methods that turn text into bytes, bytes into text, or characters into others.

use brine_value::{Dict, Error, Result, Str, Value};

use super::text::{Method, Text};
use super::{Call, integer_or};
use crate::flavor::Flavor;
use crate::{check_size, codec};

pub(super) fn bytes_method(name: &str) -> Option<Method> {
    Some(match name {
        "decode" => |this, call| {
            let [encoding, errors] = codec_arguments(call)?;
            Ok(codec::decode(&bytes_of(&this.text), &encoding, &errors)?.into())
        },
        "hex" => to_hex,
        "fromhex" => |_, call| from_hex(&call.one()?.to::<Str>()?),
        "maketrans" => make_byte_table,
        "translate" => translate_bytes,
        _ => return None,
    })
}

fn bytes_of(text: &str) -> Vec<u8> {
    text.chars().map(|c| c as u8).collect()
}

fn codec_arguments(call: Call) -> Result<[Str; 2]> {
    let [encoding, errors] = call.named(["encoding", "errors"])?;
    Ok([encoding.unwrap_or("utf-8".into()).to()?, errors.unwrap_or("strict".into()).to()?])
}

pub(super) fn encode(this: &Text, call: Call) -> Result<Value> {
    let [encoding, errors] = codec_arguments(call)?;
    Ok(Value::bytes(codec::encode(&this.text, &encoding, &errors)?))
}

fn to_hex(this: &Text, call: Call) -> Result<Value> {
    let [separator, group] = call.named(["sep", "bytes_per_sep"])?;
    let separator: Option<Str> = separator.map(|separator| separator.to()).transpose()?;
    if separator.as_ref().is_some_and(|separator| separator.len() != 1) {
        return Err(Error::value_error("sep must be length 1."));
    }
    let (bytes, group, mut out) = (bytes_of(&this.text), integer_or(group, 1)?, String::new());
    for (index, byte) in bytes.iter().enumerate() {
        // A positive group size counts from the end.
        let distance = if group > 0 { bytes.len() - index } else { index };
        if index > 0 && (distance as u64).is_multiple_of(group.unsigned_abs()) {
            out += separator.as_deref().unwrap_or_default();
        }
        out += &format!("{byte:02x}");
    }
    Ok(out.into())
}

fn from_hex(text: &str) -> Result<Value> {
    let (mut bytes, mut chars) = (Vec::new(), text.chars().enumerate());
    let digit = |(at, c): (usize, char)| {
        let invalid =
            || Error::value_error(format!("non-hexadecimal number found in fromhex() arg at position {at}"));
        c.to_digit(16).map(|digit| digit as u8).ok_or_else(invalid)
    };
    while let Some(high) = chars.find(|(_, c)| !Flavor::Bytes.is_space(*c)) {
        bytes.push(digit(high)? << 4 | digit(chars.next().unwrap_or((high.0 + 1, ' ')))?);
    }
    Ok(Value::bytes(bytes))
}

fn make_byte_table(this: &Text, call: Call) -> Result<Value> {
    let ([from, to], []) = call.take()?;
    let (from, to) = (bytes_of(&this.argument(&from, "")?), bytes_of(&this.argument(&to, "")?));
    if from.len() != to.len() {
        return Err(Error::value_error("maketrans arguments must have same length"));
    }
    let mut table: Vec<u8> = (0..=u8::MAX).collect();
    from.into_iter().zip(to).for_each(|(from, to)| table[usize::from(from)] = to);
    Ok(Value::bytes(table))
}

fn translate_bytes(this: &Text, call: Call) -> Result<Value> {
    let ([table], [delete]) = call.args.bind(call.name, ["table"], ["delete"])?;
    let table = if table.is_none() { (0..=u8::MAX).collect() } else { bytes_of(&this.argument(&table, "")?) };
    if table.len() != 256 {
        return Err(Error::value_error("translation table must be 256 characters long"));
    }
    let delete = delete.as_ref().map(|delete| this.argument(delete, "")).transpose()?.unwrap_or_default();
    Ok(Value::Bytes(
        this.text.chars().filter(|c| !delete.contains(*c)).map(|c| table[usize::from(c as u8)]).collect(),
    ))
}

pub(super) fn make_table(call: Call) -> Result<Value> {
    let ([from], [to, delete]) = call.take()?;
    let codes = |text: &Value| match text.as_str() {
        Some(text) => Ok(text.chars().map(|c| Value::from(u32::from(c))).collect::<Vec<_>>()),
        None => Err(text.expected("text")),
    };
    let Some(to) = to else {
        let entry = |(key, value): (&Value, &Value)| match codes(key).as_deref() {
            Ok([code]) => Ok((code.clone(), value.clone())),
            Err(_) if key.as_i64().is_some() => Ok((key.clone(), value.clone())),
            _ => Err(Error::value_error("string keys in translate table must be of length 1")),
        };
        return from.to::<Dict>()?.entries().iter().map(entry).collect::<Result<Dict>>().map(Value::from);
    };
    let (from, to) = (codes(&from)?, codes(&to)?);
    if from.len() != to.len() {
        return Err(Error::value_error("the first two maketrans arguments must have equal length"));
    }
    let deleted = codes(&delete.unwrap_or("".into()))?.into_iter().map(|code| (code, Value::None));
    Ok(from.into_iter().zip(to).chain(deleted).collect::<Dict>().into())
}

pub(super) fn translate(this: &Text, call: Call) -> Result<Value> {
    let table = match call.one()? {
        Value::Dict(table) => table,
        sequence => sequence.iterate()?.into_iter().enumerate().collect(),
    };
    let mut out = String::new();
    for c in this.text.chars() {
        match table.get(&Value::from(u32::from(c))) {
            None => out.push(c),
            Some(Value::None) => {}
            Some(Value::Str(text) | Value::Markup(text)) => out += &text,
            Some(Value::Int(code)) => out.push(
                (u32::try_from(code).ok().and_then(char::from_u32))
                    .ok_or_else(|| Error::value_error("character mapping must be in range(0x110000)"))?,
            ),
            Some(_) => return Err(Error::type_error("character mapping must return integer, None or str")),
        }
        check_size(out.len())?;
    }
    Ok(this.flavor.value(out))
}
