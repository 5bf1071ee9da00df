mod cases;
mod errors;
mod host;
mod limits;
mod lines;
mod memory;
mod properties;

use brine_jinja::{Environment, Loader, Rendered, Result, Source, Syntax, Template};
use brine_value::Dict;

/// Templates by name.
struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Loader for Files<'_> {
    fn load(&self, name: &str, _globals: &Dict) -> brine_value::Result<Option<Source>> {
        let found = self.0.iter().find(|(known, _)| *known == name);
        Ok(found.map(|(name, text)| Source { name: (*name).into(), text: (*text).into() }))
    }
}

fn render_in(environment: &Environment, source: &str) -> Result<Rendered> {
    Template::parse("top", source, &Syntax::default())?.render(environment)
}

fn render_with(files: &[(&str, &str)], source: &str) -> Result<Rendered> {
    render_in(&Environment { loader: &Files(files), ..Environment::default() }, source)
}

fn render(source: &str) -> Result<String> {
    render_with(&[], source).map(|rendered| rendered.text)
}
