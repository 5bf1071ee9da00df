//! Functions and states that read and change the host.
