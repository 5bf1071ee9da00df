//! What a template may run while it is checked, and what it gets in place of the rest.
//!
//! Only what is listed here runs, so a new function or filter is withheld until someone adds it.

use std::collections::BTreeSet;
use std::sync::Arc;

use brine_job::extension::{Extensions, Foreign, Kind, Reach, Setting};
use brine_job::{Job, Parameter, ParameterRole, Signature, Warden};
use brine_render::Filter;
use brine_text::fnmatch;
use brine_value::{Args, Dict, List, Result, Value, dict};
use parking_lot::Mutex;

use crate::catalog::Catalog;

/// Their answers follow from their arguments, the trees, grains, pillar and options.
const PURE: &str = "
    config.backup_mode config.dot_vals config.get config.items config.manage_mode config.merge config.option
    config.valid_fileproto cp.envs cp.list_master cp.list_master_dirs cp.list_master_symlinks cp.list_states
    defaults.deepcopy defaults.get defaults.merge defaults.update file.basename file.dirname file.join file.normpath
    file.pardir grains.equals grains.filter_by grains.get grains.has_value grains.item grains.items grains.ls
    hashutil.base64_b64decode hashutil.base64_b64encode hashutil.base64_encodestring hashutil.digest
    hashutil.github_signature hashutil.hmac_compute hashutil.hmac_signature hashutil.md5_digest
    hashutil.sha256_digest hashutil.sha512_digest jinja.import_json jinja.import_yaml jinja.load_map match.compound
    match.filter_by match.glob match.grain match.grain_pcre match.ifelse match.ipcidr match.list match.pcre
    match.pillar match.pillar_pcre match.search_by network.calc_net network.convert_cidr network.ip_in_subnet
    network.iphexval network.is_loopback network.is_private network.reverse_ip pillar.filter_by pillar.get
    pillar.item pillar.items pillar.keys pillar.ls pillar.obfuscate pillar.raw random.get_str random.hash
    random.rand_int random.sample random.seed random.shadow_hash random.shuffle random.str_encode salt_version.equal
    salt_version.get_release_number salt_version.greater_than salt_version.less_than shadow.gen_password
    slsutil.banner slsutil.boolstr slsutil.deserialize slsutil.dir_exists slsutil.file_exists slsutil.findup
    slsutil.merge slsutil.merge_all slsutil.path_exists slsutil.serialize slsutil.update test.arg test.echo
    test.exception test.false test.ping test.raise_exception test.random_hash test.true test.version";
/// Their answer is None, and what they would log is of no use here.
const LOGGING: &str = "log.debug log.error log.info log.warning";
/// Pure for a `salt://` URL, a look at this host for a path, and withheld for any other URL.
const FETCHING: &str = "cp.get_file_str slsutil.renderer";
/// They only read this host, which need not be like the minion.
const LOOKING: &str = "
    cmd.has_exec cmd.which cmd.which_bin environ.get environ.has_value environ.item file.directory_exists
    file.file_exists file.get_gid file.get_group file.get_mode file.get_uid file.get_user file.gid_to_group
    file.group_to_gid file.is_link file.path_exists_glob file.readdir file.readlink file.uid_to_user
    file.user_to_uid group.info network.get_hostname network.hw_addr network.in_subnet network.interface
    network.interface_ip network.interfaces network.ip_addrs network.ip_addrs6 network.subnets network.subnets6
    pillar.file_exists sdb.get user.info user.list_groups user.primary_group";

const PURE_FILTERS: &str = "
    append_dict_key_value avg base64_decode base64_encode check_whitelist_blacklist combinations
    combinations_with_replacement compare_dicts compare_lists compress contains_whitespace date_format
    dict_to_sls_yaml_params difference exactly_n_true exactly_one_true extend_dict_key_value filter_by_networks flatten
    from_entries gen_mac hmac hmac_compute human_to_bytes intersect ip_host ipaddr ipv4 ipv6 ipwrap is_hex is_ip is_ipv4
    is_ipv6 is_iter is_list json json_decode_dict json_decode_list json_encode_dict json_encode_list json_query
    load_json load_text load_yaml mac_str_to_bytes max md5 method_call min mysql_to_dict network_hosts network_size
    path_join permutations product python quote rand_str random_hash random_sample random_shuffle random_str
    regex_escape regex_match regex_replace regex_search sequence set_dict_key_value sha1 sha256 sha512 skip
    sorted_ignorecase str_to_num strftime substring_in_list symmetric_difference to_bool to_bytes to_camelcase
    to_entries to_num to_snake_case tojson traverse union unique update_dict_key_value uuid xml yaml yaml_dquote
    yaml_encode yaml_squote zip zip_longest";
