//! What a job changes: the values before, read once for each model, beside the values sent.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use futures_util::future::Either;
use odoo_firewall_rules::{Action, Kind, Write};
use odoo_firewall_store::Change;
use serde_json::{Value, json};

use super::job::{Job, Planned, action_name};
use super::lookup::{Lookup, Row, Wanted, together};
use super::masking::Mask;
use super::values::{ids_in, linked_ids, root};
use crate::call::RequestContext;
use crate::odoo::{OdooError, Reply};
use crate::protocol::Failure;

/// What a person needs to know of a record on which a method runs or a held write falls, where its model has these fields.
const SUMMARY: &[&str] = &[
    "name",
    "ref",
    "state",
    "move_type",
    "partner_id",
    "partner_bank_id",
    "amount",
    "amount_total",
    "currency_id",
    "date",
    "invoice_date",
    "date_order",
    "journal_id",
    "company_id",
    "stage_id",
    "active",
];

/// The context keys on which a field's value depends.
const VALUE_CONTEXT: [&str; 2] = ["lang", "allowed_company_ids"];

struct Target<'a> {
    planned: &'a Planned<'a>,
    ids: Vec<i64>,
    fields: Vec<&'a str>,
}

/// One change for each of the job's writes, in the same order.
pub async fn describe(job: Job<'_>, lookup: &mut Lookup<'_>, mask: Mask<'_>) -> Result<Vec<Change>, Failure> {
    let planned = job.writes();
    let needs_approval = job.approval().is_some();
    lookup.find_imported(&planned).await.map_err(|error| Failure::upstream(&error))?;
    let (mut targets, mut telling) = (Vec::with_capacity(planned.len()), HashMap::new());
    for planned in &planned {
        let ids = lookup.imported(planned).map_or_else(|| job.real_ids(&planned.write.ids), |id| vec![id]);
        let (write, mut fields) = (planned.write, Vec::new());
        if !ids.is_empty() || drops_lines(planned) {
            let kind = (&write.model, action_name(&write.action));
            if let Entry::Vacant(vacant) = telling.entry(kind) {
                vacant.insert(telling_fields(write, needs_approval, lookup.request, mask).await?);
            }
            fields.extend(telling.get(&kind).into_iter().flatten());
            fields.extend(sent_fields(write, lookup.request));
        }
        targets.push(Target { planned, ids, fields });
    }

    // Which lines a one2many drops shows only in its parent's values, so their models are read second.
    let waiting = line_models(&planned);
    let first: Vec<_> =
        targets.iter().filter(|target| !waiting.contains(target.planned.write.model.as_str())).collect();
    read(&first, lookup, mask).await?;
    for target in targets.iter_mut().filter(|target| drops_lines(target.planned)) {
        target.ids = dropped_lines(target.planned, &planned, lookup);
    }
    let is_left = |planned: &Planned| drops_lines(planned) || waiting.contains(planned.write.model.as_str());
    let second: Vec<_> = targets.iter().filter(|target| is_left(target.planned)).collect();
    read(&second, lookup, mask).await?;

    Ok(targets.into_iter().map(|target| change(target, job, lookup, mask)).collect())
}

fn drops_lines(planned: &Planned) -> bool {
    planned.write.action == Action::Delete && planned.write.ids.is_empty() && planned.parent.is_some()
}

/// The models of dropped lines, less those that are parents as well.
fn line_models<'a>(planned: &[Planned<'a>]) -> HashSet<&'a str> {
    let lines = || planned.iter().filter(|planned| drops_lines(planned));
    let parents: HashSet<_> =
        lines().filter_map(|line| Some(planned.get(line.parent?.0)?.write.model.as_str())).collect();
    lines().map(|line| line.write.model.as_str()).filter(|model| !parents.contains(model)).collect()
}

fn dropped_lines(line: &Planned, planned: &[Planned], lookup: &Lookup) -> Vec<i64> {
    let Some((parent, field)) = line.parent.and_then(|(index, field)| Some((planned.get(index)?.write, field))) else {
        return Vec::new();
    };
    let kept: HashSet<i64> = parent.values.get(field).map(linked_ids).into_iter().flatten().collect();
    let lines = parent.ids.iter().filter_map(|id| lookup.row(&parent.model, *id)?.get(field));
    lines.flat_map(ids_in).filter(|id| !kept.contains(id)).collect()
}

