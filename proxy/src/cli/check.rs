//! `check`: validates a policy against the live schema, and shows what each rule takes along.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::ensure;
use odoo_firewall_rules::{Field, HiddenField, Kind, Origin, Role, Schema, Visibility};

use super::roles::{RoleOptions, Roles};
use crate::policy::{self, CustomFields};

/// With every app installed, hiding contacts' emails takes along fewer than this.
const MANY_FIELDS: usize = 400;
/// A label that this many relations show is one that clients meet everywhere.
const MANY_RELATIONS: usize = 40;
const EXAMPLES: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// List every field where the report would only count them
    #[arg(long)]
    all: bool,
    /// Exit with 0 in spite of warnings
    #[arg(long)]
    allow_warnings: bool,
    #[command(flatten)]
    roles: RoleOptions,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Roles { rules, chosen, account } = args.roles.compile().await?;
    let schema = rules.schema();
    let custom = CustomFields::ask(&account).await?;
    let mut warnings = policy::unknown_calls(&account, &rules).await?;
    warnings.extend(policy::missing_groups(&account, &rules).await?.map(|sentence| sentence + "."));
    let mut report = Report { out: io::stdout().lock(), schema, all: args.all, warnings };
    for role in &chosen {
        report.role(role)?;
        report.custom(rules.visible_beside_packs(role.name())?, &custom)?;
    }
    let Report { mut out, warnings, .. } = report;
    for remark in policy::check_logins(&account, rules.policy()).await? {
        writeln!(out, "note: {remark}")?;
    }
    for warning in &warnings {
        writeln!(out, "warning: {warning}")?;
    }
    let closed: Vec<_> = chosen.iter().flat_map(|role| policy::closed_models(role)).collect();
    for sentence in &closed {
        writeln!(out, "error: {sentence}.")?;
    }
    ensure!(closed.is_empty(), "the policy does not fit {} on Odoo {}", account.odoo.database(), schema.version());
    writeln!(out, "The policy is valid for {} on Odoo {}.", account.odoo.database(), schema.version())?;
    if warnings.is_empty() || args.allow_warnings {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("Mend each warning, or accept them with --allow-warnings.");
    Ok(ExitCode::FAILURE)
}

/// The fields that are hidden for one reason, and those that follow from them.
struct Reach {
    origin: Origin,
    reason: String,
    named: Vec<String>,
    along: Vec<String>,
}

/// Groups the fields by the root of their chain. Each field comes after its cause.
fn reaches(hidden: impl Iterator<Item = HiddenField>) -> Vec<Reach> {
    let (mut reaches, mut reach_of) = (Vec::<Reach>::new(), HashMap::new());
    for HiddenField { name, reason, because_of, origin } in hidden {
        let inherited = because_of.and_then(|cause| reach_of.get(&cause).copied());
        let index = inherited.or_else(|| reaches.iter().position(|it| it.reason == reason)).unwrap_or_else(|| {
            reaches.push(Reach { origin, reason, named: Vec::new(), along: Vec::new() });
            reaches.len() - 1
        });
        reach_of.insert(name.clone(), index);
        if let Some(reach) = reaches.get_mut(index) {
            if inherited.is_some() { &mut reach.along } else { &mut reach.named }.push(name);
        }
    }
    reaches.sort_by_key(|reach| reach.origin != Origin::Rule);
    reaches
}

struct Report<'a, W> {
    out: W,
    schema: &'a Schema,
    all: bool,
    warnings: Vec<String>,
}