const LOOKING_FILTERS: &str = "file_hashsum get_uid is_bin_file is_empty is_text_file list_files which";

/// It is a plain word to YAML, wherever a template prints it.
pub(crate) const UNKNOWN: &str = "unknown";

pub(crate) const PYTHON: &str = "python";
pub(crate) const GPG: &str = "gpg";
pub(crate) const GIT: &str = "git";

/// Globs of the functions and filters that may run all the same, and the words `python`, `gpg` and `git`.
#[derive(Clone, Default)]
pub struct Allowed(pub Vec<String>);

impl Allowed {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|glob| fnmatch::matches(name, glob))
    }
}

fn is_in(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

/// What one job's templates did.
#[derive(Default)]
pub(crate) struct Trace {
    pub called: BTreeSet<String>,
    /// What `--allow` would have to name for a true answer.
    pub withheld: BTreeSet<String>,
    /// What was answered by this host, for a minion that is another.
    pub borrowed: BTreeSet<String>,
}

pub(crate) struct Guard {
    catalog: Arc<Catalog>,
    allowed: Allowed,
    is_this_host: bool,
    trace: Mutex<Trace>,
}

impl Guard {
    pub(crate) fn new(catalog: Arc<Catalog>, allowed: Allowed, is_this_host: bool) -> Arc<Self> {
        Arc::new(Self { catalog, allowed, is_this_host, trace: Mutex::default() })
    }

    /// What has happened since this was last asked.
    pub(crate) fn take_trace(&self) -> Trace {
        std::mem::take(&mut self.trace.lock())
    }

    /// Whether something that has effects is kept from running, which is then noted.
    pub(crate) fn withholds(&self, name: &str) -> bool {
        let is_withheld = !self.allowed.has(name);
        self.trace.lock().withheld.extend(is_withheld.then(|| name.to_owned()));
        is_withheld
    }

    fn looks(&self, name: &str) {
        self.trace.lock().borrowed.extend((!self.is_this_host).then(|| name.to_owned()));
    }
}

/// Of the type that the function gives, for the usual ones, so that most templates get to their end.
fn stand_in(function: &str) -> Value {
    match function {
        "cmd.retcode" | "cmd.script_retcode" => 0.into(),
        "cmd.run_all" | "cmd.script" => {
            dict! { "pid" => 0, "retcode" => 0, "stdout" => UNKNOWN, "stderr" => "" }.into()
        }
        "mine.get" | "publish.publish" | "saltutil.runner" | "http.query" | "pkg.list_pkgs"
        | "pkg.list_repos" | "mount.active" | "mount.fstab" | "shadow.info" => Dict::new().into(),
        "file.find" | "group.getent" | "service.get_all" | "user.getent" | "user.list_users" => {
            List::new().into()
        }
        "file.contains" | "file.search" | "service.available" | "service.enabled" | "service.status" => {
            false.into()
        }
        _ if function.starts_with("dig.") || function.starts_with("dnsutil.") => List::new().into(),
        _ => UNKNOWN.into(),
    }
}

impl Warden for Guard {
    fn instead_of(&self, function: &str, args: &Args) -> Option<Value> {
        self.trace.lock().called.insert(function.to_owned());
        let path = || args.positional.first().cloned().or_else(|| args.keywords_dict().get("path"));
        let source =
            is_in(FETCHING, function).then(|| path().filter(Value::is_truthy).map(|path| path.to_string()));
        match source {
            None if is_in(PURE, function) => {}
            None if is_in(LOGGING, function) => return Some(Value::None),
            None if is_in(LOOKING, function) => self.looks(function),
            Some(None) => {}
            Some(Some(url)) if url.starts_with("salt://") => {}
            Some(Some(path)) if path.starts_with('/') => self.looks(function),
            _ if self.withholds(function) => return Some(stand_in(function)),
            _ => self.looks(function),
        }
        None
    }

    fn filter(&self, name: &str) -> Option<Filter> {
        let real = brine_filters::filter(name)?;
        match name {
            _ if is_in(PURE_FILTERS, name) => {}
            _ if is_in(LOOKING_FILTERS, name) => self.looks(name),
            "http_query" if self.withholds(name) => {
                return Some(|_, _, _| Ok(dict! { "body" => UNKNOWN }.into()));
            }
            _ if self.withholds(name) => return Some(|_, _, _| Ok(UNKNOWN.into())),
            _ => {}
        }
        Some(real)
    }

    fn secret_stand_in(&self) -> Option<&'static str> {
        self.withholds(GPG).then_some(UNKNOWN)
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        (!self.allowed.has(PYTHON)).then_some(self)
    }
}

