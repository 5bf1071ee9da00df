//! What a running job may reach, and the registry of functions.

pub mod device;
pub mod extension;
mod index;
pub mod input;
mod job;
mod lookout;
mod lull;
mod outcome;
mod registry;
mod rendering;
mod signature;
mod uplink;
mod warden;

pub use brine_macros::{Parameters, function, state};
pub use index::{Index, Named};
pub use job::{ChildSettings, Job, JobInfo};
#[doc(hidden)]
pub use linkme;
pub use lookout::{Lookout, Still};
pub use lull::Lull;
pub use outcome::{Failure, Outcome};
pub use registry::{FUNCTIONS, Function, functions};
pub use signature::{Bound, Parameter, ParameterRole, Parameters, Signature};
pub use uplink::{Events, MineRequest, PillarRequest, Uplink};
pub use warden::Warden;
