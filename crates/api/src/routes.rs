//! Which URL does what.

use brine_client::Credentials;
use brine_value::{Dict, Error, Value, dict, list};
use brine_web::{Request, Response};
use percent_encoding::percent_decode_str;

use crate::formats::{self, respond};
use crate::lowstate::{CLIENTS, chunks};
use crate::{Api, Failure, Outcome, assets};

/// What follows `start` in a path, if the path is that or lies below it.
pub(crate) fn below<'a>(path: &'a str, start: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(start)?;
    if start.is_empty() || rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub(crate) fn not_found() -> Failure {
    Failure(404, "Nothing is served at this path".into())
}

impl Api {
    pub(crate) fn route(&self, request: &Request) -> Outcome<Response> {
        let settings = &self.settings;
        if !settings.admits(request.peer) {
            return Err(Failure(403, "Bad IP".into()));
        }
        let path = percent_decode_str(&request.path)
            .decode_utf8()
            .ok()
            .filter(|path| !path.contains(char::is_control));
        let path = path.ok_or_else(not_found)?;
        let path = below(path.trim_matches('/'), &settings.root_prefix).ok_or_else(not_found)?;
        let is_post = match request.method.as_str() {
            "OPTIONS" => return Ok(preflight()),
            "POST" => true,
            "GET" | "HEAD" => false,
            _ => return Ok(wrong_method(request, "GET, HEAD, POST")),
        };
        if let Some(asset) = (!is_post).then(|| assets::find(settings, request, path)).flatten() {
            return asset;
        }
        if let Some(tag) = below(path, &settings.webhook_url) {
            return if is_post { self.hook(request, tag) } else { Ok(wrong_method(request, "POST")) };
        }
        let (name, id) = path.split_once('/').map_or((path, None), |(name, id)| (name, Some(id)));
        if !settings.enable_sessions && matches!(name, "login" | "logout" | "minions" | "jobs") {
            return Err(not_found());
        }
        if name != "events" && (name, is_post) != ("keys", true) {
            formats::negotiate(request)?;
        }
        let results = |results: Vec<Value>| respond(request, 200, dict! { "return" => results });
        match (name, id, is_post) {
            ("", None, false) => {
                Ok(respond(request, 200, dict! { "return" => "Welcome", "clients" => CLIENTS.to_vec() }))
            }
            ("", None, true) => {
                let user = self.session(request)?;
                self.run_all(request, &chunks(request)?, Some(&user)).map(results)
            }
            ("run", None, true) => self.run_all(request, &chunks(request)?, None).map(results),
            ("login", None, false) => {
                let invitation = dict! { "status" => (), "return" => "Please log in" };
                Ok(respond(request, 200, invitation).with("www-authenticate", "Session"))
            }
            ("login", None, true) => self.log_in(request),
            ("logout", None, true) => self.log_out(request),
            ("token", None, true) => self.tokens(request),
            ("minions", id, false) => {
                let low = dict! { "client" => "local", "tgt" => id.unwrap_or("*"), "fun" => "grains.items" };
                self.run_all(request, &[low], Some(&self.session(request)?)).map(results)
            }
            ("minions", None, true) => self.start_jobs(request),
            ("jobs", id, false) => self.jobs(request, id),
            ("keys", id, false) => self.keys(request, id),
            ("keys", None, true) => self.make_key(request),
            ("events", None, false) => self.events(request),
            ("run" | "logout" | "token", None, false) => Ok(wrong_method(request, "POST")),
            ("jobs" | "events", None, true) => Ok(wrong_method(request, "GET, HEAD")),
            _ => Err(not_found()),
        }
    }

    fn run_one(&self, request: &Request, low: Dict, user: Option<&Credentials>) -> Outcome<Value> {
        Ok(self.run_all(request, &[low], user)?.pop().unwrap_or_default())
    }

    fn start_jobs(&self, request: &Request) -> Outcome<Response> {
        let (user, lows) = (self.session(request)?, chunks(request)?);
        lows.iter().for_each(|low| drop(low.insert("client", "local_async")));
        let jobs = self.run_all(request, &lows, Some(&user))?;
        let link = |job: &Value| Some(dict! { "href" => format!("/jobs/{}", job.get("jid")?) });
        let links = dict! { "jobs" => Vec::from_iter(jobs.iter().filter_map(link)) };
        Ok(respond(request, 202, dict! { "return" => jobs, "_links" => links }))
    }

