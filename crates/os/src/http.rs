//! The one blocking HTTP(S) client. Credentials and query strings stay out of its errors.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use brine_value::{Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, TlsProvider};

use crate::stop::{self, Hook, Stop};

const MAX_REDIRECTS: u32 = 10;
/// What people leave unescaped in URLs and a request line cannot hold.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

#[derive(Clone)]
pub struct Proxy {
    pub host: String,
    pub port: u16,
    /// User name and password.
    pub login: Option<(String, String)>,
    /// Hosts that are reached directly.
    pub except: Vec<String>,
}

/// Start from [`Request::get`] and change what differs.
#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    /// User name and password for basic authentication. Those in the URL are used otherwise.
    pub login: Option<(String, String)>,
    pub verify_tls: bool,
    /// Trusted in place of the system's certificates.
    pub ca_bundle: Option<PathBuf>,
    /// The environment's proxy variables are not read.
    pub proxy: Option<Proxy>,
    pub connect_timeout: Duration,
    /// For the whole exchange, the body included.
    pub timeout: Duration,
}

impl Request {
    pub fn get(url: impl Into<String>) -> Self {
        Self {
            method: "GET".into(),
            url: url.into(),
            headers: Vec::new(),
            body: None,
            login: None,
            verify_tls: true,
            ca_bundle: None,
            proxy: None,
            connect_timeout: Duration::from_secs(20),
            timeout: Duration::from_secs(3600),
        }
    }

    /// Follows redirects. Any status is a response; see [`Response::require_success`].
    pub fn send(&self) -> Result<Response> {
        let shown = redact(self.url.split(['?', '#']).next().unwrap_or_default()).into_owned();
        let (agent, stop) = (self.agent()?, Stop::current());
        let connections = agent.clone();
        let hook = stop.on_signal(move |signal| {
            if stop::is_fatal(signal) {
                connections.clone().shutdown();
            }
        });
        let (url, in_url) = split_login(&self.url);
        let mut request = ureq::http::Request::builder()
            .method(self.method.to_ascii_uppercase().as_str())
            .uri(utf8_percent_encode(&url, ESCAPED).to_string());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some((user, password)) = self.login.clone().or(in_url) {
            let token = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
            request = request.header("Authorization", format!("Basic {token}"));
        }
        let response = match &self.body {
            Some(body) => request.body(body.as_slice()).map(|request| agent.run(request)),
            None => request.body(()).map(|request| agent.run(request)),
        };
        let (head, body) = match response.map_err(|error| failure(error, &shown))? {
            Ok(response) => response.into_parts(),
            // Its text would quote the URL.
            Err(ureq::Error::BadUri(_)) => return Err(failure("invalid URL", &shown)),
            Err(ureq::Error::Io(error)) => return Err(failure(error, &shown)),
            // Scripts look for Python's name for it.
            Err(ureq::Error::NativeTls(error)) if error.to_string().contains("certificate verify failed") => {
                return Err(failure(format_args!("[SSL: CERTIFICATE_VERIFY_FAILED] {error}"), &shown));
            }
            Err(error) => return Err(failure(error, &shown)),
        };
        let headers = head.headers.iter();
        let headers =
            headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        Ok(Response {
            status: head.status.as_u16(),
            reason: head.status.canonical_reason().unwrap_or("Unknown"),
            headers: headers.collect(),
            body: Body { reader: body.into_reader(), stop, _hook: hook },
            shown,
        })
    }

    fn agent(&self) -> Result<ureq::Agent> {
        let roots = self.ca_bundle.as_deref().map_or(Ok(RootCerts::PlatformVerifier), read_bundle)?;
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.disable_verification(!self.verify_tls).build())
            .proxy(self.proxy.as_ref().map(Proxy::build).transpose()?)
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(MAX_REDIRECTS)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .user_agent(concat!("Brine/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(self.connect_timeout))
            .timeout_global(Some(self.timeout));
        Ok(config.build().new_agent())
    }
}

impl Proxy {
    fn build(&self) -> Result<ureq::Proxy> {
        let mut proxy = ureq::Proxy::builder(ureq::ProxyProtocol::Http).host(&self.host).port(self.port);
        if let Some((user, password)) = &self.login {
            proxy = proxy.username(user).password(password);
        }
        let proxy = self.except.iter().fold(proxy, |proxy, host| proxy.no_proxy(host));
        proxy.build().map_err(|_| Error::execution(format!("Invalid proxy '{}:{}'", self.host, self.port)))
    }
}

fn read_bundle(path: &Path) -> Result<RootCerts> {
    let pem = std::fs::read(path).map_err(|error| Error::io(&error, path))?;
    let certificates: Vec<Certificate<'static>> = ureq::tls::parse_pem(&pem)
        .filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        })
        .collect();
    Ok(RootCerts::new_with_certs(&certificates))
}

