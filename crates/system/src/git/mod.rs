//! `git`: repositories and working copies, through the `git` program.

mod config;
mod functions;
mod repository;
mod runner;
mod states;
mod url;
