//! Outputters.