impl<W: Write> Report<'_, W> {
    fn role(&mut self, role: &Role) -> io::Result<()> {
        let reaches = reaches(role.hidden_fields());
        let readable = self.schema.models().filter(|model| !model.mixin && role.can_read(&model.name)).count();
        let hidden: usize = reaches.iter().map(|reach| reach.named.len() + reach.along.len()).sum();
        writeln!(self.out, "Role {}: reads {readable} models, and {hidden} fields are hidden.\n", role.name())?;
        if role.watched() {
            self.warnings.push(format!("the role {} is only watched, so nothing is hidden from it.", role.name()));
        }
        for reach in &reaches {
            self.reach(reach)?;
            if reach.origin == Origin::Rule {
                self.warn_if_wide(role, reach);
            }
        }
        if reaches.iter().any(|reach| reach.origin == Origin::Rule) {
            self.undeclared(role)?;
        }
        Ok(())
    }

    fn reach(&mut self, Reach { origin, reason, named, along }: &Reach) -> io::Result<()> {
        let (count, more) = (named.len(), along.len());
        let subject = match named.as_slice() {
            [only] => only.clone(),
            _ => format!("Each of {count} fields"),
        };
        let taken_along = if more == 0 { String::new() } else { format!(" That takes along {more} more.") };
        writeln!(self.out, "  {subject} {reason}.{taken_along}")?;
        if *origin == Origin::Rule || self.all {
            self.list(named.iter().filter(|_| count > 1).chain(along))?;
        }
        Ok(())
    }

    fn list<'n>(&mut self, names: impl Iterator<Item = &'n String>) -> io::Result<()> {
        let mut by_model = BTreeMap::<_, Vec<_>>::new();
        for (model, field) in names.filter_map(|name| name.rsplit_once('.')) {
            by_model.entry(model).or_default().push(field);
        }
        for (model, fields) in by_model {
            writeln!(self.out, "    {model}: {}", fields.join(", "))?;
        }
        writeln!(self.out)
    }

    fn warn_if_wide(&mut self, role: &Role, reach: &Reach) {
        let fields = || reach.named.iter().chain(&reach.along);
        let labels: BTreeSet<_> = fields().filter_map(|name| name.strip_suffix(".display_name")).collect();
        let schema = self.schema;
        let shows_label = |field: &&Field| {
            field.kind == Kind::Many2one && schema.target(field).is_some_and(|it| labels.contains(it.name.as_str()))
        };
        let readable = schema.models().filter(|model| role.can_read(&model.name));
        let relations = readable.flat_map(|model| schema.fields(model)).filter(shows_label).count();
        let count = fields().count();
        if let (true, Some(first)) = (count >= MANY_FIELDS || relations >= MANY_RELATIONS, reach.named.first()) {
            self.warnings.push(format!(
                "in the role {}, {first} {}. That rule hides very much: {count} fields, and the labels in {relations} \
                 relations. Name a narrower field, or `reveal` what clients need.",
                role.name(),
                reach.reason
            ));
        }
    }

    /// A pack cannot know what was added to its models.
    fn custom(&mut self, beside_packs: BTreeMap<&str, Vec<&Field>>, custom: &CustomFields) -> io::Result<()> {
        for (pack, fields) in beside_packs {
            let names: Vec<_> = fields.iter().map(|it| self.schema.full_name(it)).filter(|it| custom.has(it)).collect();
            if !names.is_empty() {
                writeln!(
                    self.out,
                    "  These custom fields on the models of {pack} are visible. Hide the private ones."
                )?;
                self.list(names.iter())?;
            }
        }
        Ok(())
    }

    /// Numbers, dates and flags stay visible when Odoo does not say what they are computed from.
    fn undeclared(&mut self, role: &Role) -> io::Result<()> {
        let (schema, mut names) = (self.schema, Vec::new());
        for model in schema.models().filter(|model| !model.mixin && role.can_read(&model.name)) {
            let open = schema.fields(model).filter(|field| {
                let undeclared = !field.stored && field.depends.is_empty() && field.related.is_none();
                undeclared
                    && field.kind != Kind::Text
                    && role.visibility(&model.name, &field.name) != Visibility::Hidden
            });
            names.extend(open.map(|field| schema.full_name(field)));
        }
        // Custom fields come first: the shipped links cannot know them.
        names.sort_by_key(|name| !name.contains(".x_"));
        let count = names.len();
        writeln!(self.out, "\n  {count} visible computed fields declare no dependencies. None of them is text.")?;
        if self.all {
            return self.list(names.iter());
        }
        names.truncate(EXAMPLES);
        writeln!(self.out, "    {}", names.join(", "))?;
        writeln!(self.out, "    --all lists them. Add a [[link]] for each that gives a hidden field away.\n")
    }
}
