//! `list_models` and `get_fields`. Both ask the firewall afresh, so they show the policy in force.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Output;
use crate::failure::Outcome;
use crate::firewall::Caller;
use crate::input::review::explain_model;

#[derive(Deserialize)]
pub struct ModelSearch {
    pub search: Option<String>,
}

#[derive(Deserialize)]
pub struct FieldSearch {
    model: String,
    search: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Description {
    #[serde(rename(deserialize = "string"), default)]
    label: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default, skip_serializing_if = "says_nothing")]
    help: Value,
    #[serde(default, skip_serializing_if = "says_nothing")]
    selection: Value,
    #[serde(default, skip_serializing_if = "says_nothing")]
    relation: Value,
    #[serde(default, skip_serializing_if = "says_nothing")]
    required: Value,
    #[serde(default, skip_serializing_if = "says_nothing")]
    readonly: Value,
    #[serde(rename(deserialize = "store"), default)]
    stored: bool,
}

fn says_nothing(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Bool(false))
}

fn matcher(search: Option<String>) -> impl Fn(&str) -> bool {
    let word = search.unwrap_or_default().to_lowercase();
    move |text| text.to_lowercase().contains(&word)
}

pub async fn list_models(caller: &Caller, arguments: ModelSearch, budget: usize) -> Outcome<Output> {
    let (listed, matches) = (caller.current_models().await?, matcher(arguments.search));
    let models = listed.models.iter().filter(|model| matches(&model.model) || matches(&model.name));
    Ok(Output::default().with_fitted("models", models.map(|model| json!(model)).collect(), budget))
}

pub async fn get_fields(caller: &Caller, arguments: FieldSearch, budget: usize) -> Outcome<Output> {
    let mut described = match caller.described_fields::<Description>(&arguments.model).await {
        Ok(described) => described,
        Err(failure) => return Err(explain_model(caller, &arguments.model, failure).await),
    };
    let matches = matcher(arguments.search);
    described.hidden.retain(|name| matches(name));
    let fields = described.fields.into_iter().filter(|(name, field)| matches(name) || matches(&field.label));
    let fields: Map<_, _> = fields.map(|(name, field)| (name, json!(field))).collect();
    let output = Output::default().with("model", arguments.model);
    Ok(output.with_fitted("fields", fields.into(), budget).with("hidden", described.hidden))
}
