//! The `http` functions and states, against a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use brine_testkit::{Json, json};

use crate::{Host, assert_fails};

/// Answers with each status in turn, and then with the last. Returns its URL and the requests.
fn serve(statuses: &'static [&'static str]) -> (String, Receiver<String>) {
    serve_body(statuses, "{\"up\": 1}")
}

fn serve_body(statuses: &'static [&'static str], body: &'static str) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}/", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || {
        let statuses = statuses.iter().chain(statuses.last().into_iter().cycle());
        for (stream, status) in listener.incoming().flatten().zip(statuses) {
            let (mut reader, mut request) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut request).unwrap() > 2 {}
            request.make_ascii_lowercase();
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let _ = sender.send(request);
            let head = "Connection: close\r\nContent-Type: application/json\r\nContent-Length";
            let _ = write!(&stream, "HTTP/1.1 {status}\r\n{head}: {}\r\n\r\n{body}", body.len());
        }
    });
    (url, requests)
}

fn state(host: &Host, function: &str, url: &str, arguments: &str, flags: &[&str]) -> Json {
    host.apply(&format!("it: {{http.{function}: [name: '{url}', {arguments}]}}"), flags).state("it")
}

#[test]
fn a_query_sends_rendered_files_and_saves_the_answer() {
    let (host, (url, requests)) = (Host::new(), serve(&["200 OK"]));
    let file = |argument: &str, text: &str| format!("{argument}={}", host.write(argument, text).display());
    let files = [file("data_file", "n={{ n }}"), file("header_file", "X-A: b\n"), file("text_out", "")];
    let mut words = vec!["http.query", &url, "method=POST", "decode=True", "status=True", "auth=[me, pw]"];
    words.extend(["data_render=True", "data_renderer=jinja", "template_dict={n: 7}"]);
    words.extend(files.iter().map(String::as_str));
    assert_eq!(
        host.minion.call(&words).local(),
        json!({"body": "{\"up\": 1}", "status": 200, "dict": {"up": 1}})
    );
    let request = requests.recv().unwrap();
    assert!(request.starts_with("post / ") && request.ends_with("\r\nn=7"), "{request}");
    assert!(request.contains("x-a: b\r\n") && request.contains("authorization: basic "), "{request}");
    assert_eq!(host.read("text_out"), "{\"up\": 1}");
}

#[test]
fn states_word_their_findings_as_salt_does() {
    let (host, (url, _requests)) = (Host::new(), serve(&["200 OK"]));
    for (arguments, result, comment) in [
        ("match: up, status: 200", true, "Match text \"up\" was found. Status 200 was found."),
        ("match: down, status: 200", false, "Match text \"down\" was not found. Status 200 was found."),
        ("match: u., match_type: pcre", true, "Match pattern \"u.\" was found."),
        ("status: '3..', status_type: pcre", false, "Status pattern \"3..\" was not found."),
        ("status: [201, 200], status_type: list", true, "Status 200 was found."),
        ("status: [201, 202], status_type: list", false, "Statuses [201, 202] were not found."),
        ("method: GET", false, " Either match text (match) or a status code (status) is required."),
    ] {
        let state = state(&host, "query", &url, arguments, &[]);
        assert_eq!((&state["result"], &state["comment"]), (&json!(result), &json!(comment)));
    }
    let unlisted = state(&host, "query", &url, "match: up, status: [201], status_type: list", &[]);
    assert_fails(&unlisted, "Statuses [201] were not found");
    assert_fails(&state(&host, "query", &url, "status: 200, status_type: glob", &[]), "not 'glob'");
    assert_fails(&state(&host, "query", &url, "status: 200, cert: /a.pem", &[]), "does not implement 'cert'");
}

#[test]
fn waiting_ends_with_the_first_good_answer_or_the_time() {
    let (host, (url, requests)) = (Host::new(), serve(&["503 Busy", "202 Accepted", "200 OK"]));
    let waited = state(&host, "wait_for_successful_query", &url, "status: 200, request_interval: 0.01", &[]);
    assert_eq!((&waited["result"], &waited["data"]["status"]), (&json!(true), &json!(200)));
    assert_eq!(requests.try_iter().count(), 3);
    let (url, _requests) = serve(&["404 Not Found"]);
    let answer = host.minion.call(&["http.wait_for_successful_query", &url, "wait_for=0.2"]).local();
    assert_eq!(answer["error"], "HTTP 404: Not Found");
}

#[test]
fn a_dry_run_asks_only_the_test_url_and_does_not_wait() {
    let (host, (url, requests)) = (Host::new(), serve(&["200 OK"]));
    let dry = state(&host, "wait_for_successful_query", &url, "status: 200", &["test=True"]);
    assert_eq!(
        (&dry["result"], &dry["comment"]),
        (&Json::Null, &json!("Status 200 was not found. (TEST MODE)"))
    );
    let dry = state(&host, "query", &url, &format!("status: 200, test_url: '{url}t'"), &["test=True"]);
    assert_eq!(dry["comment"], format!("Status 200 was found. (TEST MODE, TEST URL WAS: {url}t)"));
    let requests: Vec<_> = requests.try_iter().collect();
    assert!(matches!(&requests[..], [only] if only.starts_with("get /t ")), "{requests:?}");
}

#[test]
fn a_bundle_is_replaced_only_by_a_whole_one() {
    const PEM: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let host = Host::new();
    let target = host.write("ca.pem", "old");
    let update = |more: &[&str]| {
        host.minion.call(&[&["http.update_ca_bundle", target.to_str().unwrap()][..], more].concat())
    };
    let merge = |name: &str| format!("merge_files={}", host.out(name).display());
    let (good, gone, other) =
        (serve_body(&["200 OK"], PEM).0, serve_body(&["404 Not Found"], PEM).0, serve(&["200 OK"]).0);
    let missing = merge("missing");
    for (more, cause) in [
        (vec![], "ca_bundle_url"),
        (vec![gone.as_str()], "404"),
        (vec![other.as_str()], "no certificate"),
        (vec![good.as_str(), missing.as_str()], "missing"),
    ] {
        let output = update(&more);
        assert!(
            output.code != 0 && format!("{}{}", output.stdout, output.stderr).contains(cause),
            "{output:#?}"
        );
        assert_eq!(host.read("ca.pem"), "old");
    }
    host.write("own", "own\n");
    update(&[good.as_str(), merge("own").as_str()]);
    assert_eq!(host.read("ca.pem"), format!("{PEM}\n\nown\n"));
}
