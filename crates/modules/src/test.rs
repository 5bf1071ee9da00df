//! `test.*`: functions for trying a minion out.

use std::time::{Duration, Instant};

use brine_config::{SALT_VERSION, opt};
use brine_job::{Job, function, functions};
use brine_os::digest::Algorithm;
use brine_value::{Args, BigInt, Dict, Error, ErrorKind, Result, Value, dict};

/// The largest number that `test.fib` takes.
const LARGEST_FIBONACCI: i64 = 500_000;

/// Answers `True`, to show that the minion is there. It is not an ICMP ping. A proxy asks its driver.
#[function("test.ping")]
fn ping(job: &Job) -> Result<Value> {
    if job.device().is_some() { crate::proxy::ping(job) } else { Ok(true.into()) }
}

/// Returns `True`.
#[function("test.true")]
fn yes() -> Result<bool> {
    Ok(true)
}

/// Returns `False`.
#[function("test.false")]
fn no() -> Result<bool> {
    Ok(false)
}

/// Returns `text`.
#[function("test.echo", example = "'foo bar'")]
fn echo(text: Value) -> Result<Value> {
    Ok(text)
}

/// Returns `data`, to try an outputter on.
#[function("test.outputter", example = "foobar")]
fn outputter(data: Value) -> Result<Value> {
    Ok(data)
}

/// Waits for `length` whole seconds.
#[function("test.sleep", example = "20")]
fn sleep(length: u32) -> Result<bool> {
    brine_os::stop::sleep(Duration::from_secs(length.into()))?;
    Ok(true)
}

/// Waits for a random number of seconds, up to `max`.
#[function("test.rand_sleep", example = "60")]
fn rand_sleep(#[default(60)] max: u32) -> Result<bool> {
    sleep(fastrand::u32(..=max))
}

/// Returns the release of Salt that this minion behaves as.
#[function("test.version")]
fn version() -> Result<&'static str> {
    Ok(SALT_VERSION)
}

/// Returns the versions of the program and the system, by section.
#[function("test.versions_information")]
fn versions_information() -> Result<Dict> {
    Ok(brine_config::versions::information())
}

/// Returns `test.versions_information` as text.
#[function("test.versions_report", "test.versions")]
fn versions_report() -> Result<String> {
    Ok(brine_config::versions::report())
}

/// Returns the option `test.foo`.
#[function("test.conf_test")]
fn conf_test(job: &Job) -> Result<Value> {
    job.call("config.option", Args::new(["test.foo"]))
}

/// Returns the minion's options.
#[function("test.get_opts")]
fn get_opts(job: &Job) -> Result<Dict> {
    Ok(job.opts().clone())
}

/// Returns the minion's options, with its grains under `grains`.
#[function("test.opts_pkg")]
fn opts_pkg(job: &Job) -> Result<Dict> {
    let opts = job.opts().shallow_copy();
    opts.insert("grains", job.grains());
    Ok(opts)
}

/// Returns the grains, by way of another function.
#[function("test.attr_call")]
fn attr_call(job: &Job) -> Result<Value> {
    job.call("grains.items", Args::default())
}

/// Calls the function `func` with the list `args`.
#[function("test.cross_test", example = "test.echo '[hello]'")]
fn cross_test(job: &Job, func: String, #[default(())] args: Vec<Value>) -> Result<Value> {
    job.call(&func, Args::new(args))
}

/// Calls the function `module` with these keywords. If it fails, returns `None`, or the error's
/// text if `return_try_exception`.
#[function("test.try", example = "cmd.run cmd=uptime")]
fn attempt(
    job: &Job,
    module: String,
    #[default(false)] return_try_exception: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let answer = job.call(&module, Args::default().with_all(&kwargs));
    Ok(answer.unwrap_or_else(|error| return_try_exception.then_some(error.message).into()))
}

/// Returns the keyword arguments as they were parsed.
#[function("test.kwarg", example = "num=1 txt=two")]
fn kwarg(#[kwargs] kwargs: Dict) -> Result<Dict> {
    Ok(kwargs)
}

/// Returns the arguments as they were parsed.
#[function("test.arg", "test.arg_clean", example = "1 two three=3")]
fn arg(#[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => Value::tuple(args), "kwargs" => kwargs })
}

/// Returns the type that each argument was parsed to.
#[function("test.arg_type", example = "1 'int'")]
fn arg_type(#[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let class = |value: &Value| format!("<class '{}'>", value.type_name());
    let keywords: Dict = kwargs.entries().iter().map(|(name, value)| (name, class(value))).collect();
    Ok(dict! { "args" => args.iter().map(class).collect::<Vec<_>>(), "kwargs" => keywords })
}

/// Returns the arguments as Python would print them.
#[function("test.arg_repr", example = "1 two three=3")]
fn arg_repr(#[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => Value::tuple(args).repr(), "kwargs" => Value::from(kwargs).repr() })
}

/// Returns the Fibonacci number `num`, and the seconds that it took.
#[function("test.fib", example = "30")]
fn fib(num: i64) -> Result<Value> {
    if num < 0 {
        return Err(Error::value_error("Negative number is not allowed!"));
    }
    if num > LARGEST_FIBONACCI {
        return Err(Error::limit(format!("test.fib takes no number above {LARGEST_FIBONACCI}")));
    }
    let started = Instant::now();
    let (number, _) = (0..num).fold((BigInt::from(0), BigInt::from(1)), |(this, next), _| {
        let after = this + &next;
        (next, after)
    });
    Ok(Value::tuple([number.into(), started.elapsed().as_secs_f64().into()]))
}

