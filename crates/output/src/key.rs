//! The `key` outputter: what `salt-key` lists.

use brine_value::{Dict, Value};

use crate::Settings;
use crate::palette::Colour;

/// Each group's key in the data, its heading, and the colours of the heading and of the names.
const GROUPS: [(&str, &str, Colour, Colour); 5] = [
    ("local", "Local Keys:", Colour::LightMagenta, Colour::Magenta),
    ("minions", "Accepted Keys:", Colour::LightGreen, Colour::Green),
    ("minions_denied", "Denied Keys:", Colour::LightMagenta, Colour::Magenta),
    ("minions_pre", "Unaccepted Keys:", Colour::LightRed, Colour::Red),
    ("minions_rejected", "Rejected Keys:", Colour::LightBlue, Colour::Blue),
];

/// `None` if the data is not groups of keys.
pub fn render(data: &Dict, settings: &Settings) -> Option<String> {
    let mut lines = Vec::new();
    for group in Value::sorted(data.keys()).ok()? {
        let (_, heading, heading_colour, colour) = GROUPS.into_iter().find(|(name, ..)| group == *name)?;
        lines.push(settings.palette.paint(heading_colour, heading));
        let members = data.get(&group)?;
        for name in Value::sorted(members.iterate().ok()?).ok()? {
            let line = match members.as_dict().and_then(|details| details.get(&name)) {
                Some(detail) => format!("{name}:  {detail}"),
                None => name.to_string(),
            };
            lines.push(settings.palette.paint(colour, settings.tame(&line)));
        }
    }
    Some(lines.join("\n"))
}
