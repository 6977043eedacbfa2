//! Keeps a result within its byte budget. Whole rows and whole values go; nothing is altered.

use serde_json::{Map, Value};

const NAMES_SHOWN: usize = 30;

#[derive(Default)]
pub struct Cut {
    /// Items dropped from the end of a list.
    pub rows: usize,
    keys: Vec<String>,
}

impl Cut {
    pub fn describe(&self, budget: usize) -> String {
        let mut parts = Vec::new();
        if self.rows > 0 {
            parts.push(format!("the last {} rows", self.rows));
        }
        if !self.keys.is_empty() {
            let shown: Vec<_> = self.keys.iter().take(NAMES_SHOWN).map(String::as_str).collect();
            let more = self.keys.len() - shown.len();
            let tail = if more > 0 { format!(" and {more} more") } else { String::new() };
            parts.push(format!("the values of {}{tail}", shown.join(", ")));
        }
        format!("Left out to fit {budget} bytes: {}. Ask for fewer fields, or for the next page.", parts.join(", and "))
    }
}

/// `None` when the value fits as it is.
pub fn fit(value: &mut Value, budget: usize) -> Option<Cut> {
    (size(value) > budget).then(|| {
        let mut cut = Cut::default();
        shrink(value, budget, &mut cut);
        cut
    })
}

pub fn size(value: &Value) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |text| text.len())
}

fn shrink(value: &mut Value, budget: usize, cut: &mut Cut) {
    match value {
        Value::Array(rows) => shrink_rows(rows, budget, cut),
        Value::Object(members) => shrink_members(members, budget, cut),
        other => {
            *other = Value::Null;
            cut.keys.push("the result".to_owned());
        }
    }
}

/// The first row always stays, so that paging moves on.
fn shrink_rows(rows: &mut Vec<Value>, budget: usize, cut: &mut Cut) {
    let mut used = 1;
    let fits = |row: &&Value| {
        used += size(row) + 1;
        used <= budget
    };
    let fitting = rows.iter().take_while(fits).count();
    cut.rows += rows.len().saturating_sub(fitting.max(1));
    rows.truncate(fitting.max(1));
    if let (0, Some(first)) = (fitting, rows.first_mut()) {
        shrink(first, budget.saturating_sub(2), cut);
    }
}

/// The largest members go first. A list of records, as in `web_search_read`, loses rows instead.
fn shrink_members(members: &mut Map<String, Value>, budget: usize, cut: &mut Cut) {
    let mut sizes: Vec<_> = members.iter().map(|(key, value)| (key.len() + 4 + size(value), key.clone())).collect();
    let mut total = 1 + sizes.iter().map(|(bytes, _)| bytes).sum::<usize>();
    sizes.sort_unstable();
    let mut dropped = std::collections::HashSet::new();
    while total > budget
        && let Some((bytes, key)) = sizes.pop()
    {
        total -= bytes;
        let room = budget.saturating_sub(total + key.len() + 4);
        match members.get_mut(&key) {
            Some(Value::Array(rows)) if room > budget / 2 && rows.first().is_some_and(Value::is_object) => {
                shrink_rows(rows, room, cut);
            }
            _ => {
                cut.keys.push(key.clone());
                dropped.insert(key);
            }
        }
    }
    members.retain(|key, _| !dropped.contains(key));
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_does_not_fit_goes_whole_and_is_named() {
        let long = "x".repeat(200);
        let rows: Vec<_> = (0..30).map(|id| json!({ "id": id })).collect();
        let cases = [
            (json!(rows), json!(rows[..10]), "the last 20 rows"),
            (json!([{"id": 1, "note": long}, {"id": 2}]), json!([{"id": 1}]), "1 rows, and the values of note"),
            (json!({"length": 30, "records": rows}), json!({"length": 30, "records": rows[..8]}), "the last 22 rows"),
            (json!(long), Value::Null, "the result"),
        ];
        for (mut value, kept, said) in cases {
            let message = fit(&mut value, 100).unwrap().describe(100);
            assert_eq!(value, kept);
            assert!(message.contains(said), "{message}");
        }
    }

    #[test]
    fn a_value_of_exactly_the_budget_is_untouched() {
        assert!(fit(&mut json!([1, 2]), 5).is_none());
    }
}
