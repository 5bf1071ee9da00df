//! The files of a web interface, such as SaltGUI: `app`, `static` and `favicon`.

use std::path::Path;

use brine_files::{normalize, read_whole};
use brine_web::{Request, Response};

use crate::routes::{below, not_found};
use crate::settings::Settings;
use crate::{Outcome, formats};

const HTML: &str = "text/html";

/// `None` if the request is for none of them.
pub(crate) fn find(settings: &Settings, request: &Request, path: &str) -> Option<Outcome<Response>> {
    let file = if let Some((folder, rest)) =
        settings.static_folder.as_ref().zip(below(path, &settings.static_path))
    {
        normalize(rest).map(|rest| folder.join(rest))
    } else if path == "favicon.ico" {
        settings.favicon.clone()
    } else {
        // The app does its own routing, so a browser gets it at any address.
        let is_browser = formats::accepted(request, &[formats::JSON, HTML]) == Some(HTML);
        Some(settings.app.clone().filter(|_| is_browser || below(path, &settings.app_path).is_some())?)
    };
    let read = |file: &Path| Some(Response::new(200, content_type(file), read_whole(file).ok()?));
    Some(file.as_deref().filter(|file| file.is_file()).and_then(read).ok_or_else(not_found))
}

fn content_type(file: &Path) -> &'static str {
    match file.extension().and_then(|end| end.to_str()).unwrap_or_default() {
        "html" | "htm" => HTML,
        "js" | "mjs" => "text/javascript",
        "css" => "text/css",
        "json" | "map" => formats::JSON,
        "txt" => "text/plain",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "ico" => "image/x-icon",
        "woff2" => "font/woff2",
        "wasm" => "application/wasm",
        _ => "application/octet-stream",
    }
}
