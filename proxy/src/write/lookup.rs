//! The reads that the firewall makes around a write. They run with the caller's own rights.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use futures_util::future::try_join_all;
use odoo_firewall_rules::{Action, Call, Kind, Style, Version};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::job::Planned;
use crate::call::{ExternalIds, RequestContext};
use crate::odoo::{OdooError, positional};

pub type Row = Map<String, Value>;

const READS_AT_A_TIME: usize = 4;
const FIRST_WITHOUT_BIN_SIZE: Version = Version::new(19, 5);

/// Records, and the fields to read of them.
#[derive(Default)]
pub struct Wanted {
    pub ids: BTreeSet<i64>,
    pub fields: BTreeSet<String>,
}

/// What to read of each model.
#[derive(Default)]
pub struct Needs(pub BTreeMap<String, Wanted>);

impl Needs {
    pub fn of(model: &str, ids: &[i64], fields: &[&str]) -> Self {
        let mut needs = Self::default();
        needs.add(model, ids, fields);
        needs
    }

    pub fn add(&mut self, model: &str, ids: &[i64], fields: &[&str]) {
        let wanted = self.0.entry(model.to_owned()).or_default();
        wanted.ids.extend(ids);
        wanted.fields.extend(fields.iter().map(ToString::to_string));
    }
}

/// Remembers what it has read, so that one write reads no value twice.
pub struct Lookup<'a> {
    pub request: &'a RequestContext,
    style: Style,
    /// Fields that a later check will need, and that a read of the values before brings along.
    pub foreseen: Needs,
    known: HashMap<String, HashMap<i64, Row>>,
    /// The records that Odoo did not give: they are gone, or hidden from the caller.
    absent: HashMap<String, HashSet<i64>>,
    answers: HashMap<String, Value>,
    external_ids: ExternalIds,
}

impl<'a> Lookup<'a> {
    pub fn new(request: &'a RequestContext, style: Style) -> Self {
        let (foreseen, known, absent, answers, external_ids) = Default::default();
        Self { request, style, foreseen, known, absent, answers, external_ids }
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
        self.request.ask(&self.call(model, method, first, others)).await?.parse()
    }

    /// For a question that many rows or steps of one job ask alike.
    pub async fn ask_once(
        &mut self,
        model: &str,
        method: &str,
        first: (&str, Value),
        others: Value,
    ) -> Result<&Value, OdooError> {
        let call = self.call(model, method, first, others);
        Ok(match self.answers.entry(json!([model, method, call.args, call.kwargs]).to_string()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(self.request.ask(&call).await?.parse()?),
        })
    }

    /// Finds archived records too, and gives the size of a binary in place of its content.
    pub fn search_call(&self, model: &str, domain: Value, fields: &[&str], context: &Row) -> Call {
        let mut context = context.clone();
        context.extend([("active_test".to_owned(), false.into()), ("bin_size".to_owned(), true.into())]);
        let only_files = !fields.is_empty() && fields.iter().all(|field| self.is_read_apart(model, field));
        let fields: Vec<&str> = ["id"].iter().chain(fields).copied().collect();
        let others = json!({"fields": fields, "order": "id", "context": context});
        let mut call = self.call(model, "search_read", ("domain", domain), others);
        call.kwargs.extend(only_files.then(|| ("load".to_owned(), "web".into())));
        call
    }

    /// Newer versions leave out a binary's content only under `load = "web"`, which also drops the labels of relations.
    pub fn is_read_apart(&self, model: &str, field: &str) -> bool {
        let schema = self.request.rules.schema();
        let field = schema.model(model).and_then(|model| schema.field(model, field));
        schema.version() >= FIRST_WITHOUT_BIN_SIZE && field.is_some_and(|field| field.kind == Kind::Binary)
    }

    pub async fn search(
        &self,
        model: &str,
        domain: Value,
        fields: &[&str],
        context: &Row,
    ) -> Result<Vec<Row>, OdooError> {
        // Or else Odoo loads every column of a record to compute its label.
        let mut context = context.clone();
        context.insert("prefetch_fields".to_owned(), false.into());
        self.request.ask(&self.search_call(model, domain, fields, &context)).await?.parse()
    }

    pub async fn read(&self, model: &str, wanted: &Wanted, context: &Row) -> Result<Vec<Row>, OdooError> {
        let fields: Vec<&str> = wanted.fields.iter().map(String::as_str).collect();
        self.search(model, json!([["id", "in", wanted.ids]]), &fields, context).await
    }

    /// Whether reading this field of this record would tell nothing new.
    pub fn knows(&self, model: &str, id: i64, field: &str) -> bool {
        self.row(model, id).is_some_and(|row| row.contains_key(field))
            || self.absent.get(model).is_some_and(|absent| absent.contains(&id))
    }

    /// Reads what it does not know yet, with one call for each model.
    pub async fn fetch(&mut self, Needs(mut needs): Needs) -> Result<(), OdooError> {
        needs.retain(|model, Wanted { ids, fields }| {
            ids.retain(|id| !fields.iter().all(|field| self.knows(model, *id, field)));
            !ids.is_empty()
        });
        let (context, mut reads) = (Row::new(), Vec::new());
        for (model, wanted) in &needs {
            reads.push(self.read(model, wanted, &context));
        }
        let found = together(reads).await?;
        for ((model, Wanted { mut ids, fields }), rows) in needs.into_iter().zip(found) {
            self.remember(&model, rows);
            ids.retain(|id| !fields.iter().all(|field| self.knows(&model, *id, field)));
            self.absent.entry(model).or_default().extend(ids);
        }
        Ok(())
    }

    /// Drops the values that it has read, since another write may have changed them.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// Looks up the external ids in the cells of `load`.
    pub async fn find_imported(&mut self, planned: &[Planned<'_>]) -> Result<(), OdooError> {
        let cells = planned.iter().filter(|planned| planned.is_imported()).flat_map(|planned| &planned.write.values);
        let cells = cells.filter(|(column, _)| *column == "id" || column.ends_with("/id"));
        let names = cells.filter_map(|(_, cell)| cell.as_str().filter(|name| !name.is_empty()));
        let names = names.collect();
        self.external_ids.look_up(&self.request.app.account, names).await
    }

    pub fn by_external_id(&self, model: &str, external_id: &str) -> Option<i64> {
        self.external_ids.id_of(model, external_id)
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

/// Runs reads side by side, a few at a time, so that one call never takes all of Odoo's workers.
pub async fn together<T, E>(mut reads: Vec<impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    let mut results = Vec::with_capacity(reads.len());
    while !reads.is_empty() {
        let some = try_join_all(reads.drain(..reads.len().min(READS_AT_A_TIME)));
        results.extend(some.await?);
    }
    Ok(results)
}