/// Returns the Collatz sequence from `start`, and the seconds that it took.
#[function("test.collatz", example = "3")]
fn collatz(start: u64) -> Result<Value> {
    if start == 0 {
        return Err(Error::value_error("The Collatz sequence starts at 1 or above"));
    }
    let started = Instant::now();
    let (mut steps, mut number, mut was_halved) = (Vec::<Value>::new(), BigInt::from(start), false);
    while number != BigInt::from(1) {
        // Salt divides in floating point, so every number after the first halving is a float.
        let step = Value::from(number.clone());
        steps.push(if was_halved { step.as_f64().into() } else { step });
        was_halved |= !number.bit(0);
        number = if number.bit(0) { number * 3 + 1 } else { number / 2 };
    }
    Ok(Value::tuple([steps.into(), started.elapsed().as_secs_f64().into()]))
}

/// Sets the job's exit status.
#[function("test.retcode", example = "42")]
fn retcode(job: &Job, #[default(42)] code: i32) -> Result<bool> {
    job.set_retcode(code);
    Ok(true)
}

fn function_names() -> Vec<&'static str> {
    let mut names: Vec<_> = functions().keys().copied().collect();
    names.sort_unstable();
    names
}

fn module_of(function: &str) -> &str {
    function.split_once('.').map_or(function, |(module, _)| module)
}

/// Returns the name of what provides `module`, or nothing if there is no such module.
#[function("test.provider", example = "cmd")]
fn provider(job: &Job, module: String) -> Result<String> {
    let exists = functions().keys().any(|function| module_of(function) == module);
    Ok(if exists { provider_of(job, &module).to_owned() } else { String::new() })
}

/// The name of the file in which Salt keeps the module.
fn provider_of<'a>(job: &Job, module: &'a str) -> &'a str {
    match module {
        "log" => "logmod",
        "random" => "mod_random",
        "sys" => "sysmod",
        other => brine_system::provider(job, other).unwrap_or(other),
    }
}

/// Returns each provider with the module that it provides.
#[function("test.providers")]
fn providers(job: &Job) -> Result<Dict> {
    Ok(function_names().into_iter().map(module_of).map(|module| (provider_of(job, module), module)).collect())
}

/// Returns the modules that failed to load. Those that are built in cannot.
#[function("test.not_loaded")]
fn not_loaded() -> Result<Vec<String>> {
    Ok(Vec::new())
}

/// Returns every function's name, in the layout of Salt's report on its loader.
#[function("test.module_report")]
fn module_report() -> Result<Dict> {
    let (all, none) = (function_names(), Vec::<&str>::new);
    Ok(dict! {
        "functions" => all.clone(), "function_attrs" => none(), "function_subs" => none(), "modules" => none(),
        "module_attrs" => none(), "missing_attrs" => all.clone(), "missing_subs" => all,
    })
}

/// Returns the digest of a random number up to `size`.
#[function("test.random_hash", "test.rand_str", example = "hash_type=sha512")]
fn random_hash(
    job: &Job,
    #[default(9_999_999_999_u64)] size: u64,
    hash_type: Option<String>,
) -> Result<String> {
    let algorithm = Algorithm::new(&hash_type.unwrap_or_else(|| job.options().get(opt::HASH_TYPE)))?;
    // People use these as passwords, so the number comes from the kernel.
    let mut bytes = [0; 16];
    let read = |mut source: std::fs::File| std::io::Read::read_exact(&mut source, &mut bytes);
    std::fs::File::open("/dev/urandom").and_then(read).map_err(|error| Error::io(&error, "/dev/urandom"))?;
    Ok(algorithm.hex((u128::from_le_bytes(bytes) % (u128::from(size) + 1)).to_string().as_bytes()))
}

/// Fails with `message`.
#[function("test.exception", example = "'Oh noes!'")]
fn exception(#[default("Test Exception")] message: String) -> Result<()> {
    Err(Error::value_error(message))
}

/// Fails unless `assertion` is true.
#[function("test.assertion", example = "False")]
fn assertion(assertion: bool) -> Result<()> {
    if assertion { Ok(()) } else { Err(Error::value_error("AssertionError")) }
}

/// Fails as the Python exception `name` would make Salt fail. False if `name` is not one.
#[function("test.raise_exception", example = "TypeError 'An integer is required'")]
fn raise_exception(name: String, #[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<bool> {
    use ErrorKind::*;
    let class = name.strip_prefix("salt.exceptions.").unwrap_or(&name);
    let message = args
        .first()
        .cloned()
        .or_else(|| kwargs.get("message"))
        .map(|text| text.to_string())
        .unwrap_or_default();
    let kinds = [Type, Value, Key, Index, Attribute, ZeroDivision, Overflow, Invocation, Execution, Render];
    match kinds.into_iter().find(|kind| kind.python_name() == class) {
        Some(kind) => Err(Error::new(kind, message)),
        None if class.ends_with("Error") || class.ends_with("Exception") => {
            Err(Error::value_error(message).context(class))
        }
        None => Ok(false),
    }
}

/// Returns the calls that led here.
#[function("test.stack")]
fn stack() -> Result<String> {
    Ok(std::backtrace::Backtrace::force_capture().to_string())
}

/// Says where this function has moved.
#[function("test.tty")]
fn tty(#[args] _args: Vec<Value>, #[kwargs] _kwargs: Dict) -> Result<&'static str> {
    Ok("ERROR: This function has been moved to cmd.tty")
}

/// Logs two deprecation warnings, unless the variable `PYTHONWARNINGS` is `ignore`.
#[function("test.deprecation_warning")]
fn deprecation_warning() -> Result<bool> {
    if std::env::var_os("PYTHONWARNINGS").is_none_or(|filter| filter != "ignore") {
        for reason in ["version", "date very far into the future (3000-01-01)"] {
            tracing::warn!("DeprecationWarning: This is a test deprecation warning by {reason}.");
        }
    }
    Ok(true)
}
