//! Any pattern compiles or fails, and matches itself once it is escaped.

#![no_main]

use brine_text::regex::{self, Flags, Regex};

libfuzzer_sys::fuzz_target!(|input: (&str, &str)| {
    let (pattern, subject) = input;
    if let Ok(compiled) = Regex::new(pattern, Flags::NONE) {
        let _ = compiled.search(subject);
    }
    let literal = Regex::new(&regex::escape(pattern), Flags::NONE).unwrap();
    assert!(literal.full_match(pattern).unwrap().is_some());
});
