//! `cp.*`.

use std::fs::read_to_string;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use brine_testkit::json;

use crate::Site;

fn site() -> Site {
    Site::new(&[
        ("states/d/a.txt", "a\n"),
        ("states/d/sub/b.conf", "{{ word }} {{ grains.role }}\n"),
        ("states/d2/init.sls", ""),
        ("dev/d/a.txt", "dev\n"),
    ])
    .with(json!({"file_roots": {"base": ["@/states"], "dev": ["@/dev"]}}))
}

#[test]
fn the_file_server_is_listed_and_read() {
    let values = site().evaluate(&[
        "salt.cp.envs()",
        "salt.cp.list_states()",
        "salt.cp.list_master(prefix='d/s')",
        "salt.cp.list_master_dirs()",
        "salt.cp.get_file_str('salt://d/a.txt?saltenv=dev')",
        "salt.cp.get_url('salt://d/a.txt', None)",
        "salt.cp.hash_file('salt://d/a.txt').hsum[:8]",
        "[salt.cp.hash_file('salt://none'), salt.cp.get_file_str('salt://none'), salt.cp.stat_file('salt://none')]",
    ]);
    assert_eq!(
        values,
        json!([
            ["base", "dev"],
            ["d2"],
            ["d/sub/b.conf"],
            ["d", "d/sub", "d2"],
            "dev\n",
            "a\n",
            "87428fc5",
            ["", false, null],
        ])
    );
}

#[test]
fn files_folders_and_templates_are_copied() {
    let site = site();
    let out = site.path("out");
    let values = site.evaluate(&[
        &format!("salt.cp.get_file('salt://d/a.txt', '{out}/new/a')"),
        &format!("salt.cp.get_file('salt://d/a.txt', '{out}/{{{{ grains.role }}}}/a', makedirs=True, template='jinja')"),
        &format!("salt.cp.get_file('salt://none', '{out}/none')"),
        &format!("salt.cp.get_dir('salt://d/sub', '{out}')"),
        &format!("salt.cp.get_template('salt://d/sub/b.conf', '{out}/b', word='hi')"),
    ]);
    assert_eq!(
        values,
        json!([false, format!("{out}/web/a"), "", [format!("{out}/sub/b.conf")], format!("{out}/b")])
    );
    assert_eq!(read_to_string(format!("{out}/web/a")).unwrap(), "a\n");
    assert_eq!(read_to_string(format!("{out}/b")).unwrap(), "hi web\n");
}

#[test]
fn the_cache_follows_the_file_server() {
    let site = site();
    let cached = site.path("solo/var/cache/salt/minion/files/base/d/a.txt");
    let values = site.evaluate(&[
        "salt.cp.is_cached('salt://d/a.txt')",
        "salt.cp.cache_dir('salt://d', exclude_pat='E@conf$')",
        "salt.cp.is_cached('salt://d/a.txt')",
        "salt.cp.cache_file('salt://none')",
    ]);
    assert_eq!(values, json!(["", [cached], cached, false]));
    site.fleet.write_state("d/a.txt", "b\n");
    assert_eq!(site.call(&["cp.cache_file", "salt://d/a.txt"]), cached);
    assert_eq!(read_to_string(cached).unwrap(), "b\n");
}

#[test]
fn salt_cp_writes_whole_files_and_chunks() {
    let site = site();
    let out = site.path("out");
    let values = site.evaluate(&[
        &format!("salt.cp.recv({{'/from/whole': 'all'}}, '{out}')"),
        &format!("salt.cp.recv({{'/from/whole': 'all'}}, '{out}/no/such')"),
        &format!("salt.cp.recv_chunked('{out}/new/parts', 'b25l', compressed=False)"),
        &format!("salt.cp.recv_chunked('{out}/new/parts', 'dHdv', append=True, compressed=False)"),
    ]);
    assert_eq!(values, json!([{format!("{out}/whole"): true}, "Destination unavailable", true, true]));
    assert_eq!(read_to_string(format!("{out}/new/parts")).unwrap(), "onetwo");
}

#[test]
fn a_web_file_is_cached_and_not_fetched_again_if_its_hash_is_known() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/a.txt", server.local_addr().unwrap());
    let once = std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        BufReader::new(&client)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .for_each(drop);
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na\n").unwrap();
    });
    let site = site();
    let cached = site.call(&["cp.cache_file", &url]);
    once.join().unwrap();
    assert_eq!(read_to_string(cached.as_str().unwrap()).unwrap(), "a\n");
    assert_eq!(
        site.call(&["cp.cache_file", &url, "source_hash=md5=60b725f10c9c85c70d97880dfe8191b3"]),
        cached
    );
}
