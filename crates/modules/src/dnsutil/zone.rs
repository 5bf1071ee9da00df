//! Zone files and their serial numbers.

use std::path::PathBuf;

use brine_job::{Job, function};
use brine_value::{Args, Dict, Error, Result, Str, Value, dict, list};

/// Returns the records of a zone file, or of the text `zone`, by type.
#[function("dnsutil.parse_zone", example = "/var/lib/named/example.org.zone")]
fn parse_zone(zonefile: Option<PathBuf>, zone: Option<String>) -> Result<Value> {
    let text = zonefile.and_then(|path| std::fs::read_to_string(path).ok()).or(zone).unwrap_or_default();
    if text.is_empty() {
        return Ok("Error: Zone data was not found".into());
    }
    let (zone, mut record, mut is_open) = (Dict::new(), Vec::new(), false);
    for (line, number) in text.lines().zip(1..) {
        let data = line.split(';').next().unwrap_or_default();
        is_open = (is_open || data.contains('(')) && !data.contains(')');
        record.extend(data.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty()));
        if !is_open && !record.is_empty() {
            add_record(&zone, &std::mem::take(&mut record)).ok_or_else(|| {
                Error::value_error(format!("line {number} of the zone is not a complete record"))
            })?;
        }
    }
    Ok(zone.into())
}

fn add_record(zone: &Dict, words: &[&str]) -> Option<()> {
    if let Some(directive) = words.first()?.strip_prefix('$') {
        zone.insert(directive, *words.get(1)?);
        return Some(());
    }
    let origin = zone.get_str("ORIGIN").unwrap_or("@".into());
    let expand = |word: &str| word.replace('@', &origin);
    let (name, rest) = match words {
        ["IN", ..] => (origin.to_string(), words),
        _ => (expand(words.first()?), words.get(1..)?),
    };
    let ttl = rest.first().filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let rest = rest.get(usize::from(ttl.is_some())..)?;
    let group =
        |kind: &str, empty: Value| zone.edit(|groups| groups.get_or_insert(kind.into(), empty).clone());
    match rest.strip_prefix(&["IN"]).unwrap_or(rest) {
        ["SOA", source, contact, serial, refresh, retry, expire, least_ttl, ..] => zone.update(&dict! {
            "ORIGIN" => name,
            "NETWORK" => "IN",
            "SOURCE" => expand(source),
            "CONTACT" => contact.replacen('.', "@", 1),
            "SERIAL" => *serial,
            "REFRESH" => seconds(refresh),
            "RETRY" => seconds(retry),
            "EXPIRE" => seconds(expire),
            "MINTTL" => seconds(least_ttl),
        }),
        ["NS", host, ..] => group("NS", list![].into()).as_list()?.push(expand(host)),
        ["MX", priority, host, ..] => {
            group("MX", list![].into())
                .as_list()?
                .push(dict! { "priority" => *priority, "host" => expand(host) });
        }
        [kind, target, ..] if !matches!(*kind, "SOA" | "MX") => {
            let value: Value = match ttl.filter(|_| matches!(*kind, "A" | "AAAA")) {
                Some(ttl) => dict! { "TARGET" => *target, "TTL" => *ttl }.into(),
                None => expand(target).into(),
            };
            let name = if name.ends_with('.') { name } else { format!("{name}.{origin}") };
            group(kind, Dict::new().into()).as_dict()?.insert(name, value);
        }
        _ => return None,
    }
    Some(())
}

/// A zone's way of writing a time. Salt caps it at a week.
fn seconds(text: &str) -> u64 {
    const WEEK: u64 = 604_800;
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" | "S" => 1,
        "M" => 60,
        "H" => 3600,
        "D" => 86_400,
        _ => WEEK,
    };
    digits.parse::<u64>().map_or(WEEK, |count| count.saturating_mul(unit).min(WEEK))
}

/// Returns a zone's serial number, which is kept in a grain. `update` moves it on first.
#[function("dnsutil.serial", example = "example.org")]
fn serial(job: &Job, #[default("")] zone: Str, #[default(false)] update: bool) -> Result<Value> {
    let key = if zone.is_empty() { "dnsserial".to_owned() } else { format!("dnsserial_{zone}") };
    let stored = job.grains().get(&key).filter(Value::is_truthy);
    let first_of_today = Value::from(brine_os::local_time().strftime("%Y%m%d01").to_string());
    if !update {
        return Ok(stored.unwrap_or(first_of_today));
    }
    let next = stored
        .map_or(Ok(0), |stored| stored.to::<u64>())?
        .saturating_add(1)
        .max(first_of_today.to()?)
        .to_string();
    job.call("grains.setval", Args::new([&key, &next]))?;
    Ok(next.into())
}
