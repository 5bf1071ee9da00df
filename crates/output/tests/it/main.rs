//! `recorded.json` holds what Salt 3008.4's outputters print for each case.

use brine_config::{Options, Role};
use brine_output::{Outputter, Settings};
use brine_value::{Args, Dict, Value, dict};

fn render(data: &Value, outputter: &str, options: &Dict) -> String {
    let all = Options::from_dict(Role::Master, options).unwrap();
    let settings = Settings::new(&all, options.flag("color"), &Args::default()).unwrap();
    brine_output::render(data, outputter.parse().unwrap(), false, &settings).unwrap().concat()
}

#[test]
fn output_equals_salts() {
    let recorded = brine_text::json::parse(include_str!("recorded.json")).unwrap();
    let cases: Vec<Dict> = recorded.get("cases").unwrap().to().unwrap();
    assert!(cases.len() > 30);
    for case in cases {
        let text = |name| case.get_str(name).unwrap().to_string();
        let (data, options) =
            (recorded.get("data").unwrap().get(&text("data")).unwrap(), case.get_dict("options").unwrap());
        assert_eq!(
            render(&data, &text("outputter"), &options),
            text("expected"),
            "{} {options:?}",
            text("outputter")
        );
    }
}

#[test]
fn quiet_prints_nothing() {
    assert_eq!(render(&dict! { "web1" => true }.into(), "quiet", &Dict::new()), "");
}

#[test]
fn a_result_that_is_not_states_is_shown_nested() {
    let data = dict! { "web1" => dict! { "a" => 1 } }.into();
    assert_eq!(render(&data, "highstate", &Dict::new()), "web1:\n    ----------\n    a:\n        1");
}

#[test]
fn a_minion_cannot_drive_the_terminal() {
    let state = dict! { "result" => true, "comment" => "\x1b[2J", "changes" => dict! { "\x1b[2J" => 1 } };
    let data = dict! { "web1" => dict! { "a_|-\x1b[2J_|-c_|-d" => state } }.into();
    assert!(!render(&data, "highstate", &Dict::new()).contains('\x1b'));
}

#[test]
fn an_unknown_outputter_or_mode_fails_by_name() {
    assert!("table".parse::<Outputter>().unwrap_err().message.contains("table"));
    let options = Options::from_dict(Role::Master, &dict! { "state_output" => "tresse" }).unwrap();
    assert!(Settings::new(&options, false, &Args::default()).err().unwrap().message.contains("tresse"));
}