/// The fields that tell a person which record a write is about.
async fn telling_fields<'a>(
    write: &Write,
    needs_approval: bool,
    request: &'a RequestContext,
    mask: Mask<'_>,
) -> Result<Vec<&'a str>, Failure> {
    let schema = request.rules.schema();
    let Some(model) = schema.model(&write.model) else { return Ok(Vec::new()) };
    let named = |name: &str| schema.field(model, name);
    let mut telling: Vec<_> = match write.action {
        Action::Create | Action::Write if !needs_approval => Vec::new(),
        Action::Delete => schema.fields(model).filter(|field| field.stored && field.kind != Kind::Binary).collect(),
        _ => SUMMARY.iter().filter_map(|name| named(name)).collect(),
    };
    if !telling.is_empty() {
        let readable = request.readable_fields(&write.model).await?;
        telling.retain(|field| field.kind != Kind::One2many && readable.contains(&field.name));
    }
    let telling =
        named("display_name").into_iter().chain(telling).filter(|field| !mask.hides(&write.model, &field.name));
    Ok(telling.map(|field| field.name.as_str()).collect())
}

fn sent_fields<'a>(write: &Write, request: &'a RequestContext) -> Vec<&'a str> {
    let schema = request.rules.schema();
    let model = schema.model(&write.model).filter(|_| write.action == Action::Write);
    write.values.keys().filter_map(|column| Some(schema.field(model?, root(column))?.name.as_str())).collect()
}

