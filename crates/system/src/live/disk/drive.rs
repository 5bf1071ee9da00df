//! The `disk` functions that read the reports of `hdparm`, `smartctl` and `iostat`.

use std::collections::BTreeMap;

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};

use crate::live::kernel::rows;
use crate::tool::{self, Operand};

fn in_dev(name: &str) -> String {
    if name.starts_with("/dev") { name.to_owned() } else { format!("/dev/{name}") }
}

fn integer_or_text(text: &str) -> Value {
    text.parse::<i64>().map_or_else(|_| text.into(), Value::from)
}

/// Returns the parameters of drives. `args` are letters of `hdparm`'s flags.
#[function("disk.hdparms", example = "/dev/sda")]
fn hdparms(
    job: &Job,
    disks: Vec<String>,
    #[default("aAbBcCdgHiJkMmNnQrRuW")] args: Vec<String>,
) -> Result<Dict> {
    let flags = format!("-{}", args.concat());
    let describe = |disk: &String| {
        let disk = in_dev(disk);
        let report = tool::run(job, "hdparm", &[&flags, &disk])?.stdout;
        Ok((disk, report.lines().filter_map(parameter).collect::<Dict>()))
    };
    disks.iter().map(describe).collect()
}

/// Reads `readahead = 256 (on)`, `drive state is: idle` or `geometry = 1/2/3, sectors = 4`.
fn parameter(line: &str) -> Option<(String, Value)> {
    let labelled =
        line.split_once(':').map(|(label, text)| (label.strip_suffix(" is").unwrap_or(label), text));
    let (label, text) = labelled.or_else(|| line.split_once('='))?;
    let label = label.trim().to_lowercase().replace(' ', "_");
    if let Some((number, meaning)) = text.trim().split_once(" (")
        && let Ok(number) = number.parse::<u64>()
    {
        let word = meaning.split(' ').next()?.trim_end_matches(')');
        return Some((label, vec![Value::from(number), word.into()].into()));
    }
    let (pairs, plain): (Vec<_>, Vec<_>) = text
        .split(['/', ','])
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .partition(|part| part.contains('='));
    let pairs =
        pairs.iter().filter_map(|pair| pair.split_once('=')).map(|(name, text)| (name.trim(), text.trim()));
    let pairs: Dict = pairs.filter(|(_, text)| !text.is_empty()).collect();
    let mut values: Vec<_> = plain.into_iter().map(integer_or_text).collect();
    values.extend((!pairs.is_empty()).then(|| Value::from(pairs)));
    Some((label, if values.len() > 1 { values.into() } else { values.pop()? }))
}

/// Returns the sectors that the host protected area of drives hides. With `size`, in sectors or as a
/// percentage, it hides that many for good instead, which loses the data in them.
#[function("disk.hpa", example = "/dev/sda")]
fn hpa(job: &Job, disks: Vec<String>, size: Option<String>) -> Result<Option<Dict>> {
    let areas = Dict::new();
    for (disk, parameters) in hdparms(job, disks, vec!["N".into()])?.entries().iter() {
        let sectors = parameters.get("max_sectors").and_then(|it| it.as_sequence()).unwrap_or_default();
        let [visible, total, status] = sectors.as_slice() else {
            return Err(Error::execution(format!("hdparm does not report the sectors of {disk}")));
        };
        let (visible, total) = (visible.to::<u64>()?, total.to::<u64>()?);
        if let Some(size) = &size {
            let flag = format!("-Np{}", sectors_left(total, size)?);
            tool::run(job, "hdparm", &["--yes-i-know-what-i-am-doing", &flag, &disk.to_string()])?
                .output()?;
        }
        let area = dict! { "total" => total };
        if visible != total && !status.to_string().contains("disabled") {
            area.update(&dict! { "visible" => visible, "hidden" => total.saturating_sub(visible) });
        }
        areas.insert(disk, area);
    }
    Ok(size.is_none().then_some(areas))
}

