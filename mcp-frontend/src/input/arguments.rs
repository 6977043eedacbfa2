//! Holds a tool's arguments to its published input schema, so that a bad call goes no further.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use regex_lite::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::literal::unpack;
use crate::failure::{Failure, Outcome, did_you_mean};

type Schema = Map<String, Value>;

/// Published as text, because several clients reject union types, but real values are as good.
const ANY_JSON: &[&str] = &["args_json", "kwargs_json", "domain"];

/// Fills in defaults. `""` and null count as unset, and lists, numbers and booleans may come as text.
pub fn conform(schema: &Schema, given: Map<String, Value>) -> Outcome<Value> {
    object(schema, given, "")
}

pub fn parse<T: DeserializeOwned>(arguments: Value) -> Outcome<T> {
    serde_json::from_value(arguments).map_err(|error| Failure::invalid(format!("An argument is wrong: {error}.")))
}

fn object(schema: &Schema, mut given: Map<String, Value>, prefix: &str) -> Outcome<Value> {
    let properties = || schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    if let Some(unknown) = given.keys().find(|key| properties().all(|(name, _)| name != *key)) {
        let names: Vec<_> = properties().map(|(name, _)| name.as_str()).collect();
        let failure =
            Failure::invalid(format!("{prefix}{unknown:.100} is not one of the arguments: {}.", names.join(", ")));
        return Err(failure.adding(&did_you_mean(unknown, names.into_iter())));
    }
    given.retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
    let required = schema.get("required").and_then(Value::as_array);
    for (name, property) in properties().filter_map(|(name, property)| Some((name, property.as_object()?))) {
        match (given.get_mut(name), property.get("default")) {
            (Some(_), _) if ANY_JSON.contains(&name.as_str()) => {}
            (Some(value), _) => *value = typed(property, value.take(), &format!("{prefix}{name}"))?,
            (None, Some(default)) => drop(given.insert(name.clone(), default.clone())),
            (None, None) if required.is_some_and(|names| names.iter().any(|required| required == name)) => {
                return Err(Failure::invalid(format!("{prefix}{name} is required.")));
            }
            (None, None) => {}
        }
    }
    Ok(given.into())
}

fn typed(schema: &Schema, given: Value, name: &str) -> Outcome<Value> {
    let kind = schema.get("type").and_then(Value::as_str).unwrap_or_default();
    let given = if kind == "string" { given } else { unpack(name, given)? };
    match (kind, given) {
        ("string", Value::String(text)) => string(schema, text.trim(), name),
        ("string", Value::Number(number)) => string(schema, &number.to_string(), name),
        ("boolean", given @ Value::Bool(_)) => Ok(given),
        ("integer", Value::Number(number)) if let Some(number) = number.as_f64().filter(|n| n.fract() == 0.0) => {
            within(schema, ["minimum", "maximum"], number as i64, name, "")?;
            Ok((number as i64).into())
        }
        ("object", Value::Object(members)) => object(schema, members, &format!("{name}.")),
        ("array", Value::Array(items)) if let Some(Value::Object(item_schema)) = schema.get("items") => {
            within(schema, ["minItems", "maxItems"], items.len() as i64, name, " items")?;
            let checked = |(index, item)| typed(item_schema, item, &format!("{name}[{index}]"));
            items.into_iter().enumerate().map(checked).collect()
        }
        _ => Err(Failure::invalid(format!("{name} must be of type {kind}."))),
    }
}

fn string(schema: &Schema, text: &str, name: &str) -> Outcome<Value> {
    within(schema, ["minLength", "maxLength"], text.chars().count() as i64, name, " characters")?;
    if let Some(choices) = schema.get("enum")
        && !choices.as_array().into_iter().flatten().any(|choice| choice == text)
    {
        return Err(Failure::invalid(format!("{name} must be one of {choices}.")));
    }
    if let Some(pattern) = schema.get("pattern").and_then(Value::as_str)
        && !matches_pattern(pattern, text)
    {
        let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        return Err(Failure::invalid(format!("{name} must match {pattern}.")).adding(description));
    }
    Ok(text.into())
}

fn within(schema: &Schema, keywords: [&str; 2], number: i64, name: &str, unit: &str) -> Outcome<()> {
    match keywords.map(|keyword| schema.get(keyword).and_then(Value::as_i64)) {
        [Some(least), _] if number < least => Err(Failure::invalid(format!("{name}: at least {least}{unit}."))),
        [_, Some(most)] if number > most => Err(Failure::invalid(format!("{name}: at most {most}{unit}."))),
        _ => Ok(()),
    }
}

/// Patterns come from the tool definitions alone, and are compiled on first use.
fn matches_pattern(pattern: &str, text: &str) -> bool {
    static COMPILED: Mutex<BTreeMap<String, Option<Regex>>> = Mutex::new(BTreeMap::new());
    let mut compiled = COMPILED.lock();
    if !compiled.contains_key(pattern) {
        compiled.insert(pattern.to_owned(), Regex::new(pattern).ok());
    }
    compiled.get(pattern).and_then(Option::as_ref).is_some_and(|regex| regex.is_match(text))
}
