//! `slsutil.banner`.

use brine_job::{Parameters, function};
use brine_text::wrap::Wrapper;
use brine_value::{Args, Error, Result};

const TITLE: &str = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT";
const TEXT: &str = "The contents of this file are managed by Salt. Any changes to this file may be overwritten \
                    automatically and without warning.";

#[derive(Parameters)]
struct Banner {
    #[default(72)]
    width: u16,
    #[default("#")]
    commentchar: String,
    #[default("#")]
    borderchar: String,
    blockstart: Option<String>,
    blockend: Option<String>,
    title: Option<String>,
    text: Option<String>,
    #[default(false)]
    newline: bool,
}

/// Returns a comment block that warns against editing a managed file.
#[function("slsutil.banner", example = "width=60 commentchar=//")]
fn banner(#[flatten] banner: Banner) -> Result<String> {
    let (mark, length) = (&banner.commentchar, |text: &str| text.chars().count());
    let (left, right, width) = (mark.trim_end(), mark.trim(), usize::from(banner.width));
    let inner = width.saturating_sub(length(left) + length(right) + 2);
    if inner == 0 {
        return Err(Error::invocation("Width is too small to render banner"));
    }
    let border =
        format!("{mark}{}{right}", banner.borderchar.chars().take(1).collect::<String>().repeat(inner + 2));
    let spacer = format!("{mark}{}{mark}", " ".repeat(width.saturating_sub(2 * length(mark))));
    let wrapper = Wrapper::new(inner as i64)?;
    let paragraph = |text: &str, alignment: &str| -> Result<Vec<String>> {
        let padded = |line: String| brine_text::methods::call(&line.into(), alignment, Args::new([inner]));
        let lines = wrapper.wrap(&text.replace(['\n', '\r', '\t'], " ")).into_iter();
        lines
            .filter(|line| !line.is_empty())
            .map(|line| Ok(format!("{left} {} {right}", padded(line)?)))
            .collect()
    };
    let mut lines = Vec::from_iter(banner.blockstart);
    lines.extend([border.clone(), spacer.clone()]);
    lines.extend(paragraph(banner.title.as_deref().unwrap_or(TITLE), "center")?);
    lines.push(spacer);
    lines.extend(paragraph(banner.text.as_deref().unwrap_or(TEXT), "ljust")?);
    lines.push(border);
    lines.extend(banner.blockend);
    Ok(lines.join("\n") + if banner.newline { "\n" } else { "" })
}
