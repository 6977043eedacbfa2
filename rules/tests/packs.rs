//! Every rule of every pack, including those for modules that the end-to-end tests do not install.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use odoo_firewall_rules::{
    FieldFacts, ModelFacts, PACKS, Policy, Role, Rules, Schema, Snapshot, Version, Versions, Visibility,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wildmatch::WildMatch;

const OTHER_MODEL: &str = "x.other";
const SECRETS: &str = "secrets";
const VERSIONS: [&str; 11] = ["14", "15", "16", "17", "17.2", "18", "18.4", "19", "19.1", "19.4", "20"];

#[derive(Deserialize)]
struct Pack {
    hide: Vec<String>,
    requires: Vec<Required>,
    #[serde(default)]
    lookalikes: Vec<String>,
}

#[derive(Deserialize)]
struct Required {
    model: String,
    fields: Vec<String>,
    #[serde(default)]
    versions: Versions,
}

#[cfg(test)]
fn file<T: DeserializeOwned>(name: &str) -> T {
    let text = std::fs::read_to_string(format!("{}/packs/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    toml::from_str(&text).unwrap()
}

fn packs() -> impl Iterator<Item = (&'static str, Pack)> {
    PACKS.into_iter().chain([SECRETS]).map(|name| (name, file(name)))
}

/// A role with one pack, on an Odoo that has only these stored text fields.
#[cfg(test)]
fn role_with(pack: &str, more: &str, version: &str, names: &[impl AsRef<str>]) -> Arc<Role> {
    let mut models = BTreeMap::<String, ModelFacts>::new();
    for (model, field) in names.iter().map(|name| name.as_ref().rsplit_once('.').unwrap()) {
        let facts = FieldFacts { kind: "char".into(), stored: true, described: true, ..FieldFacts::default() };
        models.entry(model.to_owned()).or_default().fields.insert(field.to_owned(), facts);
    }
    let schema = Schema::new(Snapshot { version: version.parse().unwrap(), models });
    let packs: Vec<_> = [pack].into_iter().filter(|pack| *pack != SECRETS).collect();
    let policy = Policy::parse(&format!("[roles.default]\npacks = {packs:?}\n{more}")).unwrap();
    Rules::compile(Arc::new(policy), Arc::new(schema)).unwrap().role("default").unwrap().clone()
}

#[cfg(test)]
fn visibility(role: &Role, name: &str) -> Visibility {
    let (model, field) = name.rsplit_once('.').unwrap();
    role.visibility(model, field)
}

/// Every field that any pack names, so that no model is closed.
fn named_fields() -> Vec<String> {
    let mut names = BTreeSet::new();
    for (_, pack) in packs() {
        names.extend(pack.hide.iter().map(|rule| rule.replace('*', OTHER_MODEL)));
        for row in &pack.requires {
            names.extend(row.fields.iter().flat_map(|it| it.split('|')).map(|it| format!("{}.{it}", row.model)));
        }
    }
    names.into_iter().collect()
}

/// As [`role_with`], where Odoo has the fields of every pack too.
fn role_beside_packs(pack: &str, more: &str, version: &str, names: &[&str]) -> Arc<Role> {
    let mut all = named_fields();
    all.extend(names.iter().map(|name| (*name).to_owned()));
    role_with(pack, more, version, &all)
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

#[test]
fn each_rule_hides_its_field_and_a_similar_name_only_if_that_looks_like_a_secret() {
    let lookalikes = file::<Pack>(SECRETS).lookalikes;
    for (name, pack) in packs() {
        assert!(!pack.hide.is_empty());
        let rules: Vec<_> = pack.hide.iter().map(|rule| rule.replace('*', OTHER_MODEL)).collect();
        let mut similar: Vec<_> = rules.iter().map(|rule| format!("{rule}_x")).collect();
        similar.extend(rules.iter().map(|rule| format!("x.third.{}", rule.rsplit_once('.').unwrap().1)));
        similar.retain(|field| !matches_any(&pack.hide, field));
        let role = role_beside_packs(name, "", "19", &similar.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!(role.closed_models(), BTreeMap::new());
        for rule in &rules {
            let (model, field) = rule.rsplit_once('.').unwrap();
            let causes = role.explain(model, field);
            let is_named = |reason: &str| reason.ends_with(name) || reason == "is a password, key or token";
            assert!(causes.iter().any(|cause| is_named(&cause.reason)), "{name}: {rule}: {causes:?}");
        }
        for field in &similar {
            let looks_secret = matches_any(&lookalikes, &field.rsplit_once('.').unwrap().1.to_lowercase());
            assert_eq!(visibility(&role, field) == Visibility::Hidden, looks_secret, "{name}: {field}");
        }
    }
}

#[test]
fn a_name_marks_a_secret_unless_it_is_an_everyday_one_or_cleared() {
    let secret =
        ["x_password", "x_ApiKey", "x_client_secret", "x_shakey_in", "x_hashkey", "x_smtp_pass", "x_jwt", "pin"];
    let everyday = ["key", "keywords", "passport_id", "shipping", "author", "signature", "x_pincode", "bypass"];
    let on_other = |names: &[&str]| names.iter().map(|name| format!("{OTHER_MODEL}.{name}")).collect::<Vec<_>>();
    let (secret, mut visible) = (on_other(&secret), on_other(&everyday));
    visible.extend(["payment.provider.stripe_publishable_key".into(), "account.move.line.term_key".into()]);
    let role = role_with(SECRETS, "", "19", &[secret.clone(), visible.clone()].concat());
    for (names, expected) in [(secret, Visibility::Hidden), (visible, Visibility::Visible)] {
        names.iter().for_each(|name| assert_eq!(visibility(&role, name), expected, "{name}"));
    }
}

#[test]
fn a_pack_hides_each_field_that_it_requires_under_every_name() {
    for (name, pack) in packs() {
        for row in &pack.requires {
            for field in row.fields.iter().flat_map(|names| names.split('|')) {
                assert!(matches_any(&pack.hide, &format!("{}.{field}", row.model)), "{name}: {}.{field}", row.model);
            }
        }
    }
}

#[test]
fn a_model_is_closed_on_the_versions_that_require_the_field_it_lacks() {
    let all = named_fields();
    for (name, pack) in packs() {
        assert!(!pack.requires.is_empty());
        for (row, names) in pack.requires.iter().flat_map(|row| row.fields.iter().map(move |names| (row, names))) {
            let full = |field: &str| format!("{}.{field}", row.model);
            let lost: Vec<_> = names.split('|').map(full).collect();
            let is_kept = |field: &&String| field.rsplit_once('.').unwrap().0 == row.model && !lost.contains(field);
            let kept: Vec<_> = all.iter().filter(is_kept).cloned().chain([full("x_renamed")]).collect();
            let (inside, outside): (Vec<_>, Vec<_>) =
                VERSIONS.into_iter().partition(|version| row.versions.include(version.parse::<Version>().unwrap()));

            let version = inside.last().unwrap();
            let role = role_with(name, "", version, &kept);
            let why = role.closed_models().get(row.model.as_str()).copied().unwrap_or_default();
            assert!(why.contains(&names.replace('|', " or ")), "{name} on {version}: {lost:?}: {why}");
            assert_eq!(visibility(&role, &full("x_renamed")), Visibility::Hidden, "{name}: {lost:?}");

            let under_one_name = lost.iter().map(|field| (version, [kept.clone(), vec![field.clone()]].concat()));
            for (version, fields) in under_one_name.chain(outside.last().map(|version| (version, kept.clone()))) {
                assert!(
                    role_with(name, "", version, &fields).closed_models().is_empty(),
                    "{name} on {version}: {lost:?}"
                );
            }
        }
    }
}

#[test]
fn a_key_or_a_value_is_judged_by_its_models_name() {
    let names = ["shop.api.key.key", "x.token.x_value", "x.page.key", "x.score.value"];
    let role = role_beside_packs(SECRETS, "", "19", &names);
    assert_eq!(names.map(|name| visibility(&role, name) == Visibility::Hidden), [true, true, false, false]);
}

#[test]
fn undeclared_copies_go_with_their_source() {
    for (pack, version, copies) in [
        ("hr-private", "14", &["account.analytic.line.amount", "resource.calendar.leaves.name"][..]),
        ("hr-private", "17", &["hr.contract.history.wage", "hr.contract.contract_wage"]),
        ("hr-absence", "17", &["calendar.event.description"]),
        ("hr-absence", "14", &["account.analytic.line.name", "hr.employee.current_leave_id"]),
        ("hr-absence", "19", &["mail.message.subtype_id", "mail.activity.note", "hr.work.entry.work_entry_type_id"]),
        ("hr-absence", "20", &["hr.employee.current_work_entry_type_id", "hr.leave.allocation.name"]),
        ("contact-details", "18", &["mail.tracking.email.recipient", "queue.job.args"]),
        ("bank-accounts", "20", &["account.payment.qr_code", "res.company.report_footer"]),
        ("contact-details", "20", &["res.partner.address", "registration.editor.line.email"]),
    ] {
        let (with, without) =
            (role_beside_packs(pack, "", version, copies), role_beside_packs(SECRETS, "", version, copies));
        for copy in copies {
            assert_eq!(visibility(&with, copy), Visibility::Hidden, "{pack} on {version}: {copy}");
            assert_eq!(visibility(&without, copy), Visibility::Visible, "no pack on {version}: {copy}");
        }
    }
}

#[test]
fn analytic_amounts_are_hidden_only_where_timesheets_are_installed() {
    let (cost, amount) = ("hr.employee.hourly_cost", "account.analytic.line.amount");
    let mut names = named_fields();
    names.retain(|name| name != "hr.employee.timesheet_cost");
    names.extend([cost.to_owned(), amount.to_owned()]);
    assert_eq!(visibility(&role_with("hr-private", "", "20", &names), amount), Visibility::Visible);
    names.push("timesheets.analysis.report.amount".into());
    assert_eq!(visibility(&role_with("hr-private", "", "20", &names), amount), Visibility::Hidden);
}

#[test]
fn scrubbing_does_not_open_message_bodies_that_hold_tracked_values() {
    let (body, scrub) = ("mail.message.body", "scrub = [{ fields = ['mail.message.body'], patterns = ['email'] }]");
    for (version, expected) in [("19", Visibility::Scrubbed), ("19.1", Visibility::Hidden), ("20", Visibility::Hidden)]
    {
        assert_eq!(visibility(&role_beside_packs("hr-private", scrub, version, &[body]), body), expected, "{version}");
    }
}
