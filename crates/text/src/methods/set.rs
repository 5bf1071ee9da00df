//! The methods of `set`.

use brine_value::{Error, ErrorKind, Members, Result, Set, Value};

use super::{Call, Method, key_error};

type Combine = fn(&mut Members, Members);

const UNION: Combine = |own, other| own.extend(other);
const INTERSECTION: Combine = |own, other| own.retain(|member| other.contains(member));
const DIFFERENCE: Combine = |own, other| own.retain(|member| !other.contains(member));
const SYMMETRIC_DIFFERENCE: Combine = |own, other| *own = own.symmetric_difference(&other).cloned().collect();

pub(super) fn method(name: &str) -> Option<Method<Set>> {
    Some(match name {
        "add" => |set, call| {
            let member = call.one()?;
            member.check_hashable()?.check_insertable(set.address())?;
            set.edit(|members| members.insert(member));
            Ok(Value::None)
        },
        "discard" => |set, call| remove(set, &call.one()?).map(|_| Value::None),
        "remove" => |set, call| {
            let member = call.one()?;
            if remove(set, &member)? { Ok(Value::None) } else { Err(key_error(&member)) }
        },
        "pop" => |set, call| {
            call.take::<0, 0>()?;
            let empty = || Error::new(ErrorKind::Key, "'pop from an empty set'");
            set.edit(|members| members.shift_remove_index(0)).ok_or_else(empty)
        },
        "clear" => |set, call| call.giving(|| drop(set.edit(std::mem::take))),
        "copy" => |set, call| call.giving(|| set.members().iter().cloned().collect::<Set>()),
        "union" | "update" => |set, call| combine(set, call, UNION),
        "intersection" | "intersection_update" => |set, call| combine(set, call, INTERSECTION),
        "difference" | "difference_update" => |set, call| combine(set, call, DIFFERENCE),
        "symmetric_difference" | "symmetric_difference_update" => {
            |set, call| combine(set, call, SYMMETRIC_DIFFERENCE)
        }
        "issubset" => |set, call| Ok(set.members().is_subset(&members_of(&call.one()?)?).into()),
        "issuperset" => |set, call| Ok(set.members().is_superset(&members_of(&call.one()?)?).into()),
        "isdisjoint" => |set, call| Ok(set.members().is_disjoint(&members_of(&call.one()?)?).into()),
        _ => return None,
    })
}

fn members_of(value: &Value) -> Result<Members> {
    value.iterate()?.iter().map(|member| member.check_hashable().cloned()).collect()
}

fn remove(set: &Set, member: &Value) -> Result<bool> {
    member.check_hashable()?;
    Ok(set.edit(|members| members.shift_remove(member)))
}

fn combine(set: &Set, call: Call, with: Combine) -> Result<Value> {
    let in_place = call.name.ends_with("update");
    let others = if call.name.starts_with("symmetric") { vec![call.one()?] } else { call.all()? };
    let mut members = Members::clone(&set.members());
    for other in &others {
        let other = members_of(other)?;
        for member in other.iter().filter(|_| in_place) {
            member.check_insertable(set.address())?;
        }
        with(&mut members, other);
    }
    let target = if in_place { set.clone() } else { Set::new() };
    target.edit(|old| std::mem::replace(old, members));
    Ok(if in_place { Value::None } else { target.into() })
}
