//! Random choices. With a seed they are the ones that Python's `random` makes.

use std::collections::HashSet;

use brine_os::digest::Algorithm;
use brine_text::check_size;
use brine_value::{BigInt, Error, Result, Str, Value};
use num_bigint::{BigUint, Sign};
use num_traits::{Float, ToPrimitive};
use rand_mt::Mt;

use crate::hashing::{hex_digest, to_base64};

filters! {
    "random_sample" => sample(size; seed = ()),
    "random_shuffle" => shuffle(; seed = ()),
    "random_str" => random_text(),
    "random_hash" | "rand_str" => random_digest(; hash_type = ()),
    "gen_mac" => random_mac(),
}

pub enum Random {
    /// The system's secure source.
    System,
    Seeded(Box<Mt>),
}

impl Random {
    /// Python's `random.Random(seed)`. `None` gives the system's source.
    pub fn new(seed: &Value) -> Result<Self> {
        let number = match (seed.check_defined()?, seed.as_bytes(), seed.to_bigint()) {
            (Value::None, ..) => return Ok(Self::System),
            (Value::Float(number), ..) => hash_of_float(*number).into(),
            (_, Some(bytes), _) => {
                BigUint::from_bytes_be(&[bytes, &Algorithm::Sha512.digest(bytes)].concat())
            }
            (_, _, Some(number)) => number.into_parts().1,
            _ => return Err(seed.expected("a seed that is a number, text or bytes")),
        };
        let words = number.to_u32_digits();
        Ok(Self::Seeded(Box::new(Mt::new_with_key(if words.is_empty() { vec![0] } else { words }))))
    }

    fn word(&mut self) -> Result<u32> {
        let mut bytes = [0; 4];
        match self {
            Self::Seeded(twister) => Ok(twister.next_u32()),
            Self::System => fill(&mut bytes).map(|()| u32::from_ne_bytes(bytes)),
        }
    }

    /// Python's `randrange(start, stop)`.
    pub fn range(&mut self, start: &BigInt, stop: &BigInt) -> Result<BigInt> {
        let width = stop - start;
        if width.sign() != Sign::Plus {
            return Err(Error::value_error(format!(
                "empty range for randrange() ({start}, {stop}, {width})"
            )));
        }
        loop {
            let word = |done: u64| Ok(self.word()? >> 32_u64.saturating_sub(width.bits() - done));
            let drawn =
                BigInt::new(Sign::Plus, (0..width.bits()).step_by(32).map(word).collect::<Result<_>>()?);
            if drawn < width {
                return Ok(start + drawn);
            }
        }
    }

    /// A position in something of this length.
    pub fn index(&mut self, length: usize) -> Result<usize> {
        Ok(self.range(&BigInt::ZERO, &length.into())?.to_usize().unwrap_or_default())
    }

    /// Python's `sample`. Which of its two ways it takes decides the result for a seed.
    fn sample(&mut self, mut items: Vec<Value>, count: usize) -> Result<Vec<Value>> {
        let table_size =
            std::iter::successors(Some(1_usize), |size| size.checked_mul(4)).find(|size| *size >= count * 3);
        if items.len() <= 21 + table_size.filter(|_| count > 5).unwrap_or(0) {
            return (0..count).map(|_| Ok(items.swap_remove(self.index(items.len())?))).collect();
        }
        let (mut chosen, mut taken) = (Vec::new(), HashSet::new());
        while chosen.len() < count {
            let index = self.index(items.len())?;
            chosen.extend(items.get(index).filter(|_| taken.insert(index)).cloned());
        }
        Ok(chosen)
    }
}

/// Python's `hash(number)` as an unsigned word: the number modulo `2^61 - 1`.
fn hash_of_float(number: f64) -> u64 {
    const BITS: i16 = 61;
    let (mantissa, exponent, sign) = number.integer_decode();
    let size = ((u128::from(mantissa) << exponent.rem_euclid(BITS)) % ((1 << BITS) - 1)) as i64;
    match size * i64::from(sign) {
        -1 => (-2_i64).cast_unsigned(),
        hash => hash.cast_unsigned(),
    }
}

fn fill(bytes: &mut [u8]) -> Result<()> {
    openssl::rand::rand_bytes(bytes).map_err(|error| Error::execution(format!("no random bytes: {error}")))
}

/// `size` different items. Salt seeds with the digest of `seed`, not with `seed` itself.
pub fn sample(value: Value, size: i64, seed: Value) -> Result<Vec<Value>> {
    if matches!(value, Value::Dict(_) | Value::Set(_)) {
        return Err(Error::type_error("Population must be a sequence.  For dicts or sets, use sorted(d)."));
    }
    let items = value.iterate()?;
    let count = usize::try_from(size).ok().filter(|count| *count <= items.len());
    let count = count.ok_or_else(|| Error::value_error("Sample larger than population or is negative"))?;
    let seed = match seed.check_defined()? {
        Value::None => None,
        Value::Bytes(bytes) => Some(Algorithm::Sha512.hex(bytes)),
        other => Some(Algorithm::Sha512.hex(other.to_string().as_bytes())),
    };
    Random::new(&seed.into())?.sample(items, count)
}

pub fn shuffle(value: Value, seed: Value) -> Result<Vec<Value>> {
    let length = value.length().ok_or_else(|| value.expected("a sequence"))?;
    sample(value, length as i64, seed)
}

fn random_text(length: usize) -> Result<String> {
    let mut bytes = vec![0; check_size(length)?];
    fill(&mut bytes)?;
    Ok(to_base64(&bytes).chars().take(length).collect())
}

/// The digest of a number from 0 to `largest`.
fn random_digest(largest: Value, algorithm: Option<Str>) -> Result<String> {
    let largest = largest.to_bigint().ok_or_else(|| largest.expected("an integer"))?;
    let number = Random::System.range(&BigInt::ZERO, &(largest + 1))?;
    hex_digest(
        algorithm.as_deref().filter(|name| !name.is_empty()).unwrap_or("md5"),
        number.to_string().as_bytes(),
    )
}

fn random_mac(prefix: Str) -> Result<String> {
    let [a, b, c, _] = Random::System.word()?.to_be_bytes();
    Ok(format!("{prefix}:{a:02X}:{b:02X}:{c:02X}"))
}
