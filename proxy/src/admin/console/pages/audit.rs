//! Searching the audit, one entry, one record's history, exports and settlements.

use askama::Template;
use clap::ValueEnum;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use odoo_firewall_store::{Entry, Filter, Found, Outcome, Page};

use super::{Form, PageContext, Problem, Reply, Viewer, reply};
use crate::admin::console::event_view::{Detail, EventView};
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
    entries: Vec<(Entry, EventView)>,
    older: Option<i64>,
}

#[derive(Template)]
#[template(path = "entry.html")]
struct Single<'a> {
    viewer: &'a Viewer,
    entry: &'a Entry,
    event_view: EventView,
    facts: Vec<(String, String)>,
}

fn filter(form: &Form) -> Result<Filter, Problem> {
    let [since, until, login, model, record, outcome] = FILTERS.map(|name| Some(form.get(name).to_owned()));
    let search = Search { since, until, login, model, record, outcome };
    search.filter().map_err(|error| Problem::bad_request(format!("{}.", capitalised(&error.to_string()))))
}

pub async fn list(context: &PageContext<'_>) -> Result<Reply, Problem> {
    let (form, schema) = (&context.form, context.rules.schema());
    let query = form.query(&FILTERS);
    let mut list = List { form, query, problem: None, unsettled: 0, record: None, entries: Vec::new(), older: None };
    let filter = match filter(form) {
        Ok(filter) => filter,
        Err(Problem { status, message }) => {
            return Ok(reply::page(status, "Audit", Some(&context.frame), &List { problem: Some(message), ..list }));
        }
    };
    if filter.outcome != Some(Outcome::Unknown) {
        list.unsettled = context.store.count_unknown_outcomes().await?;
    }
    let page = Page::Before(form.get("before").parse().ok());
    let Found { entries, more_beyond } = context.store.page(&filter, page, ENTRIES_PER_PAGE).await?;
    list.older = more_beyond;
    let record = filter.model.as_deref().zip(filter.record);
    list.record = record.map(|(name, id)| format!("{} #{id}", schema.model(name).map_or(name, |model| &model.label)));
    let detail = record.map_or(Detail::First(1), |(model, id)| Detail::OfRecord(model, id));
    let mut viewer_mask = context.viewer_mask();
    list.entries.extend(entries.into_iter().map(|mut entry| {
        viewer_mask.apply(&mut entry.event);
        let event_view = EventView::of(&entry.event, schema, detail, format!("/audit/{}", entry.id));
        (entry, event_view)
    }));
    Ok(context.page("Audit", &list))
}

pub async fn show(context: &PageContext<'_>, id: &str) -> Result<Reply, Problem> {
    let mut entry = find(context, id).await?;
    context.viewer_mask().apply(&mut entry.event);
    let event_view = EventView::of(&entry.event, context.rules.schema(), Detail::All, String::new());
    let facts = audit::facts(&entry).into_iter().map(|(name, value)| (sentence(name), value)).collect();
    Ok(context
        .page(&format!("Entry {}", entry.id), &Single { viewer: context.viewer(), entry: &entry, event_view, facts }))
}

pub async fn settle(context: &PageContext<'_>, id: &str) -> Result<Reply, Problem> {
    let viewer = context.viewer();
    viewer.require_approver()?;
    let settlement = Settlement::from_str(context.form.get("outcome"), true).map_err(Problem::bad_request)?;
    let entry = find(context, id).await?;
    let settling = audit::settle(context.store, entry.id, settlement, &viewer.login, context.form.get("reason"));
    settling
        .await
        .map_err(|error| Problem::new(StatusCode::CONFLICT, format!("{}.", capitalised(&error.to_string()))))?;
    Ok(reply::redirect(&format!("/audit/{}", entry.id)))
}

pub fn export(context: &PageContext) -> Result<Reply, Problem> {
    let (format, name, content_type) = match context.form.get("format") {
        "csv" => (Format::Csv, "audit.csv", "text/csv; charset=utf-8"),
        _ => (Format::Jsonl, "audit.jsonl", "application/x-ndjson"),
    };
    let export = Export::new(context.store.clone(), filter(&context.form)?, format);
    let pieces = stream::try_unfold((export, context.viewer_mask()), |(mut export, mut viewer_mask)| async move {
        let piece = export.next(|entry| viewer_mask.apply(&mut entry.event)).await?;
        Ok(piece.map(|piece| (piece, (export, viewer_mask))))
    });
    Ok(reply::download(name, content_type, pieces.boxed()))
}

async fn find(context: &PageContext<'_>, id: &str) -> Result<Entry, Problem> {
    let missing = || Problem::not_found("The audit has no such entry. It may have been pruned.");
    context.store.entry(id.parse().map_err(|_| missing())?).await?.ok_or_else(missing)
}
