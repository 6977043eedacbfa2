//! How Odoo spells ids, columns and x2many commands.

use serde_json::Value;

const LINK: i64 = 4;
const REPLACE: i64 = 6;

/// The id in a number, in digits, or in an `[id, label]` pair.
pub fn id_in(value: &Value) -> Option<i64> {
    match value {
        Value::Number(number) => number.as_i64().or_else(|| Some(number.as_f64()? as i64)),
        Value::String(digits) => digits.trim().parse().ok(),
        Value::Array(pair) => id_in(pair.first()?),
        _ => None,
    }
}

/// The ids in a list of ids, or a lone id.
pub fn ids_in(value: &Value) -> Vec<i64> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_i64).collect(),
        _ => value.as_i64().into_iter().collect(),
    }
}

/// The existing records that a value for an x2many field attaches.
pub fn linked_ids(commands: &Value) -> Vec<i64> {
    let linked = |command: &Value| match command.as_array().map(Vec::as_slice) {
        Some([code, id, ..]) if id_in(code) == Some(LINK) => ids_in(id),
        Some([code, _, ids]) if id_in(code) == Some(REPLACE) => ids_in(ids),
        Some(_) => Vec::new(),
        None => ids_in(command),
    };
    commands.as_array().into_iter().flatten().flat_map(linked).collect()
}

/// A field's name, or a column of `load` such as `partner_id/.id`: the field, and what follows it.
pub fn split_column(column: &str) -> (&str, &str) {
    let (field, rest) = column.split_at(column.find(['/', '.', ':']).unwrap_or(column.len()));
    (field, rest.trim_start_matches(['/', ':']))
}

pub fn any_leaf(value: &Value, holds: &impl Fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| any_leaf(item, holds)),
        Value::Object(map) => map.values().any(|item| any_leaf(item, holds)),
        leaf => holds(leaf),
    }
}

/// The field with which a dotted path starts.
pub fn root(path: &str) -> &str {
    split_column(path).0
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_column_is_split_in_each_of_odoos_spellings() {
        let cases = [("ref", ""), ("ref/id", "id"), ("ref:id", "id"), ("ref/.id", ".id"), ("ref.id", ".id")];
        for (column, rest) in cases {
            assert_eq!(split_column(column), ("ref", rest));
        }
    }

    #[test]
    fn links_replacements_and_bare_ids_attach_records() {
        assert_eq!(linked_ids(&json!([[4, 1], [6, 0, [2, 3]], [3, 9], [1, 8, {}], [5]])), [1, 2, 3]);
        assert_eq!(linked_ids(&json!([5, 6])), [5, 6]);
    }
}
