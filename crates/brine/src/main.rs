//! Salt, rebuilt as one executable.
fn main() {}
