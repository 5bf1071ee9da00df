//! Cost against fleet size, as SVG with both axes logarithmic.

use super::trial::Row;
use super::{Column, grouped};

const PANELS: [(Row, &str); 3] = [
    (Row::Ping, "Ping of all, s"),
    (Row::Restart, "Sign-in after a restart, s"),
    (Row::Memory, "Peak memory, MiB"),
];
const MASTERS: [(&str, &str); 2] = [("Brine", "#0b6bb5"), ("Salt", "#c2571a")];
const PANEL_WIDTH: f64 = 270.0;
/// The frame's edges within a panel.
const LEFT: f64 = 50.0;
const RIGHT: f64 = 240.0;
const TOP: f64 = 35.0;
const BOTTOM: f64 = 195.0;

pub fn draw(columns: &[Column]) -> String {
    let width = PANEL_WIDTH * PANELS.len() as f64;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} 240" font-family="sans-serif" font-size="11">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
    ];
    for (index, (row, title)) in PANELS.into_iter().enumerate() {
        lines.push(format!(r#"<g transform="translate({})">"#, PANEL_WIDTH * index as f64));
        lines.extend(panel(columns, row, title));
        lines.push("</g>".into());
    }
    lines.join("\n") + "\n</svg>\n"
}

/// The whole powers of ten around some figures, and where a figure lies between two edges.
fn axis(figures: &[f64], from: f64, to: f64) -> (Vec<f64>, impl Fn(f64) -> f64 + use<>) {
    let low = figures.iter().copied().reduce(f64::min).unwrap_or(1.0).log10().floor();
    let high = figures.iter().copied().fold(0.0, f64::max).log10().ceil().max(low + 1.0);
    let ticks = (low as i32..=high as i32).map(|power| 10_f64.powi(power)).collect();
    (ticks, move |figure: f64| (from + (to - from) * (figure.log10() - low) / (high - low)).round())
}

fn panel(columns: &[Column], row: Row, title: &str) -> Vec<String> {
    let value = |column: &Column| column.figures.get(&row)?.value;
    let (sizes, x) = axis(&Vec::from_iter(columns.iter().map(|column| column.minions as f64)), LEFT, RIGHT);
    let (ticks, y) = axis(&Vec::from_iter(columns.iter().filter_map(value)), BOTTOM, TOP);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#)
    };
    let label = |tick: f64| if tick < 1.0 { tick.to_string() } else { grouped(tick as usize) };
    let middle = (LEFT + RIGHT) / 2.0;
    let mut lines = vec![
        text(middle, TOP - 15.0, "middle", "black", title),
        text(middle, BOTTOM + 33.0, "middle", "#555", "minions"),
    ];
    for tick in ticks {
        lines.push(format!(r##"<path d="M{LEFT} {}H{RIGHT}" stroke="#ddd"/>"##, y(tick)));
        lines.push(text(LEFT - 8.0, y(tick) + 4.0, "end", "#555", &label(tick)));
    }
    lines.extend(sizes.into_iter().map(|size| text(x(size), BOTTOM + 17.0, "middle", "#555", &label(size))));
    for (master, colour) in MASTERS {
        let own = columns.iter().filter(|column| column.master == master);
        let points =
            Vec::from_iter(own.filter_map(|column| Some((x(column.minions as f64), y(value(column)?)))));
        let path = Vec::from_iter(points.iter().map(|(x, y)| format!("{x},{y}"))).join(" ");
        lines.push(format!(r#"<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>"#));
        lines.extend(
            points.iter().map(|(x, y)| format!(r#"<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>"#)),
        );
        lines.extend(points.last().map(|(x, y)| text(*x, y - 8.0, "middle", colour, master)));
    }
    lines
}
