//! `file.managed` on a device. Contents are rendered here and sent whole.

use brine_config::{SaltEnv, opt};
use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::entry::{Access, Entry, Path};
use super::states::{Step, has_parent, refused};
use super::{output, quote, require_server};
use crate::arguments::template_context;
use crate::file::content::Content;
use crate::file::diff::{Difference, HIDDEN};
use crate::file::permissions::Mode;
use crate::file::states::{Given, Inline};
use crate::source::Source;

/// Makes sure that a file on the device has the given contents, owner and mode.
///
/// The contents come from a `salt://` `source`, `contents`, `contents_pillar` or `contents_grains`,
/// and `template` renders them. `check_cmd` is run on the new file before it takes the old one's place.
#[state("ssh:file.managed")]
struct Managed {
    name: Path,
    source: Option<Value>,
    #[flatten]
    inline: Inline,
    #[flatten]
    access: Access,
    template: Option<String>,
    context: Option<Dict>,
    defaults: Option<Dict>,
    #[default(false)]
    makedirs: bool,
    dir_mode: Option<Mode>,
    #[default(true)]
    replace: bool,
    #[default(true)]
    show_changes: bool,
    check_cmd: Option<String>,
}

struct Seen {
    entry: Option<Entry>,
    has_parent: bool,
    /// What is to be written, with the diff from what is there.
    write: Option<(Vec<u8>, String)>,
}

impl Managed {
    fn wanted(&self, cx: &Context) -> Result<Option<Vec<u8>>> {
        let (job, env): (_, &SaltEnv) = (cx.job(), cx.saltenv());
        if self.inline.count() + usize::from(self.source.is_some()) > 1 {
            return Err(Error::invocation(
                "Only one of 'source', 'contents', 'contents_pillar', and 'contents_grains' is permitted",
            ));
        }
        let (origin, bytes) = match (&self.source, self.inline.read(job, None)?) {
            (Some(given), _) => {
                let urls: Vec<String> = given.to()?;
                let mut found = None;
                for url in &urls {
                    let source = Source::new(url, env)?;
                    require_server(&source)?;
                    if found.is_none() {
                        found = source.read(job)?.map(|bytes| (url.clone(), bytes.to_vec()));
                    }
                }
                found.ok_or_else(|| {
                    Error::execution(format!("Source file {given} not found in saltenv '{env}'"))
                })?
            }
            (None, Some(Given::Text(text))) => ("<contents>".to_owned(), text.into_bytes()),
            (None, Some(Given::Binary(bytes))) => return Ok(Some(bytes)),
            (None, None) => return Ok(None),
        };
        let Some(engine) = &self.template else { return Ok(Some(bytes)) };
        let Access { user, group, mode } = self.access.clone();
        let variables = dict! { "name" => &self.name.0, "source" => &origin, "user" => user, "group" => group, "mode" => mode };
        variables.update(&template_context(self.defaults.as_ref(), self.context.as_ref()));
        job.renderer().template(engine, &origin, &bytes, env, &variables).map(Some)
    }

    /// Fills a file beside the real one and renames it, so that a lost connection leaves the old contents.
    fn script(&self, entry: Option<&Entry>, length: usize) -> String {
        let folders =
            Access { mode: self.dir_mode.or(self.access.mode.map(Mode::searchable)), ..self.access.clone() };
        let check = self.check_cmd.as_ref().map(|command| {
            let command = quote(&format!("{command} \"$1\""));
            format!("said=$(/bin/sh -c {command} sh \"$new\" 2>&1) || {{ printf 'check_cmd execution failed\\n%s' \"$said\" >&2; exit 1; }}; ")
        });
        let access = entry.map_or_else(|| self.access.clone(), |entry| self.access.over(entry));
        [
            if self.makedirs { folders.make_folders(&self.name.parent()) } else { String::new() },
            format!("old={}; if [ -L \"$old\" ]; then old=$(readlink -f \"$old\"); fi; ", self.name.word()),
            "new=$(mktemp \"${old%/*}/.brine.XXXXXX\"); trap 'rm -f \"$new\"' EXIT; trap 'exit 1' HUP PIPE TERM; ".to_owned(),
            format!("cat >\"$new\"; [ $(wc -c <\"$new\") -eq {length} ]; "),
            access.script("\"$new\""),
            // Without a `who`, the umask applies.
            if access.mode.is_none() { "chmod =rw \"$new\"; ".to_owned() } else { String::new() },
            check.unwrap_or_default(),
            "sync \"$new\" 2>/dev/null || :; mv -f \"$new\" \"$old\"".to_owned(),
        ]
        .concat()
    }
}

impl State for Managed {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let (job, name) = (cx.job(), &self.name);
        let Some(entry) = name.entry(job, true)? else {
            let write = Some((self.wanted(cx)?.unwrap_or_default(), "New file".to_owned()));
            return Ok(Seen { entry: None, has_parent: self.makedirs || has_parent(job, name)?, write });
        };
        if !entry.is_file() {
            let kind = if entry.is_dir() { "a directory" } else { "not a regular file" };
            return Err(Error::execution(format!("Specified target {name} is {kind}")));
        }
        let mut write = None;
        if self.replace
            && let Some(new) = self.wanted(cx)?
        {
            let old = output(job, &format!("cat {}", name.word()), &[])?;
            if old != new {
                let diff = if self.template.is_some() && job.options().get(opt::OBFUSCATE_TEMPLATES) {
                    "<Obfuscated Template>".to_owned()
                } else if self.show_changes {
                    let [old, new] = [old, new.clone()].map(Content::Bytes);
                    Difference::between(&old, &new, ["", ""])?.into_text()
                } else {
                    HIDDEN.to_owned()
                };
                write = Some((new, diff));
            }
        }
        Ok(Seen { entry: Some(entry), has_parent: true, write })
    }

    fn plan(&self, Seen { entry, has_parent, write }: Seen) -> Result<Plan<Step>> {
        let name = &self.name;
        let drift = entry.as_ref().map_or_else(|| self.access.clone(), |entry| self.access.drift(entry));
        let changes = drift.changes();
        let (script, input) = match write {
            Some((bytes, diff)) => {
                changes.insert("diff", diff);
                (self.script(entry.as_ref(), bytes.len()), bytes)
            }
            None if changes.is_empty() => {
                let preview = Report::success(format!("The file {name} is in the correct state"));
                let report = Report::success(format!("File {name} is in the correct state"));
                return Ok(Plan { steps: Vec::new(), preview, report });
            }
            None => (Access { mode: self.access.mode, ..drift }.script(&name.word()), Vec::new()),
        };
        let preview = Report::pending(format!(
            "The file {name} is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
        ));
        let preview = preview.with_changes(if entry.is_some() {
            changes.deep_copy()
        } else {
            dict! { "newfile" => &name.0 }
        });
        let report = Report::success(format!("File {name} updated"));
        let plan = Plan { steps: vec![Step { script, input, changes }], preview, report };
        Ok(if has_parent { plan } else { refused(plan, "Parent directory not present".to_owned()) })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        step.take(cx, report)
    }
}
