//! A Brine minion under each release of Salt's master.

use brine_testkit::{Fleet, json, salt_bins};

use crate::{faults, give_pillar};

#[test]
#[ignore = "needs Salt"]
fn a_salt_master_runs_a_brine_minion() {
    for bin in salt_bins() {
        let fleet = Fleet::new();
        give_pillar(&fleet, "secret: plum");
        let options = json!({
            "user": brine_os::accounts::current_user_name(), "fileserver_list_cache_time": 0,
            // Salt 3008.4 cannot check a minion's signature unless it is told the algorithm.
            "require_minion_sign_messages": true, "drop_messages_signature_fail": true,
            "signing_algorithm": "PKCS1v15-SHA1",
        });
        let mut master = fleet.master(options).using(&bin).started();
        let options = json!({
            "sign_pub_messages": true, "encryption_algorithm": "OAEP-SHA224",
            "minion_sign_messages": true, "mine_functions": {"test.ping": []},
        });
        let minion = fleet.minion("node", &master, options).started();
        master.wait_for(&["node"]);
        assert_eq!(master.salt(&["node", "config.get", "secret"]).local(), "plum");
        faults::fetch_in_parallel(&fleet, &master);

        assert_eq!(minion.call(&["mine.update", "clear=True"]).local(), true);
        let output = minion.call(&["mine.get", "*", "test.ping"]);
        assert_eq!((output.local(), &*output.stderr), (json!({"node": true}), ""));

        let other = fleet.minion("other", &master, json!({"signing_algorithm": "PKCS1v15-SHA224"}));
        assert_eq!(other.call(&["--no-return-event", "config.get", "secret"]).local(), "plum");

        master.stop();
        master.start();
        master.wait_for(&["node"]);
    }
}
