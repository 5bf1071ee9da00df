//! One HTTP query, for the `http_query` filter and the `http` functions and states.

use std::time::Duration;

use brine_jinja::Context;
use brine_os::http::{Proxy, Request, Response};
use brine_text::json;
use brine_value::{Args, Dict, Error, FromValue, Result, Str, Value, dict};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::argument::Bytes;

filters! {
    "http_query" => query,
}

/// The longest body that is read, unless `http_max_body` is less.
const MAX_BODY: u64 = brine_text::MAX_TEXT as u64;
const FORM_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~').remove(b' ');

pub const POSITIONAL: [&str; 3] = ["method", "params", "data"];
pub const KEYWORDS: [&str; 16] = [
    "header_dict",
    "header_list",
    "username",
    "password",
    "agent",
    "verify_ssl",
    "ca_bundle",
    "decode",
    "decode_type",
    "decode_body",
    "status",
    "headers",
    "text",
    "raise_error",
    "test",
    "test_url",
];

/// The arguments of one query, over the job's options.
pub struct Query(Dict);

impl Query {
    pub fn new(options: &Dict, mut args: Args) -> Result<Self> {
        let is_relevant = |name: &str| {
            name.contains("proxy") || name.starts_with("http_") || matches!(name, "verify_ssl" | "ca_bundle")
        };
        let entries = options.entries();
        let settings: Dict =
            entries.iter().filter(|(name, _)| name.as_str().is_some_and(is_relevant)).collect();
        let keywords = KEYWORDS.map(|name| (name, args.take(name)));
        let ([], positional) = args.bind("http_query", [], POSITIONAL)?;
        for (name, value) in keywords.into_iter().chain(POSITIONAL.into_iter().zip(positional)) {
            if let Some(value) = value.filter(|value| !value.is_none()) {
                settings.insert(name, value);
            }
        }
        Ok(Self(settings))
    }

    /// A failure to connect or a bad status is reported under `error`, and is not an `Err`.
    pub fn send(&self, url: &str) -> Result<Dict> {
        let result = Dict::new();
        let url = match (self.0.flag("test"), self.get("test_url")?) {
            (false, _) => url.to_owned(),
            (true, None) => return Ok(result),
            (true, Some(url)) => {
                result.insert("test", true);
                url
            }
        };
        match self.request(url)?.send() {
            Ok(response) => self.report(response, &result)?,
            Err(error) => {
                if self.0.flag("status") {
                    result.insert("status", 0);
                }
                result.insert("error", error.message);
            }
        }
        Ok(result)
    }

