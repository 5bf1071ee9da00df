//! JSON as Python reads and writes it.

mod dump;
mod parse;

pub use dump::{Style, dump, dump_in_pieces};
pub use parse::{SyntaxError, parse, parse_prefix};

#[cfg(test)]
mod tests {
    use brine_value::{Value, dict, list};

    use super::*;

    #[test]
    fn dumps_match_python() {
        let data = Value::from(dict! { "b" => list![1, 1e16, ()], "a" => "é😀\n\x7f", "c" => dict! {} });
        let compact = r#"{"b": [1, 1e+16, null], "a": "\u00e9\ud83d\ude00\n\u007f", "c": {}}"#;
        assert_eq!(dump(&data, &Style::default()).unwrap(), compact);
        let style = Style { sort_keys: true, ensure_ascii: false, ..Style::indented(1) };
        let indented = "{\n \"a\": \"é😀\\n\x7f\",\n \"b\": [\n  1,\n  1e+16,\n  null\n ],\n \"c\": {}\n}";
        assert_eq!(dump(&data, &style).unwrap(), indented);
        assert_eq!(parse(compact).unwrap(), data);
        let keys = dict! { 2 => f64::NAN, () => true, false => 0 };
        assert_eq!(dump(&keys.into(), &Style::default()).unwrap(), r#"{"2": NaN, "null": true, "false": 0}"#);
    }

    #[test]
    fn errors_match_python() {
        for (text, message) in [
            ("", "Expecting value: line 1 column 1 (char 0)"),
            ("[1,\n]", "Expecting value: line 2 column 1 (char 4)"),
            ("{\"é\" 1}", "Expecting ':' delimiter: line 1 column 6 (char 5)"),
            ("{\"a\": 1,}", "Expecting property name enclosed in double quotes: line 1 column 9 (char 8)"),
            ("01", "Extra data: line 1 column 2 (char 1)"),
            ("\"a", "Unterminated string starting at: line 1 column 1 (char 0)"),
            ("\"a\n\"", "Invalid control character at: line 1 column 3 (char 2)"),
        ] {
            assert_eq!(parse(text).unwrap_err().to_string(), message);
        }
    }

    #[test]
    fn nesting_is_limited() {
        assert!(parse(&"[".repeat(100_000)).unwrap_err().problem.contains("nested"));
    }
}
