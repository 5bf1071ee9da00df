//! `jinja.*`: looking at what a template would import.

use brine_job::{Job, function};
use brine_render::Document;
use brine_value::{Dict, Result, Value, dict};

/// Runs a statement that sets `imported`, and returns that as plain data.
fn imported(job: &Job, statement: &str, context: &Dict) -> Result<Value> {
    let (source, env) =
        (format!("#!jinja|json\n{statement}{{{{ imported | tojson }}}}"), brine_system::default_env(job)?);
    job.renderer()
        .render(&Document { context: Some(context), ..Document::new("<import>", source.as_bytes(), &env) })
}

/// Returns a variable that a template such as `map.jinja` sets.
#[function("jinja.load_map", example = "nginx/map.jinja nginx")]
fn load_map(job: &Job, path: String, value: String) -> Result<Value> {
    let statement = "{% import __path__ as module with context %}{% set imported = module[__name__] %}";
    imported(job, statement, &dict! { "__path__" => path, "__name__" => value })
}

/// Returns what `{% import_yaml %}` makes of a file.
#[function("jinja.import_yaml", example = "nginx/defaults.yaml")]
fn import_yaml(job: &Job, path: String) -> Result<Value> {
    imported(job, "{% import_yaml __path__ as imported %}", &dict! { "__path__" => path })
}

/// Returns what `{% import_json %}` makes of a file.
#[function("jinja.import_json", example = "nginx/defaults.json")]
fn import_json(job: &Job, path: String) -> Result<Value> {
    imported(job, "{% import_json __path__ as imported %}", &dict! { "__path__" => path })
}