    fn get<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        self.0.get(name).unwrap_or_default().to().map_err(|error| error.context(name))
    }

    fn request(&self, mut url: String) -> Result<Request> {
        if let Some(parameters) = self.get::<Dict>("params")?.filter(|parameters| !parameters.is_empty()) {
            url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, form(&parameters));
        }
        let mut request = Request::get(url);
        request.method = self.get("method")?.unwrap_or(request.method);
        request.headers = self.headers()?;
        request.body = match self.0.get("data") {
            Some(Value::Dict(fields)) => Some(form(&fields).into_bytes()),
            _ => self.get::<Bytes>("data")?.map(|data| data.to_vec()),
        };
        request.login = self.get("username")?.zip(self.get("password")?);
        request.verify_tls = self.get("verify_ssl")?.unwrap_or(true);
        request.ca_bundle = self.get("ca_bundle")?;
        request.proxy = self.proxy()?;
        request.connect_timeout =
            self.get::<Duration>("http_connect_timeout")?.unwrap_or(request.connect_timeout);
        request.timeout = self.get::<Duration>("http_request_timeout")?.unwrap_or(request.timeout);
        Ok(request)
    }

    fn headers(&self) -> Result<Vec<(String, String)>> {
        let given = self.get::<Dict>("header_dict")?.unwrap_or_default().entries();
        let mut headers: Vec<_> =
            given.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        for line in self.get::<Vec<Str>>("header_list")?.unwrap_or_default() {
            headers
                .extend(line.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into())));
        }
        headers.extend(self.get("agent")?.map(|agent| ("User-Agent".into(), agent)));
        let has_type = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        if !has_type && self.0.get_str("method").as_deref() == Some("POST") {
            headers.push(("Content-Type".into(), "application/x-www-form-urlencoded".into()));
        }
        Ok(headers)
    }

    fn proxy(&self) -> Result<Option<Proxy>> {
        let text = |name| Ok::<_, Error>(self.get::<String>(name)?.filter(|text| !text.is_empty()));
        let (Some(host), Some(port @ 1..)) = (text("proxy_host")?, self.get("proxy_port")?) else {
            return Ok(None);
        };
        let login = text("proxy_username")?.zip(text("proxy_password")?);
        Ok(Some(Proxy { host, port, login, except: self.get("no_proxy")?.unwrap_or_default() }))
    }

    /// Adds to `result` what was asked for about the answer.
    fn report(&self, response: Response, result: &Dict) -> Result<()> {
        let (status, reason) = (response.status, response.reason);
        let headers: Dict = response.headers.iter().map(|(name, value)| (title_case(name), value)).collect();
        let content_type = response.header("content-type").unwrap_or("json").to_owned();
        let bytes = response.bytes(self.get("http_max_body")?.unwrap_or(MAX_BODY).min(MAX_BODY))?;
        let body = if self.get("decode_body")? == Some(false) {
            Value::bytes(&*bytes)
        } else {
            Value::text_or_bytes(&bytes)
        };
        if !(200..300).contains(&status) && self.get("raise_error")? != Some(false) {
            result.update(
                &dict! { "status" => status, "error" => format!("HTTP {status}: {reason}"), "body" => body },
            );
            return Ok(());
        }
        result.insert("body", &body);
        for (name, value) in [("status", status.into()), ("headers", Value::from(headers))] {
            if self.0.flag(name) {
                result.insert(name, value);
            }
        }
        let data = if self.0.flag("decode") { Some(self.decode(&bytes, &content_type)?) } else { None };
        if let Some(Some(data)) = &data {
            result.insert("dict", data);
        }
        if self.0.flag("text") || matches!(data, Some(None)) {
            result.insert("text", body);
        }
        Ok(())
    }

    /// `None` for plain text.
    fn decode(&self, body: &[u8], content_type: &str) -> Result<Option<Value>> {
        let asked = self.get::<Str>("decode_type")?.filter(|asked| &**asked != "auto");
        let detected = ["xml", "json", "yaml"].into_iter().find(|name| content_type.contains(name));
        let text = String::from_utf8_lossy(body);
        match asked.as_deref().or(detected) {
            None | Some("plain") => Ok(None),
            Some("json") => Ok(Some(json::parse(&text)?)),
            Some("yaml") => Ok(Some(brine_yaml::load(&text, brine_yaml::Dicts::Plain)?)),
            Some(other) => {
                Err(Error::invocation(format!("http_query decodes json, yaml and plain, not {other}")))
            }
        }
    }
}

fn form(fields: &Dict) -> String {
    let escape =
        |value: &Value| utf8_percent_encode(&value.to_string(), FORM_ESCAPED).to_string().replace(' ', "+");
    fields
        .entries()
        .iter()
        .map(|(name, value)| format!("{}={}", escape(name), escape(value)))
        .collect::<Vec<_>>()
        .join("&")
}

fn title_case(name: &str) -> String {
    let starts_word = std::iter::once(true).chain(name.chars().map(|c| c == '-'));
    name.chars().zip(starts_word).map(|(c, first)| if first { c.to_ascii_uppercase() } else { c }).collect()
}

fn query(context: &mut dyn Context, url: Value, args: Args) -> Result<Value> {
    let options = context.variables().get_dict("opts").unwrap_or_default();
    Ok(Query::new(&options, args)?.send(&url.to::<Str>()?)?.into())
}
