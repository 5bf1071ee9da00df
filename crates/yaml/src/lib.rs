//! Salt's dialect of YAML, read and written.
