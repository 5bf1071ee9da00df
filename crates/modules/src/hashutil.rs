//! `hashutil.*`: digests, signatures and base64.

use std::path::PathBuf;

use brine_filters::Bytes;
use brine_filters::hashing::{self, from_base64, to_base64};
use brine_job::function;
use brine_os::atomic::{Attributes, Replacement};
use brine_os::digest::{Algorithm, same_secret};
use brine_value::{Error, Result, Str, Value};

/// The bytes that make one 76-column line of base64.
const BYTES_PER_LINE: usize = 57;

fn checksum_named(name: &str) -> Result<Algorithm> {
    match name {
        "md5" | "sha256" | "sha512" => Algorithm::new(name),
        _ => Err(Error::execution(format!("Hash func '{name}' is not supported."))),
    }
}

/// Returns the hex digest of a string by `md5`, `sha256` or `sha512`.
#[function("hashutil.digest", example = "'get salted' checksum=sha256")]
fn digest(instr: Bytes, #[default("md5")] checksum: Str) -> Result<String> {
    Ok(checksum_named(&checksum)?.hex(&instr))
}

/// Returns the hex digest of a file by `md5`, `sha256` or `sha512`.
#[function("hashutil.digest_file", example = "/etc/hosts checksum=sha256")]
fn digest_file(infile: String, #[default("md5")] checksum: Str) -> Result<String> {
    if !PathBuf::from(&infile).is_file() {
        return Err(Error::execution(format!("File path '{infile}' not found.")));
    }
    checksum_named(&checksum)?.hex_of_file(infile)
}

/// Returns the MD5 digest of a string.
#[function("hashutil.md5_digest", example = "'get salted'")]
fn md5_digest(instr: Bytes) -> Result<String> {
    Ok(Algorithm::Md5.hex(&instr))
}

/// Returns the SHA-256 digest of a string.
#[function("hashutil.sha256_digest", example = "'get salted'")]
fn sha256_digest(instr: Bytes) -> Result<String> {
    Ok(Algorithm::Sha256.hex(&instr))
}

/// Returns the SHA-512 digest of a string.
#[function("hashutil.sha512_digest", example = "'get salted'")]
fn sha512_digest(instr: Bytes) -> Result<String> {
    Ok(Algorithm::Sha512.hex(&instr))
}

/// Encodes a string as one line of base64.
#[function("hashutil.base64_b64encode", example = "'get salted'")]
fn encode(instr: Bytes) -> Result<String> {
    Ok(to_base64(&instr))
}

/// Decodes base64, on one line or several. The result is bytes unless it is UTF-8.
#[function("hashutil.base64_b64decode", "hashutil.base64_decodestring", example = "Z2V0IHNhbHRlZA==")]
fn decode(instr: Bytes) -> Result<Value> {
    Ok(Value::text_or_bytes(&from_base64(&instr)?))
}

fn to_base64_lines(data: &[u8]) -> String {
    data.chunks(BYTES_PER_LINE).map(|line| to_base64(line) + "\n").collect()
}

/// Encodes a string as lines of base64, each at most 76 columns and ending in a newline.
#[function("hashutil.base64_encodestring", example = "'get salted'")]
fn encode_lines(instr: Bytes) -> Result<String> {
    Ok(to_base64_lines(&instr))
}

/// Encodes a file as lines of base64.
#[function("hashutil.base64_encodefile", example = "/path/to/binary_file")]
fn encode_file(fname: PathBuf) -> Result<String> {
    Ok(to_base64_lines(&std::fs::read(&fname).map_err(|error| Error::io(&error, &fname))?))
}

/// Decodes base64 into a file. Bad input leaves the file as it was.
#[function("hashutil.base64_decodefile", example = "instr=Z2V0IHNhbHRlZAo= outfile=/path/to/binary_file")]
fn decode_to_file(instr: Bytes, outfile: PathBuf) -> Result<bool> {
    // Each line may have its own padding.
    let lines = instr.split_inclusive(|byte| *byte == b'\n').map(from_base64).collect::<Result<Vec<_>>>();
    let decoded = lines.map(|lines| lines.concat()).or_else(|_| from_base64(&instr))?;
    if outfile.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(Error::execution(format!("{} is not a regular file", outfile.display())));
    }
    let mut replacement = Replacement::begin(outfile.canonicalize().unwrap_or(outfile))?;
    replacement.append(&decoded)?;
    replacement.seal(Attributes::default())?.commit()?;
    Ok(true)
}

/// Checks a string against its HMAC-SHA256, given in base64.
#[function(
    "hashutil.hmac_signature",
    example = "'get salted' 'shared secret' eBWf9bstXg+NiP5AOwppB5HMvZiYMPzEM9W5YMm/AmQ="
)]
fn hmac_signature(string: Bytes, shared_secret: Bytes, challenge_hmac: Bytes) -> Result<bool> {
    hashing::is_signed(string, shared_secret, challenge_hmac)
}

/// Returns the HMAC-SHA256 of a string, in hex.
#[function("hashutil.hmac_compute", example = "'get salted' 'shared secret'")]
fn hmac_compute(string: Bytes, shared_secret: Bytes) -> Result<String> {
    hashing::signature(string, shared_secret)
}

/// Checks a GitHub webhook's body against its signature, given as `algorithm=hex`.
#[function("hashutil.github_signature", example = "'the body' 'shared secret' sha256=HEX")]
fn github_signature(string: Bytes, shared_secret: Bytes, challenge_hmac: Str) -> Result<bool> {
    let malformed = || Error::value_error("challenge_hmac must have the form algorithm=hex");
    let (algorithm, challenge) = challenge_hmac.split_once('=').ok_or_else(malformed)?;
    let expected = hex::encode(hashing::hmac(algorithm, &shared_secret, &string)?);
    Ok(same_secret(expected.as_bytes(), challenge.as_bytes()))
}
