//! A parsed template, with every name already tied to where its value is kept.

use brine_value::{Str, Value};
use foldhash::HashMap;

use crate::output::Shape;
use crate::{NameKind, Syntax};

pub struct Code {
    pub source: Str,
    pub syntax: Syntax,
    pub root: Routine,
    pub blocks: HashMap<Str, Block>,
    pub macros: Vec<Macro>,
    pub loops: Vec<Loop>,
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable>,
    /// The filters and tests that must exist even if they never run.
    pub required: Vec<Requirement>,
}

/// An index into [`Code::scopes`].
pub type ScopeId = usize;
/// An index into [`Code::variables`].
pub type VariableId = usize;

/// A part of a template whose assignments do not outlast it.
pub struct Scope {
    pub parent: Option<ScopeId>,
    /// A scope that can be entered again before it is left has a set of slots for each entry, which
    /// the scopes within it share. This is how many; any other scope has `None`.
    pub own_slots: Option<usize>,
    /// The slot of the first of `names`. The others follow it.
    pub first_slot: usize,
    pub names: Vec<Str>,
}

/// One name as one scope sees it.
pub struct Variable {
    pub name: Str,
    /// Where it may have been assigned, innermost first.
    pub slots: Vec<Slot>,
    /// Whether to ask the template's context when all the slots are empty.
    pub from_context: bool,
    /// Whether assigning it also tells blocks, includes and importers.
    pub top_level: bool,
}

#[derive(Clone, Copy)]
pub struct Slot {
    /// How many sets of slots outward.
    pub hops: usize,
    pub index: usize,
}

pub struct Requirement {
    pub kind: NameKind,
    pub name: Str,
    pub line: u32,
}

/// Statements with a scope of their own.
pub struct Scoped {
    pub scope: ScopeId,
    pub body: Vec<Statement>,
}

/// The top level of a template, or a block.
pub struct Routine {
    pub inner: Scoped,
    /// `self`, if it is used.
    pub this: Option<VariableId>,
}

pub struct Block {
    pub routine: Routine,
    /// `super`, if it is used.
    pub parent: Option<VariableId>,
    pub required: bool,
}

pub struct Macro {
    /// The body of a `call` tag has none.
    pub name: Option<Str>,
    pub line: u32,
    pub parameters: Vec<Parameter>,
    pub caller: Option<VariableId>,
    pub varargs: Option<VariableId>,
    pub kwargs: Option<VariableId>,
    pub inner: Scoped,
}

pub struct Parameter {
    pub name: Str,
    pub variable: VariableId,
    pub default: Option<Expr>,
}

pub struct Loop {
    pub line: u32,
    /// Holds the filter, the body and the `else`. A recursive loop enters it at each level.
    pub scope: ScopeId,
    pub target: Target,
    pub filter: Option<(Target, Expr)>,
    pub recursive: bool,
    /// `loop`, if it is used.
    pub cursor: Option<VariableId>,
    pub each: Scoped,
    pub otherwise: Option<Scoped>,
}

pub enum Target {
    Variable(VariableId),
    /// `namespace.name`
    Member(VariableId, Str),
    Unpack(Vec<Target>),
}

pub struct Statement {
    pub line: u32,
    pub kind: Kind,
}

pub enum Kind {
    Text(Box<str>, Shape),
    Print(Expr),
    Do(Expr),
    If(Vec<Branch>),
    /// What to iterate, and an index into [`Code::loops`].
    For(Expr, usize),
    Break,
    Continue,
    Set(Target, Expr),
    Capture(Box<Capture>),
    With(Vec<(Target, Expr)>, Scoped),
    Autoescape(Expr, Scoped),
    /// The macro's name, and an index into [`Code::macros`].
    Macro(VariableId, usize),
    /// What to call, and the index of the macro that it gets as `caller`.
    Call(Box<Call>, usize),
    Include {
        names: Expr,
        context: Option<ScopeId>,
        ignore_missing: bool,
    },
    Import {
        name: Expr,
        context: Option<ScopeId>,
        imported: Imported,
    },
    Extends(Expr),
    Block {
        name: Str,
        context: Option<ScopeId>,
    },
    Profile(Expr, Vec<Statement>),
}

pub struct Branch {
    pub line: u32,
    pub test: Expr,
    pub body: Vec<Statement>,
}

/// Output that goes through filters, and then to a target or else on to the output.
pub struct Capture {
    pub inner: Scoped,
    pub filters: Vec<Applied>,
    pub target: Option<Target>,
}

pub enum Imported {
    Module(VariableId),
    Names(Vec<(Str, VariableId)>),
    /// The file's output, passed through the named filter.
    Data(VariableId, &'static str),
}

pub enum Expr {
    Constant(Value),
    Variable(VariableId),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<[Expr; 2]>),
    Attribute(Box<Expr>, Str),
    Item(Box<[Expr; 2]>),
    /// The sequence, then start, stop and step.
    Slice(Box<[Expr; 4]>),
    Call(Box<Call>),
    Filter(Box<(Expr, Applied)>),
    Test(Box<(Expr, Applied)>),
    Not(Box<Expr>),
    Negative(Box<Expr>),
    Positive(Box<Expr>),
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Concat(Vec<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    /// The test, then the two outcomes.
    Conditional(Box<[Expr; 3]>),
}

pub struct Call {
    pub callee: Expr,
    pub arguments: Arguments,
}

/// A filter or a test, with its arguments.
pub struct Applied {
    pub name: Str,
    pub arguments: Arguments,
}

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Expr>,
    pub keywords: Vec<(Str, Expr)>,
    /// `*list`
    pub more_positional: Option<Expr>,
    /// `**dict`
    pub more_keywords: Option<Expr>,
}

impl Arguments {
    /// The only argument, if it is given by position.
    pub fn lone(&self) -> Option<&Expr> {
        match (&self.positional[..], &self.keywords[..], &self.more_positional, &self.more_keywords) {
            ([only], [], None, None) => Some(only),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}
