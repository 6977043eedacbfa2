//! Searching the audit, one entry, one record's history, exports and settlements.

use askama::Template;
use clap::ValueEnum;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use odoo_firewall_store::{Entry, Filter, Found, Outcome, Page};

use super::{Form, Problem, Reply, Viewer, Visit, reply};
use crate::admin::console::story::{Detail, Story};
use crate::admin::console::words::{TIME, capitalised, sentence};
use crate::audit::{self, Export, Format, Search, Settlement};

const FILTERS: [&str; 6] = ["since", "until", "login", "model", "record", "outcome"];
const ENTRIES_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "audit.html")]
struct List<'a> {
    form: &'a Form,
    query: String,
    problem: Option<String>,
    unsettled: i64,
    /// Set when the page is one record's history.
    record: Option<String>,
    entries: Vec<(Entry, Story)>,
    older: Option<i64>,
}

#[derive(Template)]
#[template(path = "entry.html")]
struct Single<'a> {
    viewer: &'a Viewer,
    entry: &'a Entry,
    story: Story,
    facts: Vec<(String, String)>,
}

fn filter(form: &Form) -> Result<Filter, Problem> {
    let [since, until, login, model, record, outcome] = FILTERS.map(|name| Some(form.get(name).to_owned()));
    let search = Search { since, until, login, model, record, outcome };
    search.filter().map_err(|error| Problem::bad_request(format!("{}.", capitalised(&error.to_string()))))
}

pub async fn list(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (form, schema) = (&visit.form, visit.rules.schema());
    let query = form.query(&FILTERS);
    let mut list = List { form, query, problem: None, unsettled: 0, record: None, entries: Vec::new(), older: None };
    let filter = match filter(form) {
        Ok(filter) => filter,
        Err(Problem { status, message }) => {
            return Ok(reply::page(status, "Audit", Some(&visit.frame), &List { problem: Some(message), ..list }));
        }
    };
    if filter.outcome != Some(Outcome::Unknown) {
        list.unsettled = visit.store.count_unknown_outcomes().await?;
    }
    let page = Page::Before(form.get("before").parse().ok());
    let Found { entries, more_beyond } = visit.store.page(&filter, page, ENTRIES_PER_PAGE).await?;
    list.older = more_beyond;
    let record = filter.model.as_deref().zip(filter.record);
    list.record = record.map(|(name, id)| format!("{} #{id}", schema.model(name).map_or(name, |model| &model.label)));
    let detail = record.map_or(Detail::First(1), |(model, id)| Detail::OfRecord(model, id));
    let mut lens = visit.lens();
    list.entries.extend(entries.into_iter().map(|mut entry| {
        lens.apply(&mut entry.event);
        let story = Story::of(&entry.event, schema, detail, format!("/audit/{}", entry.id));
        (entry, story)
    }));
    Ok(visit.page("Audit", &list))
}

pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    let mut entry = find(visit, id).await?;
    visit.lens().apply(&mut entry.event);
    let story = Story::of(&entry.event, visit.rules.schema(), Detail::All, String::new());
    let facts = audit::facts(&entry).into_iter().map(|(name, value)| (sentence(name), value)).collect();
    Ok(visit.page(&format!("Entry {}", entry.id), &Single { viewer: visit.viewer(), entry: &entry, story, facts }))
}

pub async fn settle(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    let viewer = visit.viewer();
    viewer.require_approver()?;
    let settlement = Settlement::from_str(visit.form.get("outcome"), true).map_err(Problem::bad_request)?;
    let entry = find(visit, id).await?;
    let settling = audit::settle(visit.store, entry.id, settlement, &viewer.login, visit.form.get("reason"));
    settling
        .await
        .map_err(|error| Problem::new(StatusCode::CONFLICT, format!("{}.", capitalised(&error.to_string()))))?;
    Ok(reply::redirect(&format!("/audit/{}", entry.id)))
}

pub fn export(visit: &Visit) -> Result<Reply, Problem> {
    let (format, name, content_type) = match visit.form.get("format") {
        "csv" => (Format::Csv, "audit.csv", "text/csv; charset=utf-8"),
        _ => (Format::Jsonl, "audit.jsonl", "application/x-ndjson"),
    };
    let export = Export::new(visit.store.clone(), filter(&visit.form)?, format);
    let pieces = stream::try_unfold((export, visit.lens()), |(mut export, mut lens)| async move {
        let piece = export.next(|entry| lens.apply(&mut entry.event)).await?;
        Ok(piece.map(|piece| (piece, (export, lens))))
    });
    Ok(reply::download(name, content_type, pieces.boxed()))
}

async fn find(visit: &Visit<'_>, id: &str) -> Result<Entry, Problem> {
    let missing = || Problem::not_found("The audit has no such entry. It may have been pruned.");
    visit.store.entry(id.parse().map_err(|_| missing())?).await?.ok_or_else(missing)
}
