//! Each release of Salt as a minion of Brine.

use brine_testkit::{Fleet, json, salt_bins};

#[test]
#[ignore = "needs Salt"]
fn salt_minions_work_through_a_rotation_and_a_restart() {
    for bin in salt_bins() {
        let fleet = Fleet::new();
        let motd = fleet.path("out/motd");
        fleet.write_pillar("top.sls", "base: {web: [web]}");
        fleet.write_pillar("web.sls", "word: ahoy");
        fleet.write_state("top.sls", "base: {'*': [motd]}");
        fleet.write_state("motd.jinja", "{{ pillar.word }} {{ grains.role }}");
        let managed = json!([{"name": motd}, {"source": "salt://motd.jinja"}, {"template": "jinja"}]);
        fleet.write_state("motd.sls", json!({"motd": {"file.managed": managed}}).to_string());
        let mut master =
            fleet.master(json!({"timeout": 100, "master_sign_pubkey": true, "file_recv": true})).started();
        let options = json!({
            "grains": {"role": "front"}, "user": brine_os::accounts::current_user_name(),
            "sign_pub_messages": true, "verify_master_pubkey_sign": true,
        });
        let mut minion = fleet.minion("web", &master, options).using(&bin);
        let signer = std::fs::read(master.pki_dir().join("master_sign.pub")).unwrap();
        brine_testkit::write(minion.pki_dir().join("master_sign.pub"), signer);
        minion.start();
        master.wait_for(&["web"]);

        assert_eq!(master.salt(&["-G", "role:front", "state.apply"]).state("motd")["result"], true);
        assert_eq!(master.salt(&["-I", "word:ahoy", "cp.push", motd.to_str().unwrap()]).local(), true);
        let pushed = master.root.join(format!("var/cache/salt/master/minions/web/files{}", motd.display()));
        assert_eq!(std::fs::read_to_string(pushed).unwrap().trim_end(), "ahoy front");
        assert_eq!(master.runner(&["manage.present"]).json(), json!(["web"]));

        brine_testkit::write(master.pki_dir().join("minions/gone"), "");
        assert_eq!(master.key(&["-y", "-d", "gone"]).code, 0);
        assert_eq!(master.salt(&["web", "test.ping"]).local(), true);
        assert!(master.stop().success());
        master.start();
        master.wait_for(&["web"]);
        assert_eq!(master.logs(), "", "{}", bin.display());
    }
}
