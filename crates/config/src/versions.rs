//! What `--versions-report` and `test.versions_information` say.

use brine_value::{Dict, dict};

use crate::SALT_VERSION;

/// `{section: {name: version}}`.
pub fn information() -> Dict {
    dict! {
        "Salt Version" => dict! { "Salt" => SALT_VERSION, "Brine" => env!("CARGO_PKG_VERSION") },
        "System Versions" => dict! { "machine" => std::env::consts::ARCH, "system" => "Linux" },
    }
}

pub fn report() -> String {
    let sections = information().entries();
    let sections = sections.iter().map(|(title, versions)| {
        let versions = versions.as_dict().map(Dict::entries).unwrap_or_default();
        let lines: String =
            versions.iter().map(|(name, version)| format!("\n{:>14}: {version}", name.to_string())).collect();
        format!("{title}:{lines}")
    });
    sections.collect::<Vec<_>>().join("\n\n")
}
