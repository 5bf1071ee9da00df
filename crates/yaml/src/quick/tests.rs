//! Whatever the quick reader takes, libyaml must read alike.

use crate::Dicts;
use crate::load::load_with_libyaml;

const USUAL: &str = r#"---
# A comment
include: [a.b, .c]
/etc/motd:   # another
  file.managed:
    - source: salt://motd?saltenv=base
    - mode: "0644"
    - context: {"site": {"port": 80, "on": true, "to": null, "s": "a\"\u00e9\n"}, list: [1, -2.5, 'it''s', ],}
    - require:
      - pkg: vim
      -
        file: café
    - - nested
      - ~
    -
    - contents: |
        first

          indented # kept
    - note: >-

        one
        two

        three
          four
        five

    - kept: |+
        a

  empty:
  0644: [
    x:1,  # why
    {a: b c
      /d

  'e}, 'f  

     g', "h\t 
 i"
  ]
'quoted key' : yes
late: |+
  text

later: 'one
two'
"#;

/// Tells whether the quick reader took it.
fn agrees(text: &str) -> bool {
    let pieces = super::has_plain_characters(text)
        .then(|| super::read_in_pieces(text, true, text.len() / 4))
        .flatten();
    let Some(quick) = pieces.or_else(|| super::read(text, true)) else { return false };
    let full = load_with_libyaml(text, Dicts::Ordered).map(|value| value.repr());
    assert_eq!(Ok(quick.repr()), full.map_err(|error| error.to_string()), "for {text:?}");
    true
}

const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n ", "\n  ", "\n    ", " ", "  ", "- ", "- ", "-", ": ", ": ", ":", ":\n", "a", "b",
    "c: ", "d:", "1", "é", "#", " #", "'", "\"", "\\", "[", "]", "{", "}", ",", ", ", "|", "|\n", ">\n",
    "|-", ">+", "|2", "\t", "?", "&", "*", "!", "%", "---", "...", "<<", "=", "~", "''", "\"x\"", "\r",
    "\u{85}", "\\u", ".",
];

fn rounds() -> usize {
    std::env::var("BRINE_TEST_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap())
}

#[test]
fn the_usual_forms_are_taken() {
    assert!(agrees(USUAL));
    assert!(super::Reader::new(USUAL, true).document().is_some());
    assert!(super::read_in_pieces(USUAL, true, USUAL.len() / 4).is_some());
}

#[test]
fn damaged_documents_are_read_alike_or_left() {
    let mut random = fastrand::Rng::with_seed(1);
    let taken = (0..rounds()).filter(|_| {
        let mut text = USUAL.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let most = [0, 3, 60, 600][random.usize(..4)];
            let end = text.floor_char_boundary(start + random.usize(..=most));
            text.replace_range(
                start..end,
                if random.bool() { "" } else { PIECES[random.usize(..PIECES.len())] },
            );
        }
        agrees(&text)
    });
    assert!(taken.count() > rounds() / 10);
}

#[test]
fn scraps_of_syntax_are_read_alike_or_left() {
    let mut random = fastrand::Rng::with_seed(2);
    let taken = (0..rounds() * 10).filter(|_| {
        let start = ["", "k: ", "k:\n  - ", "k: |\n  ", "- >\n ", "{k: ", "["][random.usize(..7)];
        let pieces: String = (0..random.usize(..10)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        let end =
            [("{k: ", "}"), ("[", "]")].into_iter().find(|(open, _)| *open == start).unwrap_or_default().1;
        agrees(&[start, &pieces, end].concat())
    });
    assert!(taken.count() > rounds());
}
