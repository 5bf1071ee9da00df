//! A plain HTTP client, which shows every byte of an answer.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use brine_testkit::{Json, PATIENCE};
use openssl::ssl::{SslConnector, SslMethod};

pub trait Socket: Read + Write {}
impl<T: Read + Write> Socket for T {}

pub struct Client {
    pub port: u16,
    /// The one certificate that is trusted. Without it there is no TLS.
    pub certificate: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    pub fn json(&self) -> Json {
        self.body.parse().unwrap_or_else(|_| panic!("{self:?}"))
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }
}

impl Client {
    /// Sends `METHOD PATH`, headers and a body.
    pub fn open(&self, line: &str, headers: &[&str], body: &str) -> Box<dyn Socket> {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut socket: Box<dyn Socket> = match &self.certificate {
            None => Box::new(stream),
            Some(certificate) => {
                let mut connector = SslConnector::builder(SslMethod::tls_client()).unwrap();
                connector.set_ca_file(certificate).unwrap();
                Box::new(connector.build().connect("127.0.0.1", stream).unwrap())
            }
        };
        let mut fields: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        if !fields.contains("Content-Length") && !fields.contains("Transfer-Encoding") {
            fields += &format!("Content-Length: {}\r\n", body.len());
        }
        socket
            .write_all(
                format!("{line} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{fields}\r\n{body}")
                    .as_bytes(),
            )
            .unwrap();
        socket
    }

    pub fn send(&self, line: &str, headers: &[&str], body: &str) -> Answer {
        let mut bytes = Vec::new();
        let read = self.open(line, headers, body).read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{line}: {read:?} {text}"));
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn get(&self, path: &str, headers: &[&str]) -> Answer {
        self.send(&format!("GET {path}"), headers, "")
    }

    pub fn post(&self, path: &str, headers: &[&str], body: Json) -> Answer {
        self.send(
            &format!("POST {path}"),
            &[headers, &["Content-Type: application/json"]].concat(),
            &body.to_string(),
        )
    }
}
