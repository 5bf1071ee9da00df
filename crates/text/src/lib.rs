//! Python's text machinery: methods, formatting, regular expressions, codecs and JSON.
