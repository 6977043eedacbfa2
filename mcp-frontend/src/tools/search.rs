//! `search_read`: a page of records in a compact form that is safe to put in an agent's context.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::Output;
use super::read_partial::{Record, read_partial};
use crate::budget;
use crate::failure::{Failure, Outcome};
use crate::firewall::{Answer, Caller, Fields, Operation};
use crate::input::domain;
use crate::input::review::{explain, explain_model, review_domain, unknown_field};

const MAX_ROWS: usize = 200;

#[derive(Deserialize)]
pub struct Search {
    pub model: String,
    pub domain: Value,
    fields: Option<Vec<String>>,
    limit: i64,
    offset: usize,
    order: Option<String>,
}

pub async fn search_read(caller: &Caller, search: Search, budget: usize) -> Outcome<Output> {
    let domain = domain::normalise(search.domain)?;
    let fields = fields_of(caller, &search.model, search.fields.as_deref().unwrap_or_default()).await?;
    let Choice { wanted, mut inaccessible, omitted } = choose(caller, &fields, search.fields).await?;
    let limit = usize::try_from(search.limit).ok().filter(|limit| (1..=MAX_ROWS).contains(limit)).unwrap_or(MAX_ROWS);

    // One row more than the page tells whether more match.
    let mut operation = Operation::new(&search.model, "search_read", [domain.into()])
        .with("fields", wanted.as_slice())
        .with("limit", limit + 1)
        .with("offset", search.offset);
    if let Some(order) = search.order {
        operation = operation.with("order", order);
    }
    let hints = review_domain(caller, &mut operation).await;
    let page = match read_page(caller, &mut operation, &wanted, &fields, limit).await {
        Ok(page) => page,
        Err(failure) => return Err(explain(caller, &operation, failure).await),
    };
    inaccessible.extend(page.hidden_fields);

    let (rows, mut next): (Vec<_>, _) = (page.body.rows, page.body.matched);
    let positions: Vec<_> = rows.iter().map(|(position, _)| *position).collect();
    let refused = next - positions.len();
    let mut records = rows.into_iter().map(|(_, record)| compact(record, &fields)).collect();
    let cut = budget::fit(&mut records, budget);
    let first_cut = cut.as_ref().and_then(|cut| positions.get(positions.len().saturating_sub(cut.rows)));
    let has_more = page.has_more || first_cut.is_some();
    next = first_cut.copied().unwrap_or(next);
    Ok(Output::default()
        .with("records", records)
        .with("has_more", has_more)
        .with("inaccessible_fields", inaccessible)
        .noting("next_offset", has_more.then_some(search.offset + next))
        .noting("inaccessible_records", (refused > 0).then_some(refused))
        .noting("omitted_fields", omitted)
        .noting("hints", hints)
        .noting_cut(cut, budget))
}

struct Page {
    /// Each readable record, with its position among those that matched.
    rows: Vec<(usize, Record)>,
    matched: usize,
}

async fn read_page(
    caller: &Caller,
    operation: &mut Operation,
    wanted: &[String],
    fields: &Fields,
    limit: usize,
) -> Outcome<Answer<Page>> {
    let (mut answer, complete): (Answer<Vec<Record>>, _) = match caller.read(operation).await {
        Ok(answer) => (answer, true),
        Err(failure) if failure.is_from_odoo() && wanted.len() > 1 => {
            operation.kwargs.insert("fields".to_owned(), ["id"].as_slice().into());
            (caller.read(operation).await?, false)
        }
        Err(failure) => return Err(failure),
    };
    answer.has_more |= answer.body.len() > limit;
    answer.body.truncate(limit);
    let matched = answer.body.len();
    if complete {
        return Ok(answer.map(|records| Page { rows: records.into_iter().enumerate().collect(), matched }));
    }
    let ids: Vec<_> = answer.body.iter().filter_map(|record| record.get("id")?.as_i64()).collect();
    let mut saved = read_partial(caller, &operation.model, &ids, wanted, fields).await?;
    answer.hidden_fields = saved.refused_fields;
    let rows =
        ids.iter().enumerate().filter_map(|(position, id)| Some((position, saved.records.remove(id)?))).collect();
    Ok(answer.map(|_| Page { rows, matched }))
}

/// A name that the cached list lacks may be new, so the list is fetched again before the name is refused.
pub async fn fields_of(caller: &Caller, model: &str, names: &[String]) -> Outcome<Arc<Fields>> {
    let fields = match caller.fields(model).await {
        Ok(fields) if names.iter().all(|name| fields.fields.contains_key(name)) => return Ok(fields),
        Ok(_) => caller.current_fields(model).await?,
        Err(failure) => return Err(explain_model(caller, model, failure).await),
    };
    for name in names.iter().filter(|name| !fields.knows(name)) {
        if !is_restricted(caller, model, name).await {
            return Err(Failure::invalid(format!("{model}: {}", unknown_field(&fields, name))));
        }
    }
    Ok(fields)
}

/// Odoo does not describe a field that is kept for other groups, but it does refuse it by name.
async fn is_restricted(caller: &Caller, model: &str, name: &str) -> bool {
    let probe = Operation::new(model, "search_read", [Value::Array(Vec::new())]);
    match caller.read::<Value>(&probe.with("fields", [name].as_slice()).with("limit", 1)).await {
        Ok(_) => true,
        Err(failure) => failure.code == "odoo_access_denied",
    }
}

struct Choice {
    wanted: Vec<String>,
    /// Asked for by name, and not to be had.
    inaccessible: Vec<String>,
    /// Left out of the default list.
    omitted: Vec<String>,
}

async fn choose(caller: &Caller, fields: &Fields, asked: Option<Vec<String>>) -> Outcome<Choice> {
    let by_name = asked.is_some();
    let stored = |name: &&String| fields.fields.get(*name).is_some_and(|field| field.store || field.is_binary());
    let names = asked.unwrap_or_else(|| fields.default.iter().filter(stored).cloned().collect());
    let (mut wanted, mut left_out) = (vec!["id".to_owned()], Vec::new());
    for name in names {
        let readable = match fields.fields.get(&name) {
            Some(field) if field.is_binary() || (name == "display_name" && !field.store) => false,
            Some(field) if let Some(target) = &field.relation => caller.models().await?.contains(target),
            known => known.is_some(),
        };
        let list = if readable { &mut wanted } else { &mut left_out };
        if !list.contains(&name) {
            list.push(name);
        }
    }
    if by_name {
        return Ok(Choice { wanted, inaccessible: left_out, omitted: Vec::new() });
    }
    left_out.extend_from_slice(&fields.hidden);
    Ok(Choice { wanted, inaccessible: Vec::new(), omitted: left_out })
}

fn compact(mut record: Record, fields: &Fields) -> Value {
    for (name, value) in &mut record {
        let kind = || fields.fields.get(name).map(|field| field.kind.as_str());
        match value {
            Value::Array(pair) if kind() == Some("many2one") => *value = pair.first_mut().map(Value::take).into(),
            Value::String(time) if kind() == Some("datetime") => *time = iso_instant(time),
            _ => {}
        }
    }
    record.into()
}

/// Odoo's times are in UTC, but do not say so.
pub fn iso_instant(odoo_time: &str) -> String {
    odoo_time.replacen(' ', "T", 1) + "Z"
}
