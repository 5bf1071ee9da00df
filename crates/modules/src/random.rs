//! `random.*`: random numbers, passwords and password hashes.

use brine_filters::Bytes;
use brine_filters::hashing::{hex_digest, to_base64};
use brine_filters::random::{self, Random};
use brine_job::{Job, Parameters, function};
use brine_text::{check_size, codec, number};
use brine_value::{BigInt, Error, Result, Str, Value};

const SALT_CHARACTERS: &str = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const PASSWORD_LENGTH: usize = 20;

/// Returns the hex digest of a value.
#[function("random.hash", example = "'I am a string' md5")]
fn hash(value: Bytes, #[default("sha512")] algorithm: Str) -> Result<String> {
    hex_digest(&algorithm, &value).map_err(|_| Error::execution("You must specify a valid algorithm."))
}

/// Encodes a string as base64, or in a character encoding.
#[function("random.str_encode", example = "'I am a new string' base64")]
fn str_encode(value: Value, #[default("base64")] encoder: Str) -> Result<Value> {
    match (value.as_bytes(), value.as_str()) {
        (Some(bytes), _) if &*encoder == "base64" => Ok(to_base64(bytes).into()),
        (_, Some(text)) => Ok(Value::bytes(
            codec::encode(text, &encoder, "strict")
                .map_err(|_| Error::invocation("You must specify a valid encoder"))?,
        )),
        _ => Err(Error::invocation("Value must be an encode-able string")),
    }
}

/// The characters to draw from.
#[derive(Parameters)]
struct Alphabet {
    chars: Option<Str>,
    #[default(true)]
    lowercase: bool,
    #[default(true)]
    uppercase: bool,
    #[default(true)]
    digits: bool,
    #[default(true)]
    punctuation: bool,
    #[default(false)]
    whitespace: bool,
    #[default(false)]
    printable: bool,
}

impl Alphabet {
    fn characters(&self) -> Vec<char> {
        if let Some(chars) = self.chars.as_ref().filter(|chars| !chars.is_empty() && !self.printable) {
            return chars.chars().collect();
        }
        let is_wanted = |c: &char| match c {
            'a'..='z' => self.lowercase,
            'A'..='Z' => self.uppercase,
            '0'..='9' => self.digits,
            '\t'..='\r' | ' ' => self.whitespace,
            _ => self.punctuation,
        };
        ('\t'..='\r').chain(' '..='~').filter(|c| self.printable || is_wanted(c)).collect()
    }
}

fn draw(length: usize, characters: &[char]) -> Result<String> {
    if characters.is_empty() {
        return Err(Error::execution("there are no characters to choose from"));
    }
    (0..check_size(length)?).map(|_| Ok(characters[Random::System.index(characters.len())?])).collect()
}

/// Returns a random string from the system's secure source.
///
/// `chars` lists the characters to use, in place of the classes. `printable` overrides both.
#[function("random.get_str", example = "128 punctuation=False")]
fn get_str(#[default(20)] length: usize, #[flatten] alphabet: Alphabet) -> Result<String> {
    draw(length, &alphabet.characters())
}

/// Returns a password hash for `/etc/shadow`, by `sha512`, `sha256`, `blowfish`, `md5` or `crypt`.
///
/// A missing salt or password is made up.
#[function("random.shadow_hash", example = "My5alT MyP@asswd sha512")]
fn shadow_hash(
    crypt_salt: Option<String>,
    password: Option<String>,
    #[default("sha512")] algorithm: Option<Str>,
) -> Result<Option<String>> {
    let (prefix, cost, salt_length) = match algorithm.as_deref().unwrap_or("sha512") {
        "sha512" => ("$6$", "", 16),
        "sha256" => ("$5$", "", 16),
        "blowfish" => ("$2b$", "12$", 22),
        "md5" => ("$1$", "", 8),
        "crypt" => ("", "", 2),
        other => {
            return Err(Error::invocation(format!(
                "Cannot hash using '{other}' hash algorithm. Natively supported algorithms are: \
                 ['sha512', 'sha256', 'blowfish', 'md5', 'crypt']."
            )));
        }
    };
    let salt = match crypt_salt {
        Some(salt) => salt,
        None => cost.to_owned() + &draw(salt_length, &SALT_CHARACTERS.chars().collect::<Vec<_>>())?,
    };
    let password = password.map_or_else(|| draw(PASSWORD_LENGTH, &('!'..='~').collect::<Vec<_>>()), Ok)?;
    // A salt that the algorithm cannot use gives `None`, as in Salt.
    Ok(salt.is_ascii().then(|| pwhash::unix::crypt(password, &format!("{prefix}{salt}")).ok()).flatten())
}

fn integer(value: &Value) -> Result<BigInt> {
    number::int(value)?.to_bigint().ok_or_else(|| value.expected("an integer"))
}

/// Returns an integer from `start` to `end`, both included. A `seed` always gives the same one.
#[function("random.rand_int", example = "1 10")]
fn rand_int(#[default(1)] start: Value, #[default(10)] end: Value, seed: Option<Value>) -> Result<BigInt> {
    Random::new(&seed.into())?.range(&integer(&start)?, &(integer(&end)? + 1))
}

/// Returns an integer from 0 up to `range` that is always the same for a `hash`, by default the minion's id.
#[function("random.seed", example = "10 hash=None")]
fn seed(job: &Job, #[default(10)] range: Value, hash: Option<Value>) -> Result<BigInt> {
    Random::new(&hash.or_else(|| job.grains().get("id")).into())?.range(&BigInt::ZERO, &integer(&range)?)
}

/// Returns `size` items of a list. A `seed` always gives the same ones.
#[function("random.sample", example = "'[one, two]' 1 seed=something")]
fn sample(value: Value, size: i64, seed: Option<Value>) -> Result<Vec<Value>> {
    random::sample(value, size, seed.into())
}

/// Returns a shuffled copy of a list. A `seed` always gives the same order.
#[function("random.shuffle", example = "'[one, two]' seed=something")]
fn shuffle(value: Value, seed: Option<Value>) -> Result<Vec<Value>> {
    random::shuffle(value, seed.into())
}
