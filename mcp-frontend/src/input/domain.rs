//! Turns each accepted spelling of a domain into Odoo's own. The firewall judges fields and operators.

use serde_json::{Map, Value};

use super::literal::unpack;
use crate::failure::{Failure, Outcome};

const OPERATORS: &[&str] = &[
    "=",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
    "<>",
    "==",
    "=?",
    "like",
    "ilike",
    "not like",
    "not ilike",
    "=like",
    "=ilike",
    "not =like",
    "not =ilike",
    "in",
    "not in",
    "child_of",
    "parent_of",
    "any",
    "not any",
    "access",
];

/// How many lists may lie around a domain. Text in text in text would otherwise nest without a bound.
const MAX_WRAPPINGS: usize = 8;

pub fn normalise(given: Value) -> Outcome<Vec<Value>> {
    unwrap(given, MAX_WRAPPINGS)
}

fn unwrap(given: Value, wrappings: usize) -> Outcome<Vec<Value>> {
    let terms = match unpack("domain", given)? {
        Value::Null => Vec::new(),
        Value::Object(members) => conditions(members)?,
        Value::Array(terms) if is_condition(&terms) => vec![terms.into()],
        Value::Array(mut terms) => match terms.as_mut_slice() {
            [only] if !is_term(only) && wrappings > 0 => return unwrap(only.take(), wrappings - 1),
            _ => terms,
        },
        other => return Err(refuse(&other, "is not a domain")),
    };
    let terms = terms.into_iter().map(term).collect::<Outcome<Vec<_>>>()?;
    check_operands(&terms)?;
    Ok(terms)
}

/// A logical operator, or a condition in Odoo's spelling.
pub fn is_term(value: &Value) -> bool {
    operands(value).is_some() || value.as_array().is_some_and(|parts| is_condition(parts))
}

pub fn is_condition(parts: &[Value]) -> bool {
    matches!(parts, [field @ (Value::String(_) | Value::Number(_)), Value::String(operator), _]
        if operands(field).is_none() && OPERATORS.iter().any(|known| known.eq_ignore_ascii_case(operator)))
}

fn operands(term: &Value) -> Option<usize> {
    match term.as_str()? {
        "&" | "|" => Some(2),
        "!" => Some(1),
        _ => None,
    }
}

fn conditions(mut members: Map<String, Value>) -> Outcome<Vec<Value>> {
    if members.len() == 1
        && let Some(Value::Array(terms)) = members.get_mut("conditions")
    {
        return Ok(std::mem::take(terms));
    }
    Ok(vec![members.into()])
}

fn term(given: Value) -> Outcome<Value> {
    let term = match given.as_object().map(|members| ["field", "operator", "value"].map(|key| members.get(key))) {
        Some([Some(field), Some(operator), Some(value)]) if given.as_object().is_some_and(|all| all.len() == 3) => {
            Value::from(vec![field.clone(), operator.clone(), value.clone()])
        }
        _ => given,
    };
    if is_term(&term) {
        return Ok(term);
    }
    Err(refuse(&term, "is not a condition").adding(&format!("The operators are: {}.", OPERATORS.join(", "))))
}

fn check_operands(terms: &[Value]) -> Outcome<()> {
    terms.iter().rev().try_fold(0usize, |available, term| {
        let left = available.checked_sub(operands(term).unwrap_or(0));
        left.map(|left| left + 1).ok_or_else(|| refuse(term, "has too few conditions after it"))
    })?;
    Ok(())
}

fn refuse(part: &Value, fault: &str) -> Failure {
    let shown: String = part.to_string().chars().take(200).collect();
    Failure::invalid(format!(
        r#"The domain cannot be read: {shown} {fault}. Write it like ["|", ["name", "ilike", "a"], ["id", "=", 7]]."#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_spelling_gives_the_same_domain() {
        let condition = json!({"field": "id", "operator": "=", "value": 7});
        let spellings = [
            json!([["id", "=", 7]]),
            json!([[["id", "=", 7]]]),
            json!(["id", "=", 7]),
            json!(r#"[["id", "=", 7]]"#),
            json!(["[('id', '=', 7)]"]),
            json!({ "conditions": [condition] }),
            json!([condition]),
        ];
        for given in spellings {
            assert_eq!(normalise(given).unwrap(), [json!(["id", "=", 7])]);
        }
    }

    #[test]
    fn logical_operators_are_kept() {
        let domain = json!(["&", "!", ["a", "=", 1], "|", ["b", "in", [1, 2, 3]], [1, "=", 1], ["c", "=", false]]);
        assert_eq!(Value::from(normalise(json!([domain])).unwrap()), domain);
    }

    #[test]
    fn nothing_is_dropped_or_guessed() {
        let condition = json!({"field": "id", "operator": "=", "value": 7});
        let unreadable = [
            json!([["id", "=", 7], ["name", "x"]]),
            json!([["id", "=", 7], [["id", "=", 8]]]),
            json!([["id", "=", 7], "|", ["id", "=", 8]]),
            json!([["name", "contains", "x"]]),
            json!(["!"]),
            (0..=MAX_WRAPPINGS).fold(json!([["id", "=", 7]]), |inner, _| json!([inner.to_string()])),
            json!({"conditions": [condition], "logic": "or"}),
            json!({"conditions": [{"field": "id", "value": 7}]}),
            json!({"name": "x"}),
            json!("id = 7"),
            json!(7),
        ];
        for given in unreadable {
            assert!(normalise(given.clone()).is_err(), "{given}");
        }
    }
}
