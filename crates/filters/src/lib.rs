//! Salt's own Jinja filters, tests and globals.
