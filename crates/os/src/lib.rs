//! The operating system's primitives: atomic files, accounts, child processes and digests.
