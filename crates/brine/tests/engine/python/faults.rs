//! Extensions that fail, in each way that they can.

use brine_testkit::json;

use crate::{Site, assert_says};

#[test]
fn an_exception_fails_its_call_with_the_users_traceback() {
    let site = Site::with_python(json!({}));
    let failed = site.minion.call(&["kit.divide"]);
    assert_eq!(failed.code, 1);
    assert_says(&failed.stderr, &["Traceback", "kit_impl.py\", line", "return 1 / 0", "ZeroDivisionError"]);
    assert!(!failed.stderr.contains("brine_host"), "{failed:#?}");
    assert_eq!(site.minion.call(&["kit.refuse"]).stderr, "Error running 'kit.refuse': not today\n");
    assert_says(
        &site.minion_says(&["kit.list"]),
        &["Passed invalid arguments", "missing 1 required positional"],
    );
}

#[test]
fn a_state_that_raises_or_crashes_fails_alone() {
    let site = Site::with_python(json!({}))
        .with("site.sls", "a: note.broken\nb: note.crashed\nc: {note.written: [name: OUT/c, text: c]}");
    let run = site.apply();
    let comment = |id| run.state(id)["comment"].to_string();
    assert_says(
        &comment("a"),
        &["An exception occurred in this state: Traceback", "note.py", "KeyError: 'a'"],
    );
    assert_says(&comment("b"), &["The Python process", "exited with status 3"]);
    assert_eq!((site.out("c").as_deref(), site.starts()), (Some("C\n"), 2));
}

#[test]
fn what_an_extension_prints_stays_out_of_the_result() {
    let said = Site::with_python(json!({})).minion.call(&["kit.chatter"]);
    assert_eq!(said.local(), "said");
    assert_says(&said.stderr, &["printed", "by a child", "[WARNING ] logged here"]);
}

#[test]
fn a_module_that_does_not_load_says_why_and_what_to_install() {
    let mut site = Site::with_python(json!({}))
        .with("_modules/needy.py", "import absent_library")
        .with("_modules/deep.py", "import salt.crypt")
        .with("_modules/garbled.py", "def broken(:");
    site.answer(&["saltutil.sync_modules"]);
    for (function, why) in [
        ("shy.hello", "'shy' __virtual__ returned False: it needs a mainframe"),
        ("needy.hello", "Install the package that provides 'absent_library' for "),
        ("deep.hello", "-m pip install salt"),
        ("garbled.hello", "garbled.py, line 1"),
    ] {
        assert_says(&site.minion_says(&[function]), &[why]);
    }
    site.minion.configure(json!({"python_interpreter": "/absent/python3"}));
    assert_says(&site.minion_says(&["kit.count"]), &["/absent/python3 was not found. Install python3"]);
    assert_eq!(site.minion.call(&["test.ping"]).stderr, "");
    site.minion.configure(json!({"python_interpreter": "false"}));
    assert_says(&site.minion_says(&["kit.count"]), &["exited with status 1"]);
}
