//! `status`, `ps`, `disk` and `system`: what the running host is doing, and its clock, name and power.

mod checks;
mod disk;
mod kernel;
mod process;
mod ps;
mod status;
mod system;
