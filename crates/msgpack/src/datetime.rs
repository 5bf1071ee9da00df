//! Python's `datetime`, which Salt packs as an extension type.

use std::cmp::Ordering;

use brine_value::{Object, Value};
use jiff::civil::DateTime;

pub(super) struct Moment(DateTime);

impl Moment {
    pub(super) fn unpack(bytes: &[u8]) -> Option<Self> {
        DateTime::strptime("%Y%m%dT%H:%M:%S%.f", bytes).ok().map(Self)
    }

    /// The packed text of any object that is a date or a time.
    pub(super) fn pack(object: &dyn Object) -> Option<String> {
        if !matches!(object.type_name(), "datetime" | "date") {
            return None;
        }
        let moment: DateTime = object.text().parse().ok()?;
        Some(moment.strftime("%Y%m%dT%H:%M:%S.%6f").to_string())
    }

    fn microsecond(&self) -> i32 {
        self.0.subsec_nanosecond() / 1000
    }
}

impl Object for Moment {
    fn type_name(&self) -> &'static str {
        "datetime"
    }

    fn repr(&self) -> String {
        let start = self.0.strftime("%Y, %-m, %-d, %-H, %-M");
        match (self.0.second(), self.microsecond()) {
            (0, 0) => format!("datetime.datetime({start})"),
            (second, 0) => format!("datetime.datetime({start}, {second})"),
            (second, micro) => format!("datetime.datetime({start}, {second}, {micro})"),
        }
    }

    fn text(&self) -> String {
        let format = if self.microsecond() == 0 { "%Y-%m-%d %H:%M:%S" } else { "%Y-%m-%d %H:%M:%S.%6f" };
        self.0.strftime(format).to_string()
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let number: i32 = match name {
            "year" => self.0.year().into(),
            "month" => self.0.month().into(),
            "day" => self.0.day().into(),
            "hour" => self.0.hour().into(),
            "minute" => self.0.minute().into(),
            "second" => self.0.second().into(),
            "microsecond" => self.microsecond(),
            _ => return None,
        };
        Some(number.into())
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        other.as_object::<Self>().map(|other| self.0.cmp(&other.0))
    }
}
