//! `scan`: looks for real hidden values in what a role can still read. It never prints a value.

mod report;
mod samples;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use clap::value_parser;
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{
    Call, Caller, Decision, Field, Kind, Model, Origin, Role, Schema, Visibility, VisibleRecords,
};
use serde_json::{Map, Value, json};

use self::report::Finds;
use self::samples::{Column, Form, Samples};
use super::roles::{RoleOptions, Roles};
use crate::odoo::{Account, OdooError, positional};

/// Few enough to leave a live Odoo its workers.
const CONCURRENT_CALLS: usize = 3;

type Row = Map<String, Value>;

#[derive(clap::Args)]
pub struct Args {
    /// How many of each model's newest records to take hidden values from
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    samples: u32,
    /// How many of each model's newest records to look through, within the role's max_rows
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = value_parser!(u32).range(1..=1_000_000))]
    rows: u32,
    #[command(flatten)]
    roles: RoleOptions,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Roles { account, rules, chosen } = args.roles.compile().await?;
    let mut clean = true;
    for role in &chosen {
        let scan = Scan { account: &account, schema: rules.schema(), role, args: &args };
        let (finds, sampled_all) = scan.run().await?;
        clean &= finds.is_empty() && sampled_all;
        report::print(&mut std::io::stdout().lock(), &finds, &rules, role)?;
    }
    Ok(if clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Scan<'a> {
    account: &'a Account,
    schema: &'a Schema,
    role: &'a Arc<Role>,
    args: &'a Args,
}

/// Some fields of one model.
struct Read<'a> {
    model: &'a Model,
    fields: Vec<&'a Field>,
    /// Read along, to tell where a record's values come from.
    links: Vec<&'a Field>,
}

impl Read<'_> {
    fn newest(&self, limit: u32) -> Call {
        let fields: Vec<_> = self.fields.iter().chain(&self.links).map(|field| &field.name).collect();
        let options = json!({"fields": fields, "limit": limit, "order": "id desc", "context": {"active_test": false}});
        positional(&self.model.name, "search_read", json!([[]]), options)
    }
}

impl<'a> Scan<'a> {
    /// Also says whether every hidden field could be sampled. If not, finding nothing proves nothing.
    async fn run(&self) -> anyhow::Result<(Finds, bool)> {
        let (role, schema) = (self.role, self.schema);
        let named: BTreeSet<_> =
            role.hidden_fields().filter(|it| it.origin == Origin::Rule).map(|it| it.name).collect();
        let mut columns = Vec::new();
        let mut hidden = self.reads(|_, field| named.contains(&schema.full_name(field)));
        for Read { model, fields, links } in &mut hidden {
            let inputs = fields.iter().flat_map(|field| &field.depends).filter_map(|name| schema.field(model, name));
            let is_visible = |field: &&Field| role.visibility(&model.name, &field.name) == Visibility::Visible;
            links.extend(inputs.filter(|field| field.described && field.kind == Kind::Text).filter(is_visible));
        }
        let mut unread = self
            .each("Sampling hidden values", hidden, false, |Read { model, fields, links }, mut rows| {
                for Field { name, kind, .. } in fields {
                    let value = |row: &mut Row| {
                        // A legal name, for one, is the visible name until someone changes it.
                        let is_default = links.iter().any(|input| row.get(&input.name) == row.get(name));
                        Some((row.get("id")?.as_i64()?, row.swap_remove(name).filter(|_| !is_default)?))
                    };
                    let values = rows.iter_mut().filter_map(value).collect();
                    columns.push(Column { model: model.name.clone(), field: name.clone(), kind: *kind, values });
                }
            })
            .await?;
        let samples = Samples::new(columns)?;
        let sampled_all = unread.is_empty();
        for model in std::mem::take(&mut unread) {
            let login = &self.account.login;
            eprintln!("error: Odoo does not let {login:?} read the hidden fields of {model}; use a --login that may");
        }

        let is_open = |model: &Model, field: &Field| {
            role.can_read(&model.name) && role.visibility(&model.name, &field.name) != Visibility::Hidden
        };
        // A computed number is slow to read, and seldom a plain copy.
        let mut visible = self.reads(|model, field| {
            is_open(model, field)
                && samples.could_be_in(field.kind)
                && (field.stored || Form::of(field.kind) == Some(Form::Text))
        });
        for Read { model, links, .. } in &mut visible {
            let holds_samples =
                |field: &Field| schema.target(field).is_some_and(|it| samples.has_exact_values(&it.name));
            let relations = schema.fields(model).filter(|it| it.kind == Kind::Many2one && it.stored && it.described);
            links.extend(relations.filter(|field| holds_samples(field) && is_open(model, field)));
        }
        let (mut finds, mut searched) = (Finds::new(), 0);
        let searching = self.each("Searching visible fields", visible, true, |Read { fields, links, .. }, rows| {
            let targets = |row: &Row| {
                let target =
                    |link: &&Field| Some((schema.target(link)?.name.as_str(), row.get(&link.name)?.get(0)?.as_i64()?));
                links.iter().filter_map(target).collect()
            };
            for field in fields {
                searched += 1;
                let values: Vec<_> =
                    rows.iter().filter_map(|row| Some((row.get(&field.name)?, targets(row)))).collect();
                let sightings = samples.shown_in(field.kind, &values);
                if !sightings.is_empty() {
                    finds.insert(schema.full_name(field), sightings);
                }
            }
        });
        unread.extend(searching.await?);

        let (name, count) = (role.name(), samples.count());
        eprintln!("Role {name}: looked for {count} hidden values in {searched} fields; {} show one.", finds.len());
        if !finds.is_empty() {
            eprintln!("  A field that shows one only through another field is not listed.");
        }
        if !unread.is_empty() {
            let models = unread.into_iter().collect::<Vec<_>>().join(", ");
            eprintln!("  Odoo did not let {:?} read all of: {models}", self.account.login);
        }
        Ok((finds, sampled_all))
    }

