//! Filters that look at files, accounts and the network.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::thread::{self, JoinHandle};

use crate::{evaluate, evaluate_with};

#[test]
fn files_are_classified_listed_and_hashed() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir(root.join("sub")).unwrap();
    symlink(root, root.join("sub/loop")).unwrap();
    for (name, content) in [("binary", &b"a\0b"[..]), ("empty", b""), ("text", "héé\n".as_bytes())] {
        fs::write(root.join(name), content).unwrap();
    }
    let each = |filter: &str| {
        let paths = "[it ~ '/binary', it ~ '/empty', it ~ '/text', it ~ '/none']";
        evaluate_with(&format!("{paths} | map('{filter}') | list"), root)
    };
    assert_eq!(each("is_bin_file"), "[True, False, False, False]");
    assert_eq!(each("is_text_file"), "[False, True, True, False]");
    assert_eq!(each("is_empty"), "[False, True, False, False]");
    assert_eq!(
        evaluate_with("it | list_files | map('replace', it, '.') | list", root),
        "['.', './binary', './empty', './sub', './sub/loop', './text']"
    );
    assert_eq!(
        evaluate_with("(it ~ '/empty') | file_hashsum('md5')", root),
        "'d41d8cd98f00b204e9800998ecf8427e'"
    );
}

#[test]
fn programs_and_users_are_looked_up() {
    assert_eq!(evaluate("['/bin/sh' | which, 'no such program' | which]"), "['/bin/sh', None]");
    assert_eq!(evaluate("['root' | get_uid, 'no such user' | get_uid]"), "[0, None]");
}

#[test]
fn dns_check_gives_the_address_that_answers() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(
        evaluate_with("'127.0.0.1' | dns_check(it)", listener.local_addr().unwrap().port()),
        "'127.0.0.1'"
    );
}

/// Answers one request, and gives its first line.
fn serve(status: &'static str, body: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/path", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 {status}\r\nContent-Type: text/json\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
        head[0].clone()
    });
    (url, server)
}

#[test]
fn http_query_decodes_an_answer() {
    let (url, server) = serve("200 OK", "[1]");
    let found = evaluate_with("it | http_query(params={'q': 'a b&'}, decode=True, status=True)", url);
    assert_eq!(found, "{'body': '[1]', 'status': 200, 'dict': [1]}");
    assert_eq!(server.join().unwrap(), "GET /path?q=a+b%26 HTTP/1.1");
}

#[test]
fn http_query_reports_a_bad_status() {
    let (url, server) = serve("404 Not Found", "gone");
    assert_eq!(
        evaluate_with("it | http_query", url),
        "{'status': 404, 'error': 'HTTP 404: Not Found', 'body': 'gone'}"
    );
    server.join().unwrap();
}

#[test]
fn http_query_names_an_argument_that_it_lacks() {
    let found = evaluate("'' | http_query(test=True, cookies=True)");
    assert_eq!(found, "! http_query() got an unexpected keyword argument 'cookies'");
}