fn sectors_left(total: u64, size: &str) -> Result<u64> {
    let hidden = match size.strip_suffix('%') {
        Some(share) => share.parse::<u64>().ok().and_then(|share| Some(total.checked_mul(share)? / 100)),
        None => size.parse().ok(),
    };
    let hidden =
        hidden.ok_or_else(|| Error::invocation(format!("'{size}' is not sectors or a percentage")))?;
    Ok(if hidden < total { total - hidden } else { total })
}

/// Returns a drive's SMART attributes by number: all of them or those in `attributes`, with all
/// their columns or those in `values`.
#[function("disk.smart_attributes", example = "/dev/sda attributes='[5, 187]'")]
fn smart_attributes(
    job: &Job,
    dev: String,
    attributes: Option<Vec<u32>>,
    values: Option<Vec<String>>,
) -> Result<Dict> {
    let report = tool::run(job, "smartctl", &["--attributes", &in_dev(&dev)])?.output()?;
    let mut lines = rows(&report).skip_while(|row| row.first() != Some(&"ID#"));
    let labels: Vec<_> =
        lines.next().unwrap_or_default().iter().skip(1).map(|label| label.to_lowercase()).collect();
    let attribute = |row: Vec<&str>| {
        let (number, cells) = row.split_first()?;
        // The last column may hold spaces.
        let (cells, last) = cells.split_at_checked(labels.len().checked_sub(1)?)?;
        let last = match last.iter().map(|word| word.parse()).collect::<Result<Vec<i64>, _>>() {
            Ok(numbers) if numbers.len() > 1 => numbers.into(),
            _ => integer_or_text(&last.join(" ")),
        };
        let columns = labels.iter().zip(cells.iter().map(|cell| integer_or_text(cell)).chain([last]));
        let wanted = columns.filter(|(label, _)| values.as_ref().is_none_or(|values| values.contains(label)));
        Some((number.parse::<u32>().ok()?, wanted.collect::<Dict>()))
    };
    Ok(lines
        .map_while(attribute)
        .filter(|(number, _)| attributes.as_ref().is_none_or(|it| it.contains(number)))
        .collect())
}

/// Returns the averages of `count` reports of `iostat`, `interval` seconds apart: for `disks`, or for
/// every device and, under `sys`, the processors.
#[function("disk.iostat", example = "1 5 disks=sda")]
fn iostat(
    job: &Job,
    #[default(1)] interval: u32,
    #[default(5)] count: u32,
    disks: Option<Vec<Operand>>,
) -> Result<Dict> {
    let (interval, count) = (interval.to_string(), count.to_string());
    let mut arguments = vec![if disks.is_some() { "-xd" } else { "-x" }, interval.as_str(), count.as_str()];
    arguments.extend(disks.iter().flatten().flat_map(|disk| disk.0.split(' ')));
    let report = tool::run(job, "iostat", &arguments)?.output()?;
    let mut samples = BTreeMap::<&str, BTreeMap<&str, Vec<f64>>>::new();
    let mut heading = Vec::new();
    for row in rows(&report) {
        let (subject, figures) = match (heading.first().copied(), row.as_slice()) {
            (_, [] | ["avg-cpu:" | "Device" | "Device:", ..]) => {
                heading = row;
                continue;
            }
            (None, _) => continue,
            (Some("avg-cpu:"), figures) => ("sys", figures),
            (Some(_), [device, figures @ ..]) => (*device, figures),
        };
        for (&label, figure) in heading.iter().skip(1).zip(figures) {
            samples.entry(subject).or_default().entry(label).or_default().extend(figure.parse::<f64>());
        }
    }
    let mean =
        |figures: Vec<f64>| (figures.iter().sum::<f64>() * 100.0 / figures.len() as f64).round() / 100.0;
    let means = |columns: BTreeMap<&str, Vec<f64>>| {
        columns.into_iter().map(|(label, it)| (label, mean(it))).collect::<Dict>()
    };
    Ok(samples.into_iter().map(|(subject, columns)| (subject, means(columns))).collect())
}
