//! Sources on a real HTTP server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use brine_testkit::json;

use crate::{Host, assert_fails};

const BODY: &str = "hello\n";
const MD5: &str = "b1946ac92492d2347c6235b4d2611184";

struct Server {
    address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                requests.lock().unwrap().push(head.split(" HTTP/").next().unwrap().to_owned());
                let _ = stream.write_all(answer(&head).as_bytes());
            }
        });
        server
    }

    /// The arguments of a state with this source.
    fn source(&self, path: &str, more: &str) -> String {
        format!("source: 'http://{}/{path}', {more}", self.address)
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn answer(head: &str) -> String {
    let sums = format!("{}  other\n{MD5}  hello\n", "0".repeat(32));
    let (status, body) = match head.split(' ').nth(1).unwrap() {
        "/hello" if head.to_lowercase().contains("if-none-match: \"1\"") => ("304 Not Modified", ""),
        "/hello" => ("200 OK\r\nETag: \"1\"", BODY),
        "/moved" => ("302 Found\r\nLocation: /hello", ""),
        "/sums" => ("200 OK", sums.as_str()),
        "/private" if head.contains("Basic bWU6aHVudGVyMg==") => ("200 OK", BODY),
        "/cut" => return "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhel".to_owned(),
        "/cut-chunks" => {
            return "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nhel\r\n".to_owned();
        }
        _ => ("404 Not Found", ""),
    };
    let sent = if head.starts_with("HEAD") { "" } else { body };
    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{sent}", body.len())
}

#[test]
fn a_file_with_the_right_hash_is_not_downloaded_again() {
    let (host, server) = (Host::new(), Server::start());
    let arguments =
        server.source("moved", &format!("source_hash: md5={}, keep_source: False", MD5.to_uppercase()));
    assert_eq!(
        host.single("file.managed", &arguments)["changes"],
        json!({"diff": "New file", "mode": "0644"})
    );
    assert_eq!(host.single("file.managed", &arguments)["changes"], json!({}));
    assert_eq!(
        (host.read("it"), server.take_requests()),
        (BODY.into(), vec!["GET /moved".into(), "GET /hello".into()])
    );

    host.write("it", "hullo\n");
    assert_eq!(
        host.single("file.managed", &arguments)["changes"]["diff"],
        "--- \n+++ \n@@ -1 +1 @@\n-hullo\n+hello\n"
    );
    assert_eq!(server.take_requests().len(), 2, "the download was not to be kept");
}

#[test]
fn the_first_source_that_exists_is_checked_against_its_line_in_a_list_of_hashes() {
    let (host, server) = (Host::new(), Server::start());
    let url = format!("http://{}", server.address);
    let state =
        host.single("file.managed", &format!("source: ['{url}/none', {{'{url}/hello': '{url}/sums'}}]"));
    assert_eq!((&state["result"], host.read("it")), (&json!(true), BODY.into()));
}

#[test]
fn an_etag_spares_the_body() {
    let (host, server) = (Host::new(), Server::start());
    let arguments = server.source("hello", "use_etag: True");
    host.single("file.managed", &arguments);
    host.write("it", "edited");
    host.single("file.managed", &arguments);
    assert_eq!((host.read("it"), server.take_requests().len()), (BODY.into(), 2));
}

#[test]
fn a_wrong_hash_a_cut_download_or_one_too_long_leaves_the_old_file() {
    let (mut host, server) = (Host::new(), Server::start());
    host.write("it", "old");
    let wrong = server.source("hello", &format!("source_hash: '{}'", "a".repeat(32)));
    assert_fails(&host.single("file.managed", &wrong), &format!("does not match actual checksum ({MD5})"));
    assert_fails(&host.preview("file.managed", &wrong), "does not match");
    assert_fails(&host.single("file.managed", &format!("{wrong}, template: jinja")), "does not match");
    // Twice, since a part that had been cached would now be trusted.
    for _ in 0..2 {
        assert_fails(
            &host.single("file.managed", &server.source("cut", "skip_verify: True")),
            "Failed to cache",
        );
    }
    host.minion.configure(json!({"http_max_body": 3}));
    assert_fails(&host.single("file.managed", &server.source("moved", "skip_verify: True")), "http_max_body");
    assert_eq!((host.read("it"), host.names()), ("old".into(), vec!["it".into()]));
}

#[test]
fn a_password_in_a_url_is_sent_and_never_shown() {
    let (host, server) = (Host::new(), Server::start());
    let state = |path: &str, more: &str| {
        crate::one_state(
            "file.managed",
            &format!("source: 'http://me:hunter2@{}/{path}', {more}", server.address),
        )
    };
    assert_eq!(host.apply(&state("private", "skip_verify: True"), &[]).code, 0);
    for failing in
        [state("none", "skip_verify: True"), state("private", &format!("source_hash: '{}'", "a".repeat(32)))]
    {
        let output = host.apply(&failing, &[]);
        assert_fails(&output.state("it"), "http://<redacted>@");
        assert!(!format!("{output:?}").contains("hunter2"), "{output:#?}");
    }
}

#[test]
fn an_archive_with_a_wrong_hash_or_a_cut_download_is_not_unpacked() {
    let (host, server) = (Host::new(), Server::start());
    host.write("it/app/file", "old");
    let extract = |path, more: &str| {
        let more = format!("archive_format: tar, overwrite: True, clean: True, {more}");
        host.single("archive.extracted", &server.source(path, &more))
    };
    assert_fails(&extract("hello", &format!("source_hash: '{}'", "a".repeat(32))), "does not match");
    assert_fails(&extract("cut", "skip_verify: True"), "Failed to cache");
    assert_eq!(host.read("it/app/file"), "old");
}

#[test]
fn nothing_that_takes_a_source_uses_a_wrong_or_a_cut_one() {
    let (host, server) = (Host::new(), Server::start());
    let path = host.write("it", "old\n").display().to_string();
    let takers = [
        ("file.managed", ""),
        ("file.append", ""),
        ("file.prepend", ""),
        ("file.blockreplace", "append_if_not_found: True"),
        ("file.patch", ""),
    ];
    let (wrong, right) = (format!("source_hash: '{}'", "a".repeat(32)), format!("source_hash: {MD5}"));
    let mut states = Vec::new();
    for (page, hash) in [("hello", &wrong), ("cut", &right), ("cut-chunks", &right)] {
        let source = server.source(page, hash);
        states.extend(takers.map(|(function, more)| format!("{function}: [name: {path}, {source}, {more}]")));
        states.push(format!("file.cached: [name: 'http://{}/{page}', {hash}]", server.address));
    }
    for page in ["cut", "cut-chunks"] {
        states.push(format!("file.managed: [name: {path}, {}]", server.source(page, "skip_verify: True")));
        states.push(format!("cmd.script: [{}]", server.source(page, "")));
        let url = format!("http://{}/{page}", server.address);
        assert_ne!(host.minion.call(&["cp.get_url", &url, &path]).code, 0);
    }
    let sls: String =
        states.iter().enumerate().map(|(index, state)| format!("s{index}: {{{state}}}\n")).collect();
    let output = host.apply(&sls, &[]);
    for (index, state) in states.iter().enumerate() {
        let ran = output.state(&format!("s{index}"));
        let cause = if state.contains("/cut") { "isconnected" } else { "match" };
        assert!(ran["result"] == false && ran["changes"] == json!({}), "{state}\n{ran:#}");
        assert_fails(&ran, cause);
    }
    assert_eq!((host.read("it"), host.names()), ("old\n".into(), vec!["it".into()]));
}
