//! Python's `==` and `<`.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use num_bigint::BigInt;
use num_traits::FromPrimitive;

use crate::{Dict, Error, List, MAX_DEPTH, Result, Value};

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Str(left), Self::Str(right)) => left == right,
            _ => Comparison::default().equal(self, other, 0),
        }
    }
}

/// NaN breaks reflexivity, as it does in Python, where it is a legal key that is never found.
impl Eq for Value {}

impl PartialEq for Dict {
    fn eq(&self, other: &Self) -> bool {
        Comparison::default().dicts(self, other, 0)
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        Comparison::default().items(&self.items(), &other.items(), 0)
    }
}

impl PartialEq<str> for Value {
    fn eq(&self, text: &str) -> bool {
        self.as_str() == Some(text)
    }
}

impl PartialEq<&str> for Value {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == Some(text)
    }
}

/// One test of equality. Data may hold a container many times over, so a long test remembers the
/// pairs that it has entered. The first difference ends the test, so a pair met again was equal.
#[derive(Default)]
struct Comparison {
    entered: usize,
    pairs: BTreeSet<(usize, usize)>,
}

impl Comparison {
    const SHORT: usize = 1000;

    fn equal(&mut self, left: &Value, right: &Value, depth: usize) -> bool {
        use Value as V;
        match (left, right) {
            (V::Str(a) | V::Markup(a), V::Str(b) | V::Markup(b)) => a == b,
            (V::Int(a), V::Int(b)) => a == b,
            (V::None, V::None) => true,
            (V::Bytes(a), V::Bytes(b)) => a == b,
            _ if left.address().zip(right.address()).is_some_and(|pair| self.is_settled(pair)) => true,
            (V::List(a), V::List(b)) => self.items(&a.items(), &b.items(), depth),
            (V::Tuple(a), V::Tuple(b)) => self.items(a, b, depth),
            (V::Dict(a), V::Dict(b)) => self.dicts(a, b, depth),
            (V::Set(a), V::Set(b)) => a.members() == b.members(),
            (V::Object(object), other) | (other, V::Object(object)) => {
                object.compare(other) == Some(Ordering::Equal)
            }
            _ => compare_numbers(left, right) == Some(Some(Ordering::Equal)),
        }
    }

    fn is_settled(&mut self, pair: (usize, usize)) -> bool {
        self.entered += 1;
        pair.0 == pair.1 || self.entered > Self::SHORT && !self.pairs.insert(pair)
    }

    fn items(&mut self, left: &[Value], right: &[Value], depth: usize) -> bool {
        left.len() == right.len()
            && depth < MAX_DEPTH
            && crate::grow(|| left.iter().zip(right).all(|(a, b)| self.equal(a, b, depth + 1)))
    }

    fn dicts(&mut self, left: &Dict, right: &Dict, depth: usize) -> bool {
        let (a, b) = (left.entries(), right.entries());
        let order_counts = left.is_ordered() && right.is_ordered();
        a.len() == b.len()
            && depth < MAX_DEPTH
            && (!order_counts || a.keys().eq(b.keys()))
            && crate::grow(|| {
                a.iter().all(|(key, value)| b.get(key).is_some_and(|v| self.equal(value, v, depth + 1)))
            })
    }
}

/// `None` unless both are numbers; `Some(None)` if one is NaN. Exact, even past 2^53.
fn compare_numbers(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    fn integer_with_float(integer: BigInt, float: f64) -> Option<Ordering> {
        match BigInt::from_f64(float.floor()) {
            Some(floor) => Some(integer.cmp(&floor).then(0.0f64.total_cmp(&(float - float.floor())))),
            None => 0.0.partial_cmp(&float),
        }
    }
    Some(match (left, right) {
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Float(a), b) => integer_with_float(b.to_bigint()?, *a).map(Ordering::reverse),
        (a, Value::Float(b)) => integer_with_float(a.to_bigint()?, *b),
        (a, b) => match (a.as_i64(), b.as_i64()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => Some(a.to_bigint()?.cmp(&b.to_bigint()?)),
        },
    })
}

