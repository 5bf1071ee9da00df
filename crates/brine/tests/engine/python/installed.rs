//! With Salt, and an extension from PyPI, installed for the interpreter.

use std::path::PathBuf;

use brine_testkit::{Json, json, salt_bins};

use super::script;
use crate::{Site, assert_says};

/// `scripts/install-salt` puts `saltext-apache` beside the releases of Salt.
fn with_salt(bin: PathBuf) -> Site {
    let mut site = Site::with_python(json!({"python_fallback": true}));
    let saltext = bin.ancestors().nth(2).unwrap().join("saltext");
    // The extension loads only where Apache seems to be.
    script(site.fleet.path("tools/apache2ctl"), "echo 'Server version: Apache/2.4.0'");
    let (tools, saltext, bin) = (site.fleet.path("tools"), saltext.display(), bin.display());
    let body = format!("PATH='{}':$PATH PYTHONPATH='{saltext}' exec '{bin}/python' \"$@\"", tools.display());
    site.minion.configure(json!({"python_interpreter": script(site.fleet.path("salt-python"), &body)}));
    site
}

#[test]
#[ignore = "needs Salt and saltext-apache"]
fn a_published_extension_runs_on_each_release_of_salt() {
    for bin in salt_bins() {
        let site = with_salt(bin).with(
            "site.sls",
            "web: {apache.configfile: [name: OUT/web.conf, config: [VirtualHost: [this: '*:80', ServerName: example.test]]]}",
        );
        let run = site.apply();
        assert_eq!(run.state("web")["result"], true, "{run:#?}");
        assert_says(&site.out("web.conf").unwrap(), &["<VirtualHost *:80>", "ServerName example.test"]);
        let manual = site.answer(&["sys.state_doc", "apache.configfile"]).to_string();
        assert_says(&manual, &["Served by Python", "saltext/apache/states/apache.py"]);
    }
}

#[test]
#[ignore = "needs Salt"]
fn salt_serves_what_is_not_native_until_the_fallback_is_turned_off() {
    let mut site = with_salt(salt_bins().pop().unwrap())
        .with("a.xml", "<a><b>text</b></a>")
        .with(
            "_modules/direct.py",
            "import salt.modules.test\ndef ask():\n    return salt.modules.test.cross_test('kit.count')",
        )
        .with(
            "site.sls",
            "#!py\ndef run():\n    return {'called': {'cmd.call': [{'func': lambda: 'from a function'}]}}",
        );
    site.answer(&["saltutil.sync_modules"]);
    let file = site.fleet.path("states/a.xml");
    let read = ["xml.get_value", file.to_str().unwrap(), "b"];
    assert_eq!(site.answer(&read), "text");
    assert_eq!(site.answer(&["direct.ask"]), 1);
    assert_eq!(site.apply().state("called")["comment"], "from a function");
    let recorded: Json = serde_json::from_str(include_str!("shimmed.json")).unwrap();
    assert_eq!(site.answer(&["shimmed.answers"]), recorded);

    let manuals = site.answer(&["sys.doc", "cmd", "xml"]);
    assert!(!manuals["cmd.run"].to_string().contains("Served by Python"));
    assert_says(&manuals["xml.get_value"].to_string(), &["Served by Python", "salt/modules/xml.py"]);

    site.minion.configure(json!({"python_fallback": false}));
    assert_says(&site.minion_says(&read), &["'xml.get_value' is not available."]);
    assert_eq!(site.answer(&["direct.ask"]), 1);
}
