//! The master daemon, its runners and its local client.
