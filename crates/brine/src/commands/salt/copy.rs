//! `salt-cp`: sending files to minions inside jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use brine_client::{Answer, Gatherer, Request};
use brine_config::{MinionId, Role, opt};
use brine_value::{Args, Dict, Error, Value};
use clap::Parser;
use flate2::write::GzEncoder;

use super::flags::list_target;
use super::no_match;
use crate::console::{self, Console};
use crate::exit::{Status, Stop};
use crate::flags::{CommonFlags, Lacking, OutputFlags, set};
use crate::setup;

const LACKING: Lacking = &[(&["hosts", "H"], false), (&["range", "R"], false)];
/// Salt's exit code for a source that is not there.
const MISSING: u8 = 42;
/// The most that goes in one job. Every master and minion holds it in memory several times over.
const LARGEST_JOB: u64 = 64 << 20;

/// Copy files from this host to minions.
#[derive(Parser)]
#[command(name = "salt-cp")]
#[command(group = clap::ArgGroup::new("kind").args(["pcre", "list", "grain", "grain_pcre", "nodegroup"]))]
struct Flags {
    /// A glob of minion ids, unless a flag says otherwise
    target: String,
    /// One or more sources, then the destination
    #[arg(required = true, num_args = 1.., value_name = "PATH")]
    paths: Vec<String>,
    /// Send in pieces, which allows large files, binary files and folders, and keeps modes
    #[arg(short = 'C', long)]
    chunked: bool,
    /// Do not compress the pieces
    #[arg(short = 'n', long)]
    no_compression: bool,
    /// How long to wait before asking whether a job is still running
    #[arg(short = 't', long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// The target is a regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// The target is ids, separated by commas or spaces
    #[arg(short = 'L', long)]
    list: bool,
    /// The target is GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// The target is GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// The target is a nodegroup's name
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// What separates the levels of a grain key
    #[arg(long, value_name = "TEXT", default_value = ":")]
    delimiter: String,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = crate::flags::parse(words, &[LACKING])?;
    let Some((destination, sources @ [_, ..])) = flags.paths.split_last() else {
        return Err(Stop::usage("salt-cp: error: Insufficient arguments"));
    };
    let overrides = flags.output.overrides();
    set(&overrides, opt::TIMEOUT, flags.timeout.filter(|seconds| *seconds > 0.0));
    let options = setup::options(Role::Master, &flags.common, overrides)?;
    let console = Console::new(&options, &flags.output, &Args::default())?;
    let resolve = |source: &String| match fs::canonicalize(source) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Stop::new(MISSING, format!("{source} does not exist")))
        }
        found => Ok(found.map_err(|error| Error::io(&error, source))?),
    };
    let sources = sources.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;

    let mut sender = Sender { gatherer: Gatherer::connect(&options)?, flags: &flags };
    let results = match flags.chunked {
        true => {
            let chunk_size = (options.get(opt::SALT_CP_CHUNK_SIZE) as u64).clamp(1, LARGEST_JOB);
            sender.in_chunks(&items(&sources, destination)?, chunk_size)?
        }
        false => sender.whole(&sources, destination)?,
    };
    let is_copied = |files: &Value| {
        files.as_dict().is_some_and(|files| files.entries().values().all(|done| *done == Value::Bool(true)))
    };
    let has_failed = !results.values().all(is_copied);
    console.show(&results.into_iter().collect::<Dict>().into(), None, has_failed)?;
    Ok(has_failed.into())
}

/// A file, or an empty folder, and where it goes.
struct Item {
    source: PathBuf,
    destination: PathBuf,
    /// `None` for a folder.
    mode: Option<u32>,
}

fn items(sources: &[PathBuf], destination: &str) -> Result<Vec<Item>, Error> {
    let mut found = Vec::new();
    for source in sources {
        walk(source, Path::new(destination).join(source.file_name().unwrap_or_default()), &mut found)?;
    }
    if let [only] = &mut found[..]
        && only.mode.is_some()
        && sources.contains(&only.source)
        && !destination.ends_with(['/', '\\'])
    {
        only.destination = destination.into();
    }
    Ok(found)
}

/// Follows links. The kernel ends a loop of them.
fn walk(source: &Path, destination: PathBuf, found: &mut Vec<Item>) -> Result<(), Error> {
    let failed = |error| Error::io(&error, source);
    let about = source.metadata().map_err(failed)?;
    let mut names = BTreeSet::new();
    if about.is_dir() {
        let entries = fs::read_dir(source).map_err(failed)?;
        names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>().map_err(failed)?;
    } else if !about.is_file() {
        return Err(Error::execution(format!("{} is neither a file nor a folder", source.display())));
    }
    names.iter().try_for_each(|name| walk(&source.join(name), destination.join(name), found))?;
    if names.is_empty() {
        let mode = about.is_file().then(|| about.permissions().mode() & 0o7777);
        found.push(Item { source: source.into(), destination, mode });
    }
    Ok(())
}

struct Sender<'a> {
    gatherer: Gatherer,
    flags: &'a Flags,
}

