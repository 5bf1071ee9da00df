//! The variables that Salt gives a template.

use brine_value::{Dict, Map, dict};

use super::{Role, salt};
use crate::{Document, Renderer};

pub(super) fn variables(renderer: &Renderer, document: &Document<'_>, role: Role) -> Dict {
    let subject = &renderer.subject;
    // With room for a file's usual context.
    let mut usual = Map::with_capacity(16);
    usual.append("salt", salt::functions(&renderer.functions));
    usual.append("grains", (&subject.grains).into());
    usual.append("opts", (&subject.opts).into());
    usual.append("pillar", (&subject.pillar).into());
    usual.append("saltenv", document.env.into());
    let variables = Dict::from_map(usual, false);
    if role == Role::Pipe {
        variables.update(&dict! { "proxy" => Dict::new(), "rendered_sls" => renderer.rendered.clone() });
        add_place(&variables, document);
    }
    if let Some(context) = document.context {
        variables.update(context);
    }
    variables
}

/// `sls`, `tpldir` and their like.
pub(crate) fn add_place(variables: &Dict, document: &Document<'_>) {
    let file_name = document.name.rsplit('/').next().unwrap_or_default();
    let (sls, path) = document.sls.unwrap_or(("", file_name.split("?saltenv=").next().unwrap_or_default()));
    let folder = folder_of(path);
    variables.update(&dict! {
        "sls" => sls,
        "slspath" => folder,
        "slsdotpath" => folder.replace('/', "."),
        "slscolonpath" => folder.replace('/', ":"),
        "sls_path" => folder.replace('/', "_"),
    });
    set_file(variables, path, folder);
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(super) fn set_file(variables: &Dict, file: &str, folder: &str) {
    variables.insert("tplfile", file);
    variables.insert("tpldir", if folder.is_empty() { "." } else { folder });
    variables.insert("tpldot", folder.replace('/', "."));
}
