//! `mine.*`: results that a minion keeps on the master for other minions to read.

use brine_job::{Job, MineRequest, function};
use brine_value::{Args, Dict, Error, List, Result, Str, Value, dict};

/// One item of `mine_functions`, or the arguments of `mine.send`.
struct Definition {
    /// The function to call, if the item's name is only an alias.
    function: Option<Str>,
    positional: Vec<Value>,
    keywords: Dict,
    /// `allow_tgt` and `allow_tgt_type`.
    readers: Dict,
}

impl Definition {
    /// A dict of keyword arguments, or a list in which dicts are keywords and the rest positional.
    fn parse(item: &Value) -> Result<Self> {
        match item {
            Value::Dict(keywords) => Self::new(Vec::new(), keywords.shallow_copy()),
            Value::List(items) => Self::new(items.to_vec(), Dict::new()),
            _ => Self::new(Vec::new(), Dict::new()),
        }
    }

    fn new(mut positional: Vec<Value>, keywords: Dict) -> Result<Self> {
        positional.retain(|item| item.as_dict().inspect(|more| keywords.update(more)).is_none());
        let take = |name| Some((name, keywords.remove(name).filter(Value::is_truthy)?));
        let readers = ["allow_tgt", "allow_tgt_type"].into_iter().filter_map(take).collect();
        let function = keywords.remove("mine_function").unwrap_or_default().to()?;
        Ok(Self { function, positional, keywords, readers })
    }

    /// The result as the mine stores it. A failure is logged, and the mine keeps what it had.
    fn run(self, job: &Job, name: &str) -> Option<Value> {
        let function = self.function.as_deref().unwrap_or(name);
        let result = job.call(function, Args::new(self.positional).with_all(&self.keywords));
        let result = result
            .inspect_err(|error| tracing::error!("Function {function} for the mine failed: {error}"))
            .ok()?;
        if !self.readers.contains("allow_tgt") {
            return Some(result);
        }
        let guarded = dict! { "__data__" => result, "__saltmine_acl__" => 1 };
        guarded.update(&self.readers);
        Some(guarded.into())
    }
}

/// `mine_functions` from the options and pillar, if there are any.
fn configured(job: &Job) -> Result<Option<Dict>> {
    let functions =
        job.call("config.merge", Args::new([Value::from("mine_functions"), Dict::new().into()]))?;
    functions.is_truthy().then(|| by_name(&functions)).transpose()
}

fn by_name(functions: &Value) -> Result<Dict> {
    match functions {
        Value::Dict(functions) => Ok(functions.clone()),
        Value::List(_) => {
            Ok(functions.to::<Vec<Str>>()?.into_iter().map(|name| (name, Dict::new())).collect())
        }
        _ => Err(Error::invocation("mine_functions must be a dictionary or a list")),
    }
}

fn store(job: &Job, request: MineRequest) -> Result<bool> {
    Ok(job.uplink().mine(request)?.is_truthy())
}

/// Runs the configured `mine_functions`, or those given, and stores their results.
///
/// With `clear`, everything else that this minion has in the mine is dropped.
#[function("mine.update")]
fn update(
    job: &Job,
    #[default(false)] clear: bool,
    #[default(())] mine_functions: Value,
) -> Result<Option<bool>> {
    let functions =
        if mine_functions.is_truthy() { Some(by_name(&mine_functions)?) } else { configured(job)? };
    let Some(functions) = functions else { return Ok(None) };
    let data = Dict::new();
    for (name, item) in functions.entries().iter() {
        if let Some(result) = Definition::parse(item)?.run(job, &name.to_string()) {
            data.insert(name, result);
        }
    }
    store(job, MineRequest::Put { data, clear }).map(Some)
}

/// Runs one function and stores its result under `name`.
///
/// `mine_function` is the function, if `name` is only an alias. `allow_tgt` and `allow_tgt_type`
/// say which minions may read it. Other arguments go to the function.
#[function("mine.send", example = "role mine_function=grains.get role allow_tgt='web*'")]
fn send(job: &Job, name: String, #[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<bool> {
    let Some(result) = Definition::new(args, kwargs)?.run(job, &name) else { return Ok(false) };
    store(job, MineRequest::Put { data: dict! { name => result }, clear: false })
}

/// Returns `{minion: result}` for the minions that match `tgt`.
///
/// For several functions, as a list or with commas, it returns `{function: {minion: result}}`.
#[function("mine.get", example = "'web*' network.ip_addrs")]
fn get(
    job: &Job,
    tgt: Value,
    fun: Value,
    #[default("glob")] tgt_type: String,
    #[default(false)] exclude_minion: bool,
) -> Result<Dict> {
    let is_several = fun.as_str().is_none_or(|names| names.contains(','));
    let found: Dict =
        job.uplink().mine(MineRequest::Get { target: tgt, target_type: tgt_type, function: fun })?.to()?;
    if exclude_minion {
        let by_minion =
            if is_several { found.entries().values().cloned().collect() } else { vec![(&found).into()] };
        by_minion
            .iter()
            .filter_map(Value::as_dict)
            .for_each(|results| drop(results.remove(job.identity().id().as_str())));
    }
    Ok(found)
}

