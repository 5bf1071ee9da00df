//! Reading a hosts file, and its text after each kind of change, laid out as Salt lays it out.

use std::collections::HashMap;

use brine_value::{Dict, Error, Result, Value, dict};

use crate::file::edit::{check_one_line, lines, terminate};

/// All the lines of one address.
pub struct Host {
    pub address: String,
    pub names: Vec<String>,
    comments: Vec<String>,
}

impl Host {
    /// Several names may be given, with spaces between them.
    pub fn has(&self, names: &str) -> bool {
        !names.trim().is_empty()
            && names.split_whitespace().all(|name| self.names.iter().any(|own| own == name))
    }

    pub fn comment(&self) -> Option<&str> {
        self.comments.last().map(String::as_str)
    }
}

enum Row {
    Comment(String),
    Host(Host),
}

pub struct Table(Vec<Row>);

/// A line's address, its names and its comment, if it has an address.
fn fields(line: &str) -> Option<(&str, Vec<&str>, Option<&str>)> {
    let (data, comment) = line.split_once('#').unwrap_or((line, ""));
    let mut words = data.split_whitespace();
    Some((words.next()?, words.collect(), Some(comment.trim()).filter(|comment| !comment.is_empty())))
}

fn format_line(address: &str, names: &str, comment: Option<&str>) -> String {
    let comment = comment.filter(|comment| !comment.is_empty()).map(|comment| format!("\t\t# {comment}"));
    format!("{address}\t\t{names}{}", comment.unwrap_or_default()).trim_end().to_owned() + "\n"
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let (mut rows, mut places) = (Vec::new(), HashMap::new());
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let Some((address, names, comment)) = fields(line) else {
                rows.push(Row::Comment(line.to_owned()));
                continue;
            };
            let place = *places.entry(address).or_insert_with(|| {
                rows.push(Row::Host(Host {
                    address: address.to_owned(),
                    names: Vec::new(),
                    comments: Vec::new(),
                }));
                rows.len() - 1
            });
            if let Some(Row::Host(host)) = rows.get_mut(place) {
                host.names.extend(names.into_iter().map(str::to_owned));
                host.comments.extend(comment.map(str::to_owned));
            }
        }
        Self(rows)
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.0.iter().filter_map(|row| if let Row::Host(host) = row { Some(host) } else { None })
    }

    pub fn get(&self, address: &str) -> Option<&Host> {
        self.hosts().find(|host| host.address == address)
    }

    fn get_mut(&mut self, address: &str) -> Option<&mut Host> {
        self.0.iter_mut().find_map(|row| match row {
            Row::Host(host) if host.address == address => Some(host),
            _ => None,
        })
    }

    pub fn to_dict(&self) -> Dict {
        let mut numbers = 0_usize..;
        let entry = |row: &Row| match row {
            Row::Comment(line) => {
                (format!("comment-{}", numbers.next().unwrap_or_default()), Value::from(vec![line]))
            }
            Row::Host(host) => {
                let entry = dict! { "aliases" => host.names.clone() };
                host.comment().into_iter().for_each(|comment| drop(entry.insert("comment", comment)));
                (host.address.clone(), entry.into())
            }
        };
        self.0.iter().map(entry).collect()
    }

    /// One line for each address. Comments for which that has no room go above it.
    fn write(&self) -> String {
        let line = |row: &Row| match row {
            Row::Comment(line) => format!("{line}\n"),
            Row::Host(host) => {
                let earlier = host.comments.split_last().map(|(_, earlier)| earlier).unwrap_or_default();
                let own = format_line(&host.address, &host.names.join(" "), host.comment());
                earlier.iter().map(|comment| format!("# {comment}\n")).chain([own]).collect()
            }
        };
        self.0.iter().map(line).collect()
    }
}

fn check(address: &str, names: &str) -> Result<()> {
    check_one_line("name of a host", names)?;
    if address.is_empty() || address.contains(|c: char| c.is_whitespace() || c == '#') {
        return Err(Error::invocation(format!("Invalid IP Address for {names} ({address})")));
    }
    Ok(())
}

pub fn add(text: &str, address: &str, names: &str) -> Result<String> {
    check(address, names)?;
    if names.trim().is_empty() || names.contains('#') {
        return Err(Error::invocation(format!("'{names}' is not the name of a host")));
    }
    let (mut table, words) = (Table::parse(text), names.split_whitespace().map(str::to_owned));
    match table.get_mut(address) {
        Some(host) if host.has(names) => return Ok(text.to_owned()),
        Some(host) => {
            let missing: Vec<_> = words.filter(|name| !host.has(name)).collect();
            host.names.extend(missing);
        }
        None => table.0.push(Row::Host(Host {
            address: address.to_owned(),
            names: words.collect(),
            comments: Vec::new(),
        })),
    }
    Ok(table.write())
}

pub fn annotate(text: &str, address: &str, comment: &str) -> Result<String> {
    check_one_line("comment", comment)?;
    let mut table = Table::parse(text);
    let Some(host) = table.get_mut(address).filter(|host| host.comment() != Some(comment.trim())) else {
        return Ok(text.to_owned());
    };
    host.comments.pop();
    host.comments.push(comment.to_owned());
    Ok(table.write())
}

pub fn set(text: &str, address: &str, names: &str, comment: Option<&str>) -> Result<String> {
    check(address, names)?;
    check_one_line("comment", comment.unwrap_or_default())?;
    let mut wanted = (!names.trim().is_empty()).then(|| format_line(address, names, comment));
    let mut new = String::with_capacity(text.len());
    for line in lines(text) {
        match fields(line) {
            Some((own, ..)) if own == address => new.extend(wanted.take()),
            _ => new.push_str(line),
        }
    }
    if let Some(line) = wanted {
        terminate(&mut new);
        new.push_str(&line);
    }
    Ok(new)
}

pub fn remove(text: &str, address: &str, names: &str) -> String {
    if !Table::parse(text).get(address).is_some_and(|host| host.has(names)) {
        return text.to_owned();
    }
    let without = |line: &str| {
        let Some((_, own, comment)) = fields(line).filter(|(own, ..)| *own == address) else {
            return line.to_owned();
        };
        let kept = own.into_iter().filter(|own| !names.split_whitespace().any(|name| name == *own));
        let kept: String = kept.flat_map(|name| [name, " "]).collect();
        let comment = comment.map(|comment| format!("# {comment}")).unwrap_or_default();
        if kept.is_empty() { kept } else { format!("{address}\t\t{kept}{comment}\n") }
    };
    lines(text).map(without).collect()
}
