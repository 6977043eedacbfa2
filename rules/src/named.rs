//! Names the arguments of a positional call, so that it can travel over JSON-2.

use serde_json::Value;

use crate::call::Call;
use crate::condition::{as_list, is_falsy};
use crate::shipped::shipped;
use crate::version::Version;

impl Call {
    /// On `execute_kw`, the `create` of one record gives its id. On JSON-2 it gives a list.
    pub fn creates_one(&self) -> bool {
        self.method == "create" && self.args.first().is_some_and(Value::is_object)
    }

    /// The members of the JSON-2 body that means the same. `None` if an argument's name is not known.
    pub fn named_arguments(&self, version: Version) -> Option<Vec<(&str, &Value)>> {
        let generic = shipped().ok()?.tables.method.iter().find(|method| {
            method.name == self.method
                && method.versions.include(version)
                && method.model.as_ref().is_none_or(|only| *only == self.model)
        });
        let names: Vec<&str> = match generic {
            Some(method) => {
                let parameters = method.args.iter().map(|parameter| parameter.name.as_str());
                method.records.then_some("ids").into_iter().chain(parameters).collect()
            }
            // Odoo refuses ids for a method that takes none. An empty list it would take for no argument.
            None => self.args.first().filter(|first| are_ids(first)).map(|_| "ids").into_iter().collect(),
        };
        let names = names.get(..self.args.len())?;
        if self.kwargs.keys().any(|name| name == "ids" || name.starts_with("__") || names.contains(&name.as_str())) {
            return None;
        }
        let named = self.kwargs.iter().map(|(name, value)| (name.as_str(), value));
        let named = named.filter(|(name, value)| *name != "context" || !is_falsy(value));
        Some(names.iter().copied().zip(&self.args).chain(named).collect())
    }
}

fn are_ids(value: &Value) -> bool {
    !is_falsy(value) && as_list(value).iter().all(Value::is_i64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::call::Style;

    #[test]
    fn arguments_get_their_names_only_where_those_are_known() {
        for (method, args, kwargs, expected) in [
            (
                "search_read",
                json!([[], ["name"]]),
                json!({"limit": 1}),
                json!({"domain": [], "fields": ["name"], "limit": 1}),
            ),
            ("write", json!([7, {"name": "A"}]), json!({"context": null}), json!({"ids": 7, "vals": {"name": "A"}})),
            ("action_post", json!([[7]]), json!({"soft": true}), json!({"ids": [7], "soft": true})),
            ("get_totals", json!([]), json!({}), json!({})),
            ("action_post", json!([[]]), json!({}), Value::Null),
            ("message_subscribe", json!([[7], [3]]), json!({}), Value::Null),
            ("find_or_create", json!(["a@example.com"]), json!({}), Value::Null),
            ("get_totals", json!([]), json!({"ids": [7]}), Value::Null),
            ("search", json!([[]]), json!({"domain": []}), Value::Null),
        ] {
            let (args, kwargs) = (serde_json::from_value(args).unwrap(), serde_json::from_value(kwargs).unwrap());
            let call =
                Call { model: "res.partner".into(), method: method.into(), args, kwargs, style: Style::Positional };
            let named = call.named_arguments(19.into());
            let named = named.map(|named| Value::from_iter(named.into_iter().map(|(name, it)| (name, it.clone()))));
            assert_eq!(named.unwrap_or_default(), expected, "{method}");
        }
    }
}
