//! `file.decode`.

use brine_filters::hashing::from_base64;
use brine_job::state;
use brine_os::digest::Algorithm;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result, Value, dict, path};

use crate::file::edit::{Edit, Save};
use crate::file::path::UserPath;

/// Makes sure that a file holds what the base64 in `encoded_data`, or under the pillar key
/// `contents_pillar`, stands for. Changes are reported as digests of the kind `checksum`.
#[state("file.decode")]
struct Decode {
    name: UserPath,
    encoded_data: Option<String>,
    contents_pillar: Option<String>,
    #[default("base64")]
    encoding_type: String,
    #[default("md5")]
    checksum: Algorithm,
}

impl Decode {
    fn encoded(&self, cx: &Context) -> Result<String> {
        let [data, key] = [&self.encoded_data, &self.contents_pillar]
            .map(|given| given.as_deref().filter(|given| !given.is_empty()));
        match (data, key) {
            _ if self.encoding_type != "base64" => Err(Error::invocation(format!(
                "The encoding_type '{}' is not supported: use base64",
                self.encoding_type
            ))),
            (Some(data), None) => Ok(data.to_owned()),
            (None, Some(key)) => path::get(&Value::from(cx.job().pillar()), key, ":")
                .ok_or_else(|| Error::execution("Pillar data not found."))?
                .to(),
            (None, None) => {
                Err(Error::invocation("Specify either the 'encoded_data' or 'contents_pillar' argument."))
            }
            _ => Err(Error::invocation("Specify only one 'encoded_data' or 'contents_pillar' argument.")),
        }
    }
}

impl State for Decode {
    /// The wanted bytes, and the digest of the file that is there.
    type Seen = (Vec<u8>, Option<String>);
    type Step = Save;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        self.name.check_given("file.decode")?;
        let bytes = from_base64(self.encoded(cx)?.as_bytes())
            .map_err(|error| error.context("The data is not base64"))?;
        Ok((bytes, self.name.is_file().then(|| self.checksum.hex_of_file(&self.name)).transpose()?))
    }

    fn plan(&self, (bytes, old): Self::Seen) -> Result<Plan<Save>> {
        let new = self.checksum.hex(&bytes);
        if old.as_ref() == Some(&new) {
            return Ok(Plan::settled(Report::success("File is in the correct state.")));
        }
        let (preview, changes) =
            (Report::pending("File is set to be updated."), dict! { "old" => old.as_ref(), "new" => new });
        if old.is_some() {
            preview.changes.update(&changes);
        }
        let edit = Edit::new(self.name.to_path_buf(), bytes, String::new());
        Ok(edit.plan(preview, Report::success("File was updated.").with_changes(changes)))
    }

    fn apply(&self, save: Save, cx: &Context, report: &mut Report) -> Result<()> {
        save.take(cx, report)
    }
}
