//! Every execution function that is linked into the program.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use brine_value::{Args, Result, Value};
use foldhash::{HashMap, HashMapExt};

use crate::device::is_drivers;
use crate::{Bound, Job, Signature};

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
        // Most commands look for two or three, and are spared making the index.
        static SEARCHES_LEFT: AtomicU8 = AtomicU8::new(8);
        let search = |left: u8| left.checked_sub(1);
        if !is_drivers(name) && SEARCHES_LEFT.fetch_update(Relaxed, Relaxed, search).is_err() {
            return functions().get(name).copied();
        }
        inventory::iter::<Registered>
            .into_iter()
            .map(|entry| entry.0)
            .find(|it| it.signature.names.contains(&name))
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
pub struct Registered(pub &'static Function);

inventory::collect!(Registered);

/// By name and by alias, in no order. Those of drivers are left out.
pub fn functions() -> &'static HashMap<&'static str, &'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
        let all = inventory::iter::<Registered>.into_iter();
        let mut by_name = HashMap::with_capacity(all.clone().count());
        let all = all.filter(|entry| !entry.0.signature.names.iter().any(|name| is_drivers(name)));
        by_name.extend(all.flat_map(|entry| entry.0.signature.names.iter().map(|name| (*name, entry.0))));
        by_name
    });
    &BY_NAME
}
