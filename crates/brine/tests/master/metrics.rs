//! `/metrics` and `/health`.

use std::net::TcpStream;

use brine_testkit::{Fleet, json, wait_until};

use crate::http::Client;

#[test]
fn metrics_are_off_until_asked_for_and_then_count() {
    let fleet = Fleet::new();
    let client = Client { port: fleet.free_port(), certificate: None };
    let metrics = |enabled: bool| json!({"metrics": {"enabled": enabled, "exporter": "prometheus", "prometheus": {"port": client.port}}});
    let mut master = fleet.master(metrics(false)).started();
    master.salt(&["*", "test.ping"]);
    assert!(TcpStream::connect(("127.0.0.1", client.port)).is_err());

    master.kill();
    master.configure(metrics(true));
    master.configure(json!({"fileserver_backend": ["gitfs"], "gitfs_remotes": [fleet.path("gone")]}));
    master.start();
    let _minion = fleet.minion("web", &master, json!({})).started();
    master.wait_for(&["web"]);
    master.salt(&["web", "test.echo", "x"]);
    master.salt(&["web", "no.such"]);
    let expected = [
        r#"salt_jobs_published_total{fun="test.echo"} 1"#,
        r#"salt_jobs_completed_total{fun="test.echo",success="true"} 1"#,
        r#"salt_jobs_completed_total{fun="no.such",success="false"} 1"#,
        r#"salt_job_duration_milliseconds_count{fun="test.echo"} 1"#,
        r#"salt_master_requests_handled_total{cmd="_pillar"} "#,
        r#"salt_auth_attempts_total{result="success"} "#,
        r#"brine_keys{folder="minions"} 1"#,
        r#"copy="0"} 1"#,
        "salt_master_connected_minions_count 1",
    ];
    for line in expected {
        wait_until(line, || client.get("/metrics", &[]).body.contains(line));
    }
    let health = client.get("/health", &[]);
    let checks = json!({"store": true, "keys": true, "git": false});
    assert_eq!((health.status, health.json()), (200, json!({"status": "degraded", "checks": checks})));

    let accepted = master.pki_dir().join("minions");
    std::fs::rename(&accepted, fleet.path("away")).and_then(|()| std::fs::write(&accepted, "")).unwrap();
    assert_eq!(client.get("/health", &[]).status, 503);
}