async fn read(targets: &[&Target<'_>], lookup: &mut Lookup<'_>, mask: Mask<'_>) -> Result<(), Failure> {
    let mut by_model = BTreeMap::<(&str, String), (Wanted, Row)>::new();
    for target in targets.iter().filter(|target| !target.ids.is_empty()) {
        let (model, given) = (&target.planned.write.model, target.planned.permit.context());
        let context: Row =
            VALUE_CONTEXT.iter().filter_map(|key| Some((key.to_string(), given?.get(*key)?.clone()))).collect();
        let (wanted, _) = by_model.entry((model, json!(context).to_string())).or_insert_with(|| {
            let foreseen = lookup.foreseen.0.get(model).map(|foreseen| foreseen.fields.clone());
            (Wanted { fields: foreseen.unwrap_or_default(), ..Wanted::default() }, context)
        });
        wanted.ids.extend(&target.ids);
        wanted.fields.extend(target.fields.iter().map(ToString::to_string));
        wanted.fields.extend(mask.private_marker(model).map(|(marker, _)| marker.to_owned()));
    }
    let mut parts = Vec::new();
    for ((model, _), (Wanted { ids, fields }, context)) in by_model {
        let (files, others): (BTreeSet<_>, _) = fields.into_iter().partition(|it| lookup.is_read_apart(model, it));
        if !files.is_empty() {
            parts.push((model, Wanted { ids: ids.clone(), fields: files }, context.clone()));
        }
        parts.push((model, Wanted { ids, fields: others }, context));
    }
    let mut reads = Vec::new();
    for (model, wanted, context) in &parts {
        reads.push(match mask.is_for_store() {
            true => Either::Left(read_for_store(lookup, model, wanted, context)),
            false => Either::Right(read_for_caller(lookup, model, wanted, context, mask)),
        });
    }
    let rows = together(reads).await?;
    for ((model, ..), rows) in parts.iter().zip(rows) {
        lookup.remember(model, rows);
    }
    Ok(())
}

/// Values that the caller will see are a read like any other: decided, filtered, counted and audited.
async fn read_for_caller(
    lookup: &Lookup<'_>,
    model: &str,
    wanted: &Wanted,
    context: &Row,
    mask: Mask<'_>,
) -> Result<Vec<Row>, Failure> {
    let mut request = lookup.request.clone();
    let fields: Vec<&str> =
        wanted.fields.iter().map(String::as_str).filter(|field| !mask.hides(model, field)).collect();
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let permit = request.decide(lookup.search_call(model, json!([["id", "in", wanted.ids]]), &fields, context)).await?;
    Reply::new(request.read(&permit).await?.json).parse().map_err(|error| Failure::upstream(&error))
}

/// One field that Odoo will not give this caller must not blank the others. If it gives none, the write goes on
/// without them, to get Odoo's own answer.
async fn read_for_store(lookup: &Lookup<'_>, model: &str, wanted: &Wanted, context: &Row) -> Result<Vec<Row>, Failure> {
    let mut rows = lookup.read(model, wanted, context).await;
    if matches!(&rows, Err(error @ OdooError::Fault(_)) if !error.is_access_denied()) {
        let (schema, readable) = (lookup.request.rules.schema(), lookup.request.readable_fields(model).await?);
        let is_stored = |name: &str| {
            schema.model(model).and_then(|model| schema.field(model, name)).is_some_and(|field| field.stored)
        };
        let fields = wanted.fields.iter().filter(|name| is_stored(name) && readable.contains(name)).cloned().collect();
        rows = lookup.read(model, &Wanted { ids: wanted.ids.clone(), fields }, &Row::new()).await;
    }
    match rows {
        Err(OdooError::Fault(_)) => Ok(Vec::new()),
        other => other.map_err(|error| Failure::upstream(&error)),
    }
}

fn change(target: Target, job: Job, lookup: &Lookup, mask: Mask) -> Change {
    let Target { planned: planned @ Planned { write, parent, .. }, ids, fields } = target;
    let marker = mask.private_marker(&write.model).map(|(marker, _)| marker);
    let is_open = |id: &i64| {
        let row = marker.and_then(|marker| lookup.row(&write.model, *id).filter(|row| row.contains_key(marker)));
        row.is_some_and(|row| !mask.marks_private(&write.model, row))
    };
    let is_in_doubt = marker.is_some_and(|marker| may_end_private(planned, marker, mask));
    let before = ids.iter().filter_map(|id| {
        let mask = mask.private_if(is_in_doubt || !is_open(id));
        let row = lookup.row(&write.model, *id)?;
        let values = fields.iter().filter_map(|field| Some((field.to_string(), row.get(*field)?.clone())));
        Some(mask.record(&write.model, &[("id".to_owned(), Value::from(*id))].into_iter().chain(values).collect()))
    });
    let mut values = mask.private_if(is_in_doubt || !ids.iter().chain(&write.ids).all(is_open)).sent(write);
    values.extend(write.copy_of.map(|source| ("$copy_of".to_owned(), source.into())));
    let new_records: Vec<_> = write.ids.iter().filter(|id| !job.placeholders.is_real(**id)).copied().collect();
    values.extend((!new_records.is_empty()).then(|| ("$records".to_owned(), new_records.into())));
    values.values_mut().for_each(|value| job.placeholders.spell(value));
    let is_unread =
        |id: &&i64| !lookup.row(&write.model, **id).is_some_and(|row| fields.iter().all(|it| row.contains_key(*it)));
    let unread: Vec<_> = ids.iter().filter(|_| mask.is_for_store()).filter(is_unread).copied().collect();
    values.extend((!unread.is_empty()).then(|| ("$before_unknown".to_owned(), unread.into())));
    Change {
        model: write.model.clone(),
        action: action_name(if lookup.is_new(planned) { &Action::Create } else { &write.action }).to_owned(),
        before: before.collect(),
        ids,
        values,
        parent: parent.map(|(index, field)| (index, field.to_owned())),
    }
}

/// Whether a write's record could be private afterwards, whatever was read of it before. An import may give the marker,
/// or a line itself, by its label.
fn may_end_private(planned: &Planned, marker: &str, mask: Mask) -> bool {
    let Write { model, values, copy_of, .. } = planned.write;
    let has_label = [marker, "display_name"].iter().any(|column| values.get(*column).is_some_and(|cell| cell != ""));
    mask.marks_private(model, values) || copy_of.is_some() || planned.is_imported() && has_label
}