impl Value {
    /// Python's ordering. `None` means neither is greater nor are they equal: NaN, or two sets of
    /// which neither holds the other. `operator` is only for the error.
    pub fn order(&self, other: &Self, operator: &str) -> Result<Option<Ordering>> {
        order(self, other, operator, 0)
    }

    /// Python's `sorted(items, key=...)`: stable, and an error where two keys cannot be compared.
    pub fn sorted_by_key<T>(mut items: Vec<(Value, T)>, reverse: bool) -> Result<Vec<T>> {
        // The standard sort may panic on a partial order, so all but text gets a plain merge sort.
        fn sort<T>(mut left: Vec<(Value, T)>, reverse: bool) -> Result<Vec<(Value, T)>> {
            if left.len() < 2 {
                return Ok(left);
            }
            let right = left.split_off(left.len() / 2);
            let mut merged = Vec::with_capacity(left.len() + right.len());
            let mut left = sort(left, reverse)?.into_iter().peekable();
            let mut right = sort(right, reverse)?.into_iter().peekable();
            while let (Some((a, _)), Some((b, _))) = (left.peek(), right.peek()) {
                let (low, high) = if reverse { (a, b) } else { (b, a) };
                let right_first = low.order(high, "<")? == Some(Ordering::Less);
                merged.extend(if right_first { right.next() } else { left.next() });
            }
            merged.extend(left.chain(right));
            Ok(merged)
        }
        if items.iter().all(|(key, _)| key.as_str().is_some()) {
            items.sort_by(|(a, _), (b, _)| if reverse { b.text_order(a) } else { a.text_order(b) });
        } else {
            items = sort(items, reverse)?;
        }
        Ok(items.into_iter().map(|(_, item)| item).collect())
    }

    /// Sorts items whose keys are distinct, if all of those are text. Tells whether they are.
    #[inline]
    pub fn sort_if_text<T>(items: &mut [T], key: impl Fn(&T) -> &Value) -> bool {
        let is_text = items.iter().all(|item| key(item).as_str().is_some());
        if is_text {
            items.sort_unstable_by(|one, other| key(one).text_order(key(other)));
        }
        is_text
    }

    /// The order of two values that are both text.
    #[inline(always)]
    fn text_order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Str(one), Self::Str(other)) => one.cmp(other),
            _ => self.as_str().cmp(&other.as_str()),
        }
    }

    /// Python's `sorted(items)`.
    pub fn sorted(items: impl IntoIterator<Item = Value>) -> Result<Vec<Value>> {
        Self::sorted_by_key(items.into_iter().map(|item| (item.clone(), item)).collect(), false)
    }
}

fn order(left: &Value, right: &Value, operator: &str, depth: usize) -> Result<Option<Ordering>> {
    use Value as V;
    let found = match (left.check_defined()?, right.check_defined()?) {
        (V::Str(a) | V::Markup(a), V::Str(b) | V::Markup(b)) => Some(Some(a.cmp(b))),
        (V::Bytes(a), V::Bytes(b)) => Some(Some(a.cmp(b))),
        (V::List(a), V::List(b)) => Some(order_items(&a.items(), &b.items(), operator, depth)?),
        (V::Tuple(a), V::Tuple(b)) => Some(order_items(a, b, operator, depth)?),
        (V::Set(a), V::Set(b)) => {
            let (a, b) = (a.members(), b.members());
            Some((a.is_subset(&b) || b.is_subset(&a)).then(|| a.len().cmp(&b.len())))
        }
        (V::Object(object), other) => object.compare(other).map(Some),
        (other, V::Object(object)) => object.compare(other).map(|order| Some(order.reverse())),
        _ => compare_numbers(left, right),
    };
    found.ok_or_else(|| {
        let (a, b) = (left.type_name(), right.type_name());
        Error::type_error(format!("'{operator}' not supported between instances of '{a}' and '{b}'"))
    })
}

fn order_items(left: &[Value], right: &[Value], operator: &str, depth: usize) -> Result<Option<Ordering>> {
    if depth >= MAX_DEPTH {
        return Err(Error::too_deep());
    }
    match left.iter().zip(right).find(|(a, b)| a != b) {
        Some((a, b)) => crate::grow(|| order(a, b, operator, depth + 1)),
        None => Ok(Some(left.len().cmp(&right.len()))),
    }
}