    /// Stored and computed fields are read apart, so that a computation that fails costs only its own kind.
    fn reads(&self, wanted: impl Fn(&Model, &Field) -> bool) -> Vec<Read<'a>> {
        let mut reads = Vec::new();
        for model in self.schema.models().filter(|model| !model.transient && !model.mixin) {
            let fields = self.schema.fields(model).filter(|field| field.described && Form::of(field.kind).is_some());
            let (stored, computed): (Vec<_>, _) = fields.filter(|it| wanted(model, it)).partition(|it| it.stored);
            reads.extend([stored, computed].into_iter().filter(|it| !it.is_empty()).map(|fields| Read {
                model,
                fields,
                links: Vec::new(),
            }));
        }
        reads
    }

    /// Hands each read's rows to `take`, and gives the models that Odoo would not read.
    async fn each(
        &self,
        title: &'static str,
        reads: Vec<Read<'a>>,
        as_role: bool,
        mut take: impl FnMut(Read<'a>, Vec<Row>),
    ) -> anyhow::Result<BTreeSet<&'a str>> {
        let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}")?;
        let progress = ProgressBar::new(reads.len() as u64).with_style(style).with_message(title);
        let mut answers = stream::iter(reads)
            .map(
                |read| async move { (if as_role { self.as_role(&read).await } else { self.as_is(&read).await }, read) },
            )
            .buffer_unordered(CONCURRENT_CALLS);
        let mut unread = BTreeSet::new();
        while let Some((rows, read)) = answers.next().await {
            progress.inc(1);
            match rows {
                // Odoo's message could quote a value.
                Err(error) if is_refusal_by_odoo(&error) => drop(unread.insert(read.model.name.as_str())),
                other => take(read, other?),
            }
        }
        progress.finish_and_clear();
        Ok(unread)
    }

    async fn as_is(&self, read: &Read<'_>) -> anyhow::Result<Vec<Row>> {
        Ok(self.account.send(&read.newest(self.args.samples)).await?.parse()?)
    }

    /// Goes through the engine, so that record filters and scrubbing apply as they do to a client.
    async fn as_role(&self, read: &Read<'_>) -> anyhow::Result<Vec<Row>> {
        let permit = match self.role.decide(read.newest(self.args.rows), Caller { paging: true, ..Caller::default() }) {
            Decision::Permit(permit) => permit,
            Decision::Refusal(refusal) => bail!("cannot scan {}: {refusal}", read.model.name),
            Decision::NeedsFields(_) => bail!("cannot scan {} without a list of fields", read.model.name),
        };
        let reply = self.account.send(permit.call()).await?;
        let filtered = permit.plan().filter(&mut Reader::new(reply.json())?, &VisibleRecords::default());
        Ok(serde_json::from_str(&filtered.map_err(|refusal| anyhow!("{refusal}"))?.json)?)
    }
}

fn is_refusal_by_odoo(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(OdooError::Fault(_)))
}
