mod differences;
mod machine;
mod properties;
mod recorded;

use std::sync::{Arc, OnceLock};

use brine_jinja::{Environment, Filter, Host, Syntax, Template, Test};
use brine_value::{Args, Object, Value, dict};

struct Salt;

impl Host for Salt {
    fn filter(&self, name: &str) -> Option<Filter> {
        brine_filters::filter(name)
    }

    fn test(&self, name: &str) -> Option<Test> {
        brine_filters::test(name)
    }

    fn global(&self, name: &str) -> Option<Value> {
        brine_filters::global(name)
    }
}

struct Recorder(Arc<OnceLock<String>>);

impl Object for Recorder {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> brine_value::Result<Value> {
        self.0.get_or_init(|| args.positional[0].repr());
        Ok(Value::None)
    }
}

/// The `repr` of an expression, which may follow statements, or `! ` and the first line of its error.
fn evaluate_with(case: &str, subject: impl Into<Value>) -> String {
    let (statements, expression) = case.split_at(case.rfind("%} ").map_or(0, |at| at + 3));
    let seen = Arc::new(OnceLock::new());
    let variables = dict! { "record" => Value::object(Recorder(seen.clone())), "it" => subject.into() };
    let source = format!("{statements}{{% do record({expression}) %}}");
    let environment = Environment { host: &Salt, variables, ..Environment::default() };
    match Template::parse("case", &source, &Syntax::default())
        .and_then(|template| template.render(&environment))
    {
        Ok(_) => seen.get().unwrap().clone(),
        Err(error) => format!("! {}", error.message.lines().next().unwrap_or_default().trim_end()),
    }
}

fn evaluate(case: &str) -> String {
    evaluate_with(case, ())
}