fn foreign(kind: Kind, name: String) -> Arc<Foreign> {
    let parameters = [("args", ParameterRole::Args), ("kwargs", ParameterRole::Kwargs)];
    let parameters = parameters.map(|(name, role)| Parameter { name: name.into(), role }).into();
    let signature = Signature::foreign(name, String::new(), parameters);
    Arc::new(Foreign { kind, signature, outputter: None, file: Default::default() })
}

/// Python is not started: its functions are known from their text.
impl Extensions for Guard {
    fn find(&self, _job: &Job, kind: Kind, name: &str, reach: Reach) -> Option<Arc<Foreign>> {
        self.catalog.in_python(kind, name, reach).map(|_| foreign(kind, name.into()))
    }

    fn may_have(&self, _job: &Job, kind: Kind, name: &str, reach: Reach) -> bool {
        self.catalog.in_python(kind, name, reach).is_some()
    }

    fn list(&self, _job: &Job, kind: Kind, reach: Reach, wanted: &dyn Fn(&str) -> bool) -> Vec<Arc<Foreign>> {
        self.catalog.python_names(kind, reach, wanted).into_iter().map(|name| foreign(kind, name)).collect()
    }

    fn obstacle(&self, _job: &Job, _kind: Kind, _module: &str) -> Option<String> {
        None
    }

    fn call(&self, _job: &Job, function: &Foreign, args: Args, _setting: Setting<'_>) -> Result<Value> {
        self.withholds(PYTHON);
        let name = function.signature.name();
        Ok(match function.kind {
            Kind::Module => {
                self.trace.lock().called.insert(name.to_owned());
                stand_in(name)
            }
            Kind::Renderer if !args.keywords_dict().flag("__is_text__") => {
                args.positional.into_iter().next().unwrap_or_default()
            }
            Kind::Renderer if name.starts_with("py") => Dict::new().into(),
            Kind::Renderer | Kind::Template => "".into(),
            _ => Dict::new().into(),
        })
    }

    fn reload(&self, _job: &Job) {}
}

#[cfg(test)]
mod tests {
    use brine_config::{Identity, MinionId, Options, Role};
    use brine_jinja::NameKind;
    use brine_modules::standalone::errand;

    use super::*;

    #[test]
    fn the_lists_name_what_there_is() {
        for name in [PURE, LOGGING, FETCHING, LOOKING].into_iter().flat_map(str::split_ascii_whitespace) {
            let found = brine_job::Function::find(name).map(|function| function.signature.name());
            assert_eq!(found, Some(name));
        }
        let mut withheld = brine_filters::names(NameKind::Filter);
        withheld.retain(|name| !is_in(PURE_FILTERS, name) && !is_in(LOOKING_FILTERS, name));
        assert_eq!(withheld, brine_filters::NETWORK_FILTERS);
    }

    #[test]
    fn no_listed_function_tries_what_the_kernel_would_refuse() {
        let options = Options::from_dict(Role::Minion, &dict! { "file_client" => "local" }).unwrap();
        let job = errand(Identity::new(MinionId::new("web").unwrap(), options, &Dict::new())).unwrap();
        let is_refused = move |name: &str| {
            let parameters = brine_job::Function::find(name).unwrap().signature.parameters().iter();
            let required = parameters.filter(|parameter| matches!(parameter.role, ParameterRole::Required));
            job.call(name, Args::new(required.map(|_| "root")))
                .is_err_and(|error| error.message.contains("[Errno 1]"))
        };
        let confined = std::thread::spawn(move || {
            assert!(crate::confine::this_thread() && is_refused("user.getent"));
            [PURE, LOOKING]
                .into_iter()
                .flat_map(str::split_ascii_whitespace)
                .filter(|name| is_refused(name))
                .collect()
        });
        let refused: Vec<_> = confined.join().unwrap();
        assert!(refused.is_empty(), "{refused:?}");
    }
}
