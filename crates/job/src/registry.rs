//! Every execution function that is linked into the program.

use std::sync::LazyLock;

use brine_value::{Args, Result, Value};
use foldhash::HashMap;

use crate::{Bound, Index, Job, Named, Signature};

/// Made by [`function`](crate::function). A runner is one whose first argument is not a job.
pub struct Function<Caller = Job> {
    pub signature: Signature,
    /// How commands show its result unless told otherwise; empty for the default.
    pub outputter: &'static str,
    #[doc(hidden)]
    pub body: fn(&Caller, &mut Bound<'_>) -> Result<Value>,
}

impl Function {
    pub fn find(name: &str) -> Option<&'static Self> {
        INDEX.find(name)
    }
}

impl<Caller> AsRef<Signature> for Function<Caller> {
    fn as_ref(&self) -> &Signature {
        &self.signature
    }
}

impl<Caller> Function<Caller> {
    pub fn call(&self, caller: &Caller, args: Args) -> Result<Value> {
        (self.body)(caller, &mut self.signature.bind(args)?)
    }
}

#[doc(hidden)]
#[linkme::distributed_slice]
pub static FUNCTIONS: [Named<Function>];

pub(crate) static INDEX: LazyLock<Index<Function>> = LazyLock::new(|| Index::new(&FUNCTIONS));

/// By name and by alias, in no order. Those of drivers are left out.
pub fn functions() -> &'static HashMap<&'static str, &'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| INDEX.listed());
    &BY_NAME
}
