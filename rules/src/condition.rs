//! The structure of a domain, and whether known values satisfy one.

use std::cmp::Ordering;

use serde_json::{Map, Value};

/// `[path, operator, value]`.
pub(crate) struct Leaf<'a> {
    pub path: &'a str,
    pub operator: &'a str,
    pub value: &'a Value,
}

impl<'a> Leaf<'a> {
    pub fn of(term: &'a Value) -> Option<Self> {
        match term.as_array()?.as_slice() {
            [Value::String(path), Value::String(operator), value] => Some(Self { path, operator, value }),
            _ => None,
        }
    }
}

/// Splits a domain into the parts that must all hold. `None` if an operator lacks an operand.
pub(crate) fn conjuncts(domain: &[Value]) -> Option<Vec<&[Value]>> {
    let mut parts = Vec::new();
    each_conjunct(domain, |part| parts.push(part)).map(|()| parts)
}

/// Whether each operator has its operands.
pub(crate) fn is_whole(domain: &[Value]) -> bool {
    each_conjunct(domain, drop).is_some()
}

/// One expression that holds where a whole domain does not.
pub(crate) fn negated(domain: &[Value]) -> Vec<Value> {
    let parts = conjuncts(domain).unwrap_or_default();
    let operators = ["!"].into_iter().chain(std::iter::repeat_n("&", parts.len().saturating_sub(1)));
    operators.map(Value::from).chain(parts.concat()).collect()
}

fn each_conjunct<'d>(domain: &'d [Value], mut take: impl FnMut(&'d [Value])) -> Option<()> {
    let (mut start, mut missing, mut owed) = (0, 0_usize, 0_usize);
    for (index, term) in domain.iter().enumerate() {
        if missing == 0 {
            owed = owed.saturating_sub(1);
            if term == "&" {
                owed += 2;
                continue;
            }
            (start, missing) = (index, 1);
        }
        match term.as_str() {
            Some("&" | "|") => missing += 1,
            Some("!") => {}
            Some(_) => return None,
            None => missing -= 1,
        }
        if missing == 0 {
            take(domain.get(start..=index)?);
        }
    }
    (missing == 0 && owed == 0).then_some(())
}

/// Whether a record with these values matches. `None` when they do not settle it.
pub fn domain_holds(domain: &[Value], values: &Map<String, Value>) -> Option<bool> {
    let both = |left: Option<bool>, right: Option<bool>| match (left, right) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        _ => left.and(right),
    };
    let not = |operand: Option<bool>| operand.map(|holds| !holds);
    let mut stack = Vec::new();
    for term in domain.iter().rev() {
        let holds = match term.as_str() {
            Some("&") => both(stack.pop()?, stack.pop()?),
            Some("|") => not(both(not(stack.pop()?), not(stack.pop()?))),
            Some("!") => not(stack.pop()?),
            _ => Leaf::of(term).and_then(|leaf| leaf_holds(&leaf, values.get(leaf.path)?)),
        };
        stack.push(holds);
    }
    stack.into_iter().fold(Some(true), both)
}

fn leaf_holds(leaf: &Leaf, actual: &Value) -> Option<bool> {
    let among = || {
        let matches: Option<Vec<bool>> = as_list(leaf.value).iter().map(|value| equal(actual, value)).collect();
        Some(matches?.contains(&true))
    };
    match leaf.operator {
        "=" | "==" | "in" => among(),
        "!=" | "<>" | "not in" => among().map(|found| !found),
        "<" => compare(actual, leaf.value).map(Ordering::is_lt),
        "<=" => compare(actual, leaf.value).map(Ordering::is_le),
        ">" => compare(actual, leaf.value).map(Ordering::is_gt),
        ">=" => compare(actual, leaf.value).map(Ordering::is_ge),
        _ => None,
    }
}

fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Array(_) | Value::Object(_), _) => None,
        (Value::Null | Value::Bool(false), other) | (other, Value::Null | Value::Bool(false)) => Some(is_falsy(other)),
        (Value::Bool(true), Value::Bool(true)) => Some(true),
        _ => compare(left, right).map(Ordering::is_eq),
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

/// As in Python.
pub fn is_falsy(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// A list's items, or anything else as a list of one.
pub(crate) fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
