//! The variables that Salt gives a template.

use brine_value::{Dict, Map, Value, dict};

use super::{Role, salt};
use crate::{Document, Renderer};

pub(super) fn variables(renderer: &Renderer, document: &Document<'_>, role: Role) -> Dict {
    let subject = &renderer.subject;
    // With room for a file's usual context.
    let variables = Dict::from_map(Map::with_capacity(16), false);
    let usual: [(&str, Value); _] = [
        ("salt", salt::functions(&renderer.functions)),
        ("grains", (&subject.grains).into()),
        ("opts", (&subject.opts).into()),
        ("pillar", (&subject.pillar).into()),
        ("saltenv", document.env.into()),
    ];
    variables.edit(|all| all.extend(usual.map(|(name, value)| (name.into(), value))));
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
