//! The reads that the firewall makes around a write. They run with the caller's own rights.

use std::collections::{BTreeSet, HashMap};

use odoo_firewall_rules::{Action, Call, Style};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::job::Planned;
use crate::odoo::{OdooError, positional};
use crate::pipeline::Exchange;

pub type Row = Map<String, Value>;

/// The module of an imported external id that names none.
const IMPORTED: &str = "__import__";

/// Remembers what it has read, so that one write reads no value twice.
pub struct Lookup<'a> {
    pub exchange: &'a Exchange,
    style: Style,
    known: HashMap<String, HashMap<i64, Row>>,
    /// The model and id behind each external id, by its full name.
    external_ids: HashMap<String, (String, i64)>,
}

impl<'a> Lookup<'a> {
    pub fn new(exchange: &'a Exchange, style: Style) -> Self {
        Self { exchange, style, known: HashMap::new(), external_ids: HashMap::new() }
    }

    /// The method's first argument comes with its name on JSON-2. Its name on `execute_kw` differs by version.
    fn call(&self, model: &str, method: &str, (name, argument): (&str, Value), others: Value) -> Call {
        let mut call = Call { style: self.style, ..positional(model, method, Value::Null, others) };
        match self.style {
            Style::Named => drop(call.kwargs.insert(name.to_owned(), argument)),
            Style::Positional => call.args.push(argument),
        }
        call
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        model: &str,
        method: &str,
        first: (&str, Value),
        others: Value,
    ) -> Result<T, OdooError> {
        self.exchange.ask(&self.call(model, method, first, others)).await?.parse()
    }

    /// Finds archived records too, and gives the size of a binary in place of its content.
    pub fn search_call(&self, model: &str, domain: Value, fields: &[&str], context: &Row) -> Call {
        let mut context = context.clone();
        context.extend([("active_test".to_owned(), false.into()), ("bin_size".to_owned(), true.into())]);
        let fields: Vec<&str> = ["id"].iter().chain(fields).copied().collect();
        self.call(
            model,
            "search_read",
            ("domain", domain),
            json!({"fields": fields, "order": "id", "context": context}),
        )
    }

    pub async fn search(
        &self,
        model: &str,
        domain: Value,
        fields: &[&str],
        context: &Row,
    ) -> Result<Vec<Row>, OdooError> {
        self.exchange.ask(&self.search_call(model, domain, fields, context)).await?.parse()
    }

    pub async fn read(&self, model: &str, ids: &[i64], fields: &[&str], context: &Row) -> Result<Vec<Row>, OdooError> {
        self.search(model, json!([["id", "in", ids]]), fields, context).await
    }

    /// Reads those of the records that it does not know these fields of.
    pub async fn fetch(&mut self, model: &str, ids: &[i64], fields: &[&str]) -> Result<(), OdooError> {
        let is_known = |row: &Row| fields.iter().all(|field| row.contains_key(*field));
        let missing: Vec<i64> = ids.iter().copied().filter(|id| !self.row(model, *id).is_some_and(is_known)).collect();
        if !missing.is_empty() {
            let rows = self.read(model, &missing, fields, &Row::new()).await?;
            self.remember(model, rows);
        }
        Ok(())
    }

    /// Looks up the external ids in the cells of `load`, which only the firewall's own login may read.
    pub async fn find_imported(&mut self, planned: &[Planned<'_>]) -> Result<(), OdooError> {
        #[derive(Deserialize)]
        struct Found {
            module: String,
            name: String,
            model: String,
            res_id: i64,
        }
        let cells = planned.iter().filter(|planned| planned.is_imported()).flat_map(|planned| &planned.write.values);
        let cells = cells.filter(|(column, _)| *column == "id" || column.ends_with("/id"));
        let names = cells.filter_map(|(_, cell)| cell.as_str().filter(|name| !name.is_empty()));
        let (modules, names): (BTreeSet<_>, BTreeSet<_>) = names.map(split_external_id).unzip();
        if !names.is_empty() {
            let args =
                json!([[["module", "in", modules], ["name", "in", names]], ["module", "name", "model", "res_id"]]);
            let found: Vec<Found> =
                self.exchange.gateway.account.call("ir.model.data", "search_read", args, json!({})).await?;
            let entry = |found: Found| (format!("{}.{}", found.module, found.name), (found.model, found.res_id));
            self.external_ids.extend(found.into_iter().map(entry));
        }
        Ok(())
    }

    pub fn by_external_id(&self, model: &str, external_id: &str) -> Option<i64> {
        let (module, name) = split_external_id(external_id);
        self.external_ids.get(&format!("{module}.{name}")).filter(|(owner, _)| owner == model).map(|(_, id)| *id)
    }

    /// The existing record that a row of `load` names by its external id.
    pub fn imported(&self, planned: &Planned) -> Option<i64> {
        self.by_external_id(&planned.write.model, planned.external_id()?)
    }

    pub fn is_new(&self, planned: &Planned) -> bool {
        let names_no_record = planned.is_imported() && planned.write.ids.is_empty() && self.imported(planned).is_none();
        planned.write.action == Action::Create || names_no_record
    }

    pub fn remember(&mut self, model: &str, rows: Vec<Row>) {
        let known = self.known.entry(model.to_owned()).or_default();
        for row in rows {
            if let Some(id) = row.get("id").and_then(Value::as_i64) {
                known.entry(id).or_default().extend(row);
            }
        }
    }

    pub fn row(&self, model: &str, id: i64) -> Option<&Row> {
        self.known.get(model)?.get(&id)
    }
}

fn split_external_id(external_id: &str) -> (&str, &str) {
    external_id.split_once('.').unwrap_or((IMPORTED, external_id))
}
