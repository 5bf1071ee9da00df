//! Real daemons and commands in scratch folders, for tests and benchmarks.
