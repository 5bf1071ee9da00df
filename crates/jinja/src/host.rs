//! What the program around the language supplies, and what it may ask in return.

use std::fmt;

use brine_value::{Args, Dict, Object, Result, Str, Value};

/// `value | name(args)`. The value and the arguments may be undefined: see [`Value::check_defined`].
pub type Filter = fn(&mut dyn Context, Value, Args) -> Result<Value>;
/// `value is name(args)`.
pub type Test = fn(&mut dyn Context, Value, Args) -> Result<bool>;

/// A global function that sees the render that calls it.
pub struct ContextFunction(pub fn(&mut dyn Context, Args) -> Result<Value>);

impl Object for ContextFunction {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

/// The render in progress, as a filter or a test sees it.
pub trait Context {
    fn filter(&mut self, name: &str, value: Value, args: Args) -> Result<Value>;

    fn test(&mut self, name: &str, value: Value, args: Args) -> Result<bool>;

    /// Calls a function, a method or a macro.
    fn call(&mut self, callee: &Value, args: Args) -> Result<Value>;

    /// `value.name`, which is undefined if there is no such thing.
    fn attribute(&mut self, value: &Value, name: &str) -> Result<Value>;

    /// `value[key]`, which is undefined if there is no such thing.
    fn item(&mut self, value: &Value, key: &Value) -> Result<Value>;

    /// An undefined value whose use fails with `message`.
    fn undefined(&self, message: &str) -> Value;

    /// Whether `{% autoescape true %}` is in force.
    fn autoescape(&self) -> bool;

    /// The `newline_sequence` of the template.
    fn newline(&self) -> &str {
        "\n"
    }

    /// Whether there is a filter or a test of this name.
    fn knows(&self, kind: NameKind, name: &str) -> bool;

    /// The globals, the variables and what the current template has set at its top level.
    fn variables(&self) -> Dict;

    /// Tells on which line of its input, counted from 1, a filter is about to fail.
    fn blame_line(&mut self, line: u32);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameKind {
    Filter,
    Test,
    Global,
}

/// Additions to the language. Each is looked up when it is used, and hides a built-in of its name.
pub trait Host {
    fn filter(&self, _name: &str) -> Option<Filter> {
        None
    }

    /// For where a filter's text would go unread: one that checks the same arguments, and gives no text.
    fn hollow_filter(&self, _name: &str) -> Option<Filter> {
        None
    }

    fn test(&self, _name: &str) -> Option<Test> {
        None
    }

    /// Asked after [`Environment::variables`] and [`Environment::globals`], at every use.
    fn global(&self, _name: &str) -> Option<Value> {
        None
    }

    /// Every name of one kind, from which a misspelt one gets its suggestion.
    fn names(&self, _kind: NameKind) -> Vec<&str> {
        Vec::new()
    }

    /// Asked every so often. An error ends the render.
    fn proceed(&self) -> Result<()> {
        Ok(())
    }

    /// Writes `{{ value }}` for a list, tuple, dict or set. `out` fails once the output is too large.
    fn print(&self, value: &Value, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, "{value}")
    }
}

/// A template's text, as a [`Loader`] found it.
#[derive(Debug, Clone)]
pub struct Source {
    /// What errors and the line map call the file.
    pub name: Str,
    pub text: Str,
}

/// Finds the files that a template includes, imports or extends.
pub trait Loader {
    /// The name to load when the file called `importer` asks for `name`.
    fn resolve(&self, name: &Str, _importer: &str) -> Str {
        name.clone()
    }

    /// Gives `None` if there is no such file. A name that was found is not asked for again. What this
    /// changes in `globals` is seen by the files imported without context from then on, this one too.
    fn load(&self, name: &str, globals: &Dict) -> Result<Option<Source>>;
}

/// A host that adds nothing, and a loader that finds nothing.
#[derive(Debug, Clone, Copy)]
pub struct Plain;

impl Host for Plain {}

impl Loader for Plain {
    fn load(&self, _name: &str, _globals: &Dict) -> Result<Option<Source>> {
        Ok(None)
    }
}

/// Everything that one render may see.
#[derive(Clone)]
pub struct Environment<'a> {
    pub host: &'a dyn Host,
    pub loader: &'a dyn Loader,
    /// Seen by every file, even one imported without context. A file sees them as they were when it
    /// began to run, so the top template does not see what the loader changes.
    pub globals: Dict,
    /// Seen by the top template and the files that share its context. They hide globals.
    pub variables: Dict,
    /// Makes an undefined value print as nothing, count as false and iterate as empty.
    pub allow_undefined: bool,
    /// Whether [`Rendered::lines`](crate::Rendered::lines) is wanted.
    pub maps_lines: bool,
}

impl Default for Environment<'_> {
    fn default() -> Self {
        Self {
            host: &Plain,
            loader: &Plain,
            globals: Dict::new(),
            variables: Dict::new(),
            allow_undefined: false,
            maps_lines: true,
        }
    }
}
