//! Counters and histograms, and Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::time::Duration;

use brine_value::{Dict, Error, Result};
use parking_lot::Mutex;

/// Peers choose some labels. Past this many series of one metric, new ones are counted as `other`.
const MOST_SERIES: usize = 500;
const LONGEST_LABEL: usize = 200;

/// Its name in Salt's `histogram_boundaries`, and in Prometheus.
#[derive(Clone, Copy)]
pub(crate) struct Histogram(&'static str, &'static str);

pub(crate) const JOB_DURATION: Histogram = Histogram("salt.job.duration", "salt_job_duration_milliseconds");
pub(crate) const REQUEST_DURATION: Histogram =
    Histogram("salt.master.requests.duration", "salt_master_requests_duration_milliseconds");

pub(crate) type Labels<'a> = &'a [(&'a str, &'a str)];
type Series<T> = BTreeMap<String, T>;

/// Unless it is switched on, it keeps nothing and takes no lock.
#[derive(Default)]
pub(crate) struct Registry(Option<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    counters: BTreeMap<&'static str, Series<u64>>,
    /// With their upper bounds.
    histograms: BTreeMap<&'static str, (Vec<f64>, Series<Spread>)>,
}

#[derive(Default)]
struct Spread {
    /// How many values were at most each bound.
    within: Vec<u64>,
    count: u64,
    sum: f64,
}

impl Registry {
    pub(super) fn new(boundaries: &Dict, usual: &Dict) -> Result<Self> {
        let mut kept = Kept::default();
        for Histogram(setting, name) in [JOB_DURATION, REQUEST_DURATION] {
            let bounds: Vec<f64> =
                boundaries.get(setting).or_else(|| usual.get(setting)).unwrap_or_default().to()?;
            if !bounds.is_sorted_by(|a, b| a < b) || bounds.iter().any(|bound| !bound.is_finite()) {
                return Err(Error::value_error(format!(
                    "the boundaries of {setting} must be numbers that rise"
                )));
            }
            kept.histograms.insert(name, (bounds, Series::new()));
        }
        Ok(Self(Some(Mutex::new(kept))))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn count(&self, name: &'static str, labels: Labels<'_>) {
        if let Some(kept) = &self.0 {
            *series(kept.lock().counters.entry(name).or_default(), labels) += 1;
        }
    }

    pub(crate) fn observe(&self, Histogram(_, name): Histogram, labels: Labels<'_>, time: Duration) {
        let Some(mut kept) = self.0.as_ref().map(Mutex::lock) else { return };
        let Some((bounds, all)) = kept.histograms.get_mut(name) else { return };
        let (spread, value) = (series(all, labels), time.as_secs_f64() * 1000.0);
        spread.within.resize(bounds.len(), 0);
        spread.within.iter_mut().zip(bounds).for_each(|(count, bound)| *count += u64::from(value <= *bound));
        spread.count += 1;
        spread.sum += value;
    }

    pub(super) fn write(&self, page: &mut Page) {
        let Some(kept) = self.0.as_ref().map(Mutex::lock) else { return };
        for (name, all) in &kept.counters {
            page.begin(name, "counter");
            all.iter().for_each(|(labels, count)| page.line(name, labels, count));
        }
        for (name, (bounds, all)) in &kept.histograms {
            page.begin(name, "histogram");
            for (labels, Spread { within, count, sum }) in all {
                let buckets = bounds.iter().map(f64::to_string).zip(within).chain([("+Inf".into(), count)]);
                for (bound, count) in buckets {
                    page.line(&format!("{name}_bucket"), &format!("{labels},le=\"{bound}\""), count);
                }
                page.line(&format!("{name}_count"), labels, count);
                page.line(&format!("{name}_sum"), labels, sum);
            }
        }
    }
}

fn series<'a, T: Default>(all: &'a mut Series<T>, labels: Labels<'_>) -> &'a mut T {
    let mut key = written(labels);
    if all.len() >= MOST_SERIES && !all.contains_key(&key) {
        key = written(&Vec::from_iter(labels.iter().map(|(name, _)| (*name, "other"))));
    }
    all.entry(key).or_default()
}

fn written(labels: Labels<'_>) -> String {
    let one = |(name, value): &(&str, &str)| {
        let value = &value[..value.floor_char_boundary(LONGEST_LABEL)];
        format!(
            "{name}=\"{}\"",
            value.replace('\\', r"\\").replace('"', "\\\"").replace(char::is_control, " ")
        )
    };
    labels.iter().map(one).collect::<Vec<_>>().join(",")
}

#[derive(Default)]
pub(super) struct Page(pub(super) String);

impl Page {
    pub(super) fn begin(&mut self, name: &str, kind: &str) {
        let _ = writeln!(self.0, "# TYPE {name} {kind}");
    }

    pub(super) fn sample(&mut self, name: &str, labels: Labels<'_>, value: impl Display) {
        self.line(name, &written(labels), value);
    }

    pub(super) fn gauge(&mut self, name: &str, value: impl Display) {
        self.begin(name, "gauge");
        self.line(name, "", value);
    }

    fn line(&mut self, name: &str, labels: &str, value: impl Display) {
        let _ = match labels {
            "" => writeln!(self.0, "{name} {value}"),
            _ => writeln!(self.0, "{name}{{{labels}}} {value}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use brine_value::{dict, list};

    use super::*;

    #[test]
    fn labels_are_escaped_and_bounded_and_buckets_add_up() {
        let registry = Registry::new(&dict! { JOB_DURATION.0 => list![1, 10] }, &Dict::new()).unwrap();
        (0..MOST_SERIES + 7).for_each(|number| registry.count("n", &[("a", &format!("\"\n{number}"))]));
        [5, 50]
            .into_iter()
            .for_each(|ms| registry.observe(JOB_DURATION, &[("f", "x")], Duration::from_millis(ms)));
        let mut page = Page::default();
        registry.write(&mut page);
        for line in
            [r#"n{a="\" 0"} 1"#, r#"n{a="other"} 7"#, r#"le="1"} 0"#, r#"le="10"} 1"#, r#"le="+Inf"} 2"#]
        {
            assert!(page.0.contains(&format!("{line}\n")), "{line}");
        }
    }
}