    fn jobs(&self, request: &Request, jid: Option<&str>) -> Outcome<Response> {
        let user = self.session(request)?;
        let Some(jid) = jid else {
            let jobs = self.run_one(
                request,
                dict! { "client" => "runner", "fun" => "jobs.list_jobs" },
                Some(&user),
            )?;
            return Ok(respond(request, 200, dict! { "return" => list![jobs] }));
        };
        let low = dict! { "client" => "runner", "fun" => "jobs.list_job", "kwarg" => dict! { "jid" => jid } };
        let job = self.run_one(request, low, Some(&user))?;
        let returns = job.get("Result").and_then(|all| all.as_dict().map(Dict::entries)).unwrap_or_default();
        let returns: Dict = returns.iter().map(|(minion, result)| (minion, result.get("return"))).collect();
        Ok(respond(request, 200, dict! { "info" => list![job], "return" => list![returns] }))
    }

    fn wheel(&self, request: &Request, low: Dict, user: Option<&Credentials>) -> Outcome<Value> {
        low.insert("client", "wheel");
        let record = self.run_one(request, low, user)?.get("data").unwrap_or_default();
        let result = record.get("return").unwrap_or_default();
        if record.get("success") == Some(true.into()) {
            Ok(result)
        } else {
            Err(Failure(400, result.to_string()))
        }
    }

    fn keys(&self, request: &Request, id: Option<&str>) -> Outcome<Response> {
        let low = id.map_or_else(
            || dict! { "fun" => "key.list_all" },
            |id| dict! { "fun" => "key.finger", "match" => id },
        );
        Ok(respond(
            request,
            200,
            dict! { "return" => self.wheel(request, low, Some(&self.session(request)?))? },
        ))
    }

    /// A tar file of a new pair, whose public half is accepted.
    fn make_key(&self, request: &Request) -> Outcome<Response> {
        let low = chunks(request)?.into_iter().next().unwrap_or_default();
        let id = low
            .remove("mid")
            .or_else(|| low.get("id_"))
            .ok_or_else(|| Failure(400, "'mid' is required".into()))?;
        low.update(&dict! { "fun" => "key.gen_accept", "id_" => &id });
        // A form has only text, and any text would be true.
        for name in ["force", "keysize"] {
            low.get_str(name)
                .into_iter()
                .for_each(|text| drop(low.insert(name, brine_yaml::argument(&text))));
        }
        formats::check_size(&(&low).into(), request)?;
        let pair = self.wheel(request, low, None)?;
        if pair.get("priv").is_none() {
            return Err(Failure(409, format!("{id} has a key already; force replaces it")));
        }
        let mut archive = tar::Builder::new(Vec::new());
        let add = |(name, part, mode): (&str, &str, u32)| {
            let (pem, mut header) =
                (pair.get(part).unwrap_or_default().to_string(), tar::Header::new_ustar());
            header.set_size(pem.len() as u64);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, name, pem.as_bytes())
        };
        let written =
            [("minion.pub", "pub", 0o644), ("minion.pem", "priv", 0o600)].into_iter().try_for_each(add);
        let archive =
            written.and_then(|()| archive.into_inner()).map_err(|error| Error::io(&error, "the archive"))?;
        let name = id.to_string().replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        Ok(Response::new(200, "application/x-tar", archive)
            .with("content-disposition", &format!("attachment; filename=\"saltkeys-{name}.tar\""))
            .with("cache-control", "no-cache, no-store"))
    }
}

fn preflight() -> Response {
    Response::new(200, "text/plain", "")
        .with("access-control-allow-methods", "GET, POST")
        .with("access-control-allow-headers", "Content-Type, X-Auth-Token, X-Requested-With")
        .with("access-control-max-age", "1400")
}

fn wrong_method(request: &Request, allowed: &str) -> Response {
    formats::failure(request, Failure(405, "Method Not Allowed".into())).with("allow", allowed)
}