/// Reading it streams the body, and fails if the body is cut short.
pub struct Response {
    pub status: u16,
    pub reason: &'static str,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    body: Body,
    shown: String,
}

struct Body {
    reader: ureq::BodyReader<'static>,
    stop: Stop,
    _hook: Hook,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer);
        // A connection that was shut down can look like the end of the body.
        self.stop.check().map_err(io::Error::other).and(count)
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(given, _)| given.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Fails unless the status is 2xx.
    pub fn require_success(self) -> Result<Self> {
        match self.status {
            200..300 => Ok(self),
            status => Err(failure(format_args!("HTTP {status}: {}", self.reason), &self.shown)),
        }
    }

    /// The whole body, which must not be longer than `limit`.
    pub fn bytes(self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.body.take(limit.saturating_add(1)).read_to_end(&mut bytes);
        if read.map_err(|error| failure(error, &self.shown))? as u64 > limit {
            return Err(failure(format_args!("the response is longer than {limit} bytes"), &self.shown));
        }
        Ok(bytes)
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer).map_err(|error| io::Error::new(error.kind(), failure(&error, &self.shown)))
    }
}

fn failure(cause: impl Display, url: &str) -> Error {
    Error::execution(format!("Error: {cause} reading {url}"))
}

/// A URL's scheme, its `user:password`, and what follows the `@`.
fn login_parts(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let (login, _) = rest.split(['/', '?', '#']).next()?.rsplit_once('@')?;
    Some((scheme, login, rest.get(login.len() + 1..)?))
}

/// The URL without its user name and password, and those two, decoded.
pub fn split_login(url: &str) -> (Cow<'_, str>, Option<(String, String)>) {
    let Some((scheme, login, rest)) = login_parts(url) else {
        return (url.into(), None);
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (format!("{scheme}://{rest}").into(), Some((decode(user), decode(password))))
}

/// The URL as it may be shown: `https://<redacted>@host/path`.
pub fn redact(url: &str) -> Cow<'_, str> {
    login_parts(url).map_or(url.into(), |(scheme, _, rest)| format!("{scheme}://<redacted>@{rest}").into())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::thread::{self, JoinHandle};

    use super::*;

    /// Gives each answer to one connection, and returns the requests' heads.
    fn serve(answers: &'static [&'static str]) -> (String, JoinHandle<Vec<String>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let answer = move |text: &&str| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            stream.write_all(text.as_bytes()).unwrap();
            head.join("\n")
        };
        (address, thread::spawn(move || answers.iter().map(answer).collect()))
    }

    #[test]
    fn a_login_in_the_url_is_sent_and_never_shown() {
        let (address, server) = serve(&[
            "HTTP/1.1 302 Found\r\nLocation: /b\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
            "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
        ]);
        let response = Request::get(format!("http://me:p%40ss@{address}/a b?token=1")).send().unwrap();
        let error = response.require_success().err().unwrap();
        assert_eq!(
            error.message,
            format!("Error: HTTP 404: Not Found reading http://<redacted>@{address}/a b")
        );
        let heads = server.join().unwrap();
        assert!(heads[0].starts_with("GET /a%20b?token=1 ") && heads[0].contains("Basic bWU6cEBzcw=="));
        assert!(heads[1].starts_with("GET /b "));
    }

    #[test]
    fn a_body_that_is_cut_short_or_too_long_is_an_error() {
        let (address, _server) = serve(&[
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfour",
            "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfour",
            "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfour",
        ]);
        let fetch = |limit| Request::get(format!("http://{address}/")).send().unwrap().bytes(limit);
        assert!(fetch(100).is_err());
        assert!(fetch(3).is_err());
        assert_eq!(fetch(4).unwrap(), b"four");
    }
}
