//! The `odoo://` resources, which are the read tools under addresses.

use rmcp::model::{Resource, ResourceTemplate};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Outcome};
use crate::firewall::Caller;
use crate::input::arguments::{conform, parse};
use crate::tools::search::{self, Search};
use crate::tools::{Output, catalog, describe};

pub const JSON: &str = "application/json";
const SEARCH_ROWS: i64 = 10;

pub fn listed() -> Vec<Resource> {
    let models = Resource::new("odoo://models", "models").with_description("The Odoo models that you may read.");
    vec![models.with_mime_type(JSON)]
}

pub fn templates() -> Vec<ResourceTemplate> {
    let schema = ResourceTemplate::new("odoo://model/{model}/schema", "model-schema")
        .with_description("The readable fields of a model, and the names of its hidden ones.");
    let search = ResourceTemplate::new("odoo://search/{model}?{query}", "search")
        .with_description("Ten records that match field=value pairs. Text matches in part, as in ?name=John.");
    vec![schema.with_mime_type(JSON), search.with_mime_type(JSON)]
}

pub async fn read(caller: &Caller, uri: &str, budget: usize) -> Outcome<Output> {
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    match *path.trim_end_matches('/').split('/').collect::<Vec<_>>() {
        ["odoo:", "", "models"] => describe::list_models(caller, describe::ModelSearch { search: None }, budget).await,
        ["odoo:", "", "model", model, "schema"] => {
            describe::get_fields(caller, arguments("get_fields", [("model", model.into())])?, budget).await
        }
        ["odoo:", "", "search", model] => {
            let mut search: Search =
                arguments("search_read", [("model", model.into()), ("limit", SEARCH_ROWS.into())])?;
            search.domain = domain(caller, &search.model, query).await?;
            search::search_read(caller, search, budget).await
        }
        _ => Err(Failure::new(
            "not_found",
            "The resources are odoo://models, odoo://model/{model}/schema and odoo://search/{model}?{query}.",
        )),
    }
}

fn arguments<T: DeserializeOwned, const N: usize>(tool: &str, given: [(&str, Value); N]) -> Outcome<T> {
    let tool = catalog::read_tool(tool).ok_or_else(|| Failure::new("not_found", "The read tools are missing."))?;
    let given: Map<_, _> = given.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    parse(conform(&tool.input_schema, given)?)
}

async fn domain(caller: &Caller, model: &str, query: &str) -> Outcome<Value> {
    // A client that fills the template by RFC 6570 escapes the whole query, its `=` and `&` too.
    let unescaped = url::form_urlencoded::parse(query.as_bytes()).next().filter(|_| !query.contains('='));
    let query = unescaped.as_ref().map_or(query, |(whole, _)| whole);
    let (names, values): (Vec<_>, Vec<_>) = url::form_urlencoded::parse(query.as_bytes()).into_owned().unzip();
    let fields = search::fields_of(caller, model, &names).await?;
    let condition = |(name, text): (&String, String)| {
        let kind = fields.fields.get(name).map_or("char", |field| field.kind.as_str());
        Ok(match (kind, serde_json::from_str::<Value>(&text.to_lowercase())) {
            ("char" | "text" | "html", _) => json!([name, "ilike", text]),
            ("selection" | "date" | "datetime", _) => json!([name, "=", text]),
            ("boolean", Ok(flag @ Value::Bool(_))) => json!([name, "=", flag]),
            ("boolean", _) => return Err(Failure::invalid(format!("{name} takes true or false."))),
            (_, Ok(exact @ (Value::Number(_) | Value::Bool(false)))) => json!([name, "=", exact]),
            ("many2one" | "one2many" | "many2many", _) => json!([name, "ilike", text]),
            _ => return Err(Failure::invalid(format!("{name} takes a number."))),
        })
    };
    names.iter().zip(values).map(condition).collect()
}