/// Drops one of this minion's results from the mine.
#[function("mine.delete", example = "network.ip_addrs")]
fn delete(job: &Job, fun: String) -> Result<bool> {
    store(job, MineRequest::Delete { function: fun })
}

/// Drops all of this minion's results from the mine.
#[function("mine.flush")]
fn flush(job: &Job) -> Result<bool> {
    store(job, MineRequest::Flush)
}

/// Returns the configured `mine_functions` whose function exists.
#[function("mine.valid")]
fn valid(job: &Job) -> Result<Option<Dict>> {
    let Some(functions) = configured(job)? else { return Ok(None) };
    let valid = Dict::new();
    for (name, item) in functions.entries().iter() {
        let Definition { function: aliased, mut positional, keywords, .. } = Definition::parse(item)?;
        let function = aliased.as_deref().map_or_else(|| name.to_string(), str::to_owned);
        if job.function(&function).is_none() {
            tracing::error!("Function {function} in mine_functions not available");
        } else if aliased.is_some() {
            positional.extend(keywords.entries().iter().map(|(key, value)| dict! { key => value }.into()));
            valid.insert(name, dict! { function => positional });
        } else {
            valid.insert(name, if item.as_dict().is_some() { keywords.into() } else { item.clone() });
        }
    }
    Ok(Some(valid))
}

/// Returns `{image: {"ipv4": {private port: ["address:port"]}}}` from what minions have stored
/// under `docker.ps`.
///
/// A port that is open on every address is listed for those of the host's addresses that are on
/// `interfaces` and within `cidrs`. `with_container_id` makes each item a pair with the container.
#[function("mine.get_docker", example = "interfaces=eth0 cidrs=10.0.0.0/8")]
fn get_docker(
    job: &Job,
    #[default(())] interfaces: Vec<Str>,
    #[default(())] cidrs: Vec<String>,
    #[default(false)] with_container_id: bool,
) -> Result<Dict> {
    let network =
        |text: &String| text.parse().map_err(|_| Error::invocation(format!("Invalid CIDR '{text}'")));
    let networks = cidrs.iter().map(network).collect::<Result<Vec<_>>>()?;
    let images = Dict::new();
    for report in get(job, "*".into(), "docker.ps".into(), "glob".to_owned(), false)?.entries().values() {
        let containers: Dict = report.to()?;
        let addresses =
            host_addresses(&containers.remove("host").unwrap_or_default(), &interfaces, &networks);
        for container in containers.entries().values() {
            let image = member(&images, at(container, "Image").to_string(), Dict::new()).to()?;
            let id = with_container_id.then(|| at(container, "Info:Id"));
            for port in at(container, "Ports").to::<Vec<Value>>()? {
                add_endpoints(&image, &port, &addresses, id.as_ref())?;
            }
        }
    }
    Ok(images)
}

fn add_endpoints(image: &Dict, port: &Value, host: &[Value], container: Option<&Value>) -> Result<()> {
    let addresses = match at(port, "IP") {
        any if any.as_str() == Some("0.0.0.0") => host.to_vec(),
        one => one.is_truthy().then_some(one).into_iter().collect(),
    };
    for address in addresses {
        let endpoint = Value::from(format!("{address}:{}", at(port, "PublicPort")));
        let item =
            container.map_or_else(|| endpoint.clone(), |id| Value::tuple([endpoint.clone(), id.clone()]));
        let ports: Dict = member(image, "ipv4", Dict::new()).to()?;
        let listed: List = member(&ports, at(port, "PrivatePort").to::<i64>()?, List::new()).to()?;
        if !listed.items().contains(&item) {
            listed.push(item);
        }
    }
    Ok(())
}

fn host_addresses(host: &Value, interfaces: &[Str], networks: &[ipnet::IpNet]) -> Vec<Value> {
    let is_within = |address: &Value| {
        let address = address.as_str().and_then(|text| text.parse::<std::net::IpAddr>().ok());
        networks.is_empty()
            || address.is_some_and(|address| networks.iter().any(|network| network.contains(&address)))
    };
    let all = at(host, "interfaces").as_dict().cloned().unwrap_or_default().entries();
    all.iter()
        .filter(|(name, _)| {
            interfaces.is_empty() || name.to_str().is_some_and(|name| interfaces.contains(&name))
        })
        .flat_map(|(_, interface)| at(interface, "inet").to::<Vec<Value>>().unwrap_or_default())
        .map(|inet| at(&inet, "address"))
        .filter(is_within)
        .collect()
}

fn at(data: &Value, path: &str) -> Value {
    brine_value::path::get(data, path, ":").unwrap_or_default()
}

/// Python's `setdefault`.
fn member(dict: &Dict, key: impl Into<Value>, empty: impl Into<Value>) -> Value {
    let (key, empty) = (key.into(), empty.into());
    dict.edit(|entries| entries.get_or_insert(key, empty).clone())
}