impl Sender<'_> {
    /// Each minion's answer, or `None` from one that stayed silent. The job goes to `minions`, or
    /// else to the target.
    fn ask(
        &mut self,
        minions: Option<&BTreeSet<MinionId>>,
        function: &str,
        args: &Args,
    ) -> Result<BTreeMap<MinionId, Option<Value>>, Stop> {
        let Flags { target, pcre, list, grain, grain_pcre, nodegroup, delimiter, .. } = self.flags;
        let kinds = [
            (pcre, "pcre"),
            (list, "list"),
            (grain, "grain"),
            (grain_pcre, "grain_pcre"),
            (nodegroup, "nodegroup"),
        ];
        let kind = kinds.into_iter().find_map(|(given, name)| given.then_some(name)).unwrap_or("glob");
        let request =
            Request::new(if *list { list_target(target) } else { target.into() }, kind, function, args);
        request.extra.insert("delimiter", delimiter);
        let answers =
            self.gatherer.run(&minions.map(|minions| request.for_minions(minions)).unwrap_or(request))?;
        if answers.is_empty() {
            return Err(no_match());
        }
        let entry = |Answer { minion, result, .. }| (minion, result.map(|result| result.value));
        Ok(answers.into_iter().map(entry).collect())
    }

    fn whole(&mut self, sources: &[PathBuf], destination: &str) -> Result<BTreeMap<MinionId, Value>, Stop> {
        let (files, mut room) = (Dict::new(), LARGEST_JOB);
        for source in sources {
            let refuse = |why: &str| {
                let advice = "Use \"--chunked\" command line argument.";
                let said =
                    console::print(&format!("{} {why} in non-chunked mode. {advice}", source.display()));
                said.err().unwrap_or_else(|| Stop::new(1, ""))
            };
            if source.is_dir() {
                return Err(refuse("is a directory, only files are supported"));
            }
            let bytes = File::open(source).and_then(|mut file| read_up_to(&mut file, room + 1));
            let bytes = bytes.map_err(|error| Error::io(&error, source))?;
            room = room.checked_sub(bytes.len() as u64).ok_or_else(|| refuse("is too large to send"))?;
            // A Salt minion would empty the destination, and then fail to write it.
            let text =
                String::from_utf8(bytes).map_err(|_| refuse("is not UTF-8, only text is supported"))?;
            files.insert(source.clone(), text);
        }
        let answers =
            self.ask(None, "cp.recv", &Args::default().with("files", files).with("dest", destination))?;
        Ok(answers.into_iter().map(|(minion, answer)| (minion, answer.unwrap_or(false.into()))).collect())
    }

    /// A minion that fails a piece gets no more of that file, and one that is silent no more at all.
    fn in_chunks(&mut self, items: &[Item], chunk_size: u64) -> Result<BTreeMap<MinionId, Value>, Stop> {
        let (mut results, mut present) = (BTreeMap::<MinionId, Dict>::new(), None::<BTreeSet<_>>);
        for Item { source, destination, mode } in items {
            let failed = |error| Error::io(&error, source);
            let mut file = mode.map(|_| File::open(source)).transpose().map_err(failed)?;
            results.values().for_each(|files| drop(files.insert(destination.clone(), false)));
            let (mut takers, mut append) = (present.clone(), false);
            while takers.as_ref().is_none_or(|takers| !takers.is_empty()) {
                let chunk =
                    file.as_mut().map(|file| read_up_to(file, chunk_size)).transpose().map_err(failed)?;
                let is_last = chunk.as_ref().is_none_or(|chunk| (chunk.len() as u64) < chunk_size);
                let encoded = chunk.map(|chunk| self.encode(chunk)).transpose().map_err(failed)?;
                // By name, since a Salt minion takes text that ends in `=` for a keyword argument.
                let args = Args::default().with("dest", destination.clone()).with("chunk", encoded);
                let args = args.with("append", append).with("compressed", !self.flags.no_compression);
                let answers = self.ask(takers.as_ref(), "cp.recv_chunked", &args.with("mode", *mode))?;
                let [present, takers] = [&mut present, &mut takers]
                    .map(|set| set.get_or_insert_with(|| answers.keys().cloned().collect()));
                for (minion, answer) in answers {
                    if answer.is_none() {
                        present.remove(&minion);
                    }
                    if answer != Some(true.into()) {
                        takers.remove(&minion);
                    }
                    results
                        .entry(minion)
                        .or_default()
                        .insert(destination.clone(), answer.unwrap_or(false.into()));
                }
                append = true;
                if is_last {
                    break;
                }
            }
        }
        Ok(results.into_iter().map(|(minion, files)| (minion, files.into())).collect())
    }

    fn encode(&self, mut chunk: Vec<u8>) -> io::Result<String> {
        if !self.flags.no_compression {
            let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::default());
            gzip.write_all(&chunk)?;
            chunk = gzip.finish()?;
        }
        Ok(base64::engine::general_purpose::STANDARD.encode(chunk))
    }
}

fn read_up_to(file: &mut File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
}
