//! `explain`: why a field is hidden, as a chain from the rule to the field.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use odoo_firewall_rules::{Role, Schema, Visibility, did_you_mean};

use super::roles::{RoleOptions, Roles};

#[derive(clap::Args)]
pub struct Args {
    /// The field, such as crm.lead.email_normalized
    #[arg(value_name = "MODEL.FIELD", value_parser = model_and_field)]
    field: (String, String),
    #[command(flatten)]
    roles: RoleOptions,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (model, field) = &args.field;
    let Roles { rules, chosen, .. } = args.roles.compile().await?;
    require(rules.schema(), model, field)?;
    let mut out = std::io::stdout().lock();
    for role in &chosen {
        explain(&mut out, role, model, field)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn model_and_field(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.trim().rsplit_once('.').filter(|(model, field)| !model.is_empty() && !field.is_empty());
    parts.map(|(model, field)| (model.into(), field.into())).ok_or("give a model and a field, as in res.partner.email")
}

fn require(schema: &Schema, model: &str, field: &str) -> anyhow::Result<()> {
    let found = schema.model(model).with_context(|| {
        format!("Odoo has no model `{model}`.{}", did_you_mean(model, schema.models().map(|it| it.name.as_str())))
    })?;
    schema.field(found, field).map(drop).with_context(|| {
        let hint = did_you_mean(field, schema.fields(found).map(|it| it.name.as_str()));
        format!("{model} has no field `{field}`.{hint}")
    })
}

fn explain(out: &mut impl Write, role: &Role, model: &str, field: &str) -> std::io::Result<()> {
    let name = role.name();
    match role.visibility(model, field) {
        Visibility::Visible => writeln!(out, "{model}.{field} is visible to the role {name}.")?,
        Visibility::Scrubbed => writeln!(out, "{model}.{field} is scrubbed for the role {name}.")?,
        Visibility::Hidden => writeln!(out, "{model}.{field} is hidden from the role {name}:")?,
    }
    for (depth, step) in role.explain(model, field).iter().enumerate() {
        let arrow = if depth == 0 { "" } else { "└ " };
        writeln!(out, "  {}{arrow}{} {}", "  ".repeat(depth.saturating_sub(1)), step.name, step.reason)?;
    }
    if !role.can_read(model) {
        writeln!(out, "  The role cannot read {model} at all: no entry of `read` covers it.")?;
    }
    if role.watched() {
        writeln!(out, "  The role is only watched, so none of this is enforced.")?;
    }
    Ok(())
}
