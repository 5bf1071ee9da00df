//! The Jinja template language, over Python-like values.
