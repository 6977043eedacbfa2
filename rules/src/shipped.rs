//! The data that ships inside the engine: `data/` and `packs/`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::method::Method;
use crate::policy::{Cleared, Link, PolicyError, Search, View};
use crate::version::{Version, Versions};

/// The packs that a role can name.
pub const PACKS: [&str; 4] = ["hr-private", "hr-absence", "bank-accounts", "contact-details"];

#[derive(Debug)]
pub(crate) struct Shipped {
    pub odoo: OdooFacts,
    pub packs: BTreeMap<&'static str, Pack>,
    pub secrets: Pack,
    pub tables: Tables,
}

/// Every list that the data files may hold.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tables {
    pub method: Vec<Method>,
    /// By `model.method`: the arguments with which it may commit.
    pub transactional: BTreeMap<String, Vec<String>>,
    pub link: Vec<Link>,
    pub view: Vec<View>,
    pub exception: Vec<Exception>,
    pub cleared: Cleared,
    pub search: Vec<Search>,
    pub effect: Vec<Effect>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OdooFacts {
    pub technical_models: Vec<String>,
    pub readable_technical_models: Vec<String>,
    pub catalogues: Vec<Catalogue>,
    pub filtered_after_limit: Vec<String>,
    pub known_methods: Vec<String>,
    pub hash_ordered_views: Vec<String>,
    pub acyclic_models: Vec<String>,
    pub portal_secrets: Vec<String>,
    pub token_pattern: String,
    pub unserialisable_fields: Vec<String>,
    pub evaluated_fields: Vec<String>,
    pub partial_copies: Vec<PartialCopy>,
    pub private_records: PrivateRecordFacts,
    pub read_checks: Vec<ReadCheck>,
    pub context_keys: Vec<String>,
    pub metadata_keys: Vec<String>,
    pub operators: Vec<String>,
    pub date_parts: Vec<String>,
    pub binary_parts: Vec<String>,
    pub any_since: Version,
    pub access_operator_since: Version,
    pub export_languages_since: Version,
    pub negative_search_needs_relations_since: Version,
    pub references_exported_as_ids_since: Version,
    pub login_scope: String,
    pub field_groups: BTreeMap<String, Vec<String>>,
    pub closed_methods: Vec<String>,
    pub user_errors: Vec<String>,
    pub harmless_errors: Vec<String>,
    pub patterns: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Catalogue {
    pub model: String,
    pub names_in: String,
    #[serde(default)]
    pub for_every_role: bool,
}

/// The parts of `fields` that match `regex` are copies of `of`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PartialCopy {
    pub fields: Vec<String>,
    pub of: String,
    pub regex: String,
    #[serde(skip)]
    pub compiled: OnceLock<Option<Arc<Regex>>>,
}

/// While `link` is hidden, so are `fields` on each record of its target whose `marker` is `value`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PrivateRecordFacts {
    pub link: String,
    pub marker: String,
    pub value: String,
    pub fields: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadCheck {
    pub versions: Versions,
    pub method: String,
    pub args: Vec<Value>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Pack {
    pub hide: Vec<String>,
    pub requires: Vec<Required>,
    /// Patterns for the names of fields that probably belong in the pack.
    #[serde(default)]
    pub lookalikes: Vec<String>,
}

/// Fields that a pack must find on a model that exists. `a|b` is one field under the names that versions give it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Required {
    pub model: String,
    pub fields: Vec<String>,
    #[serde(default)]
    pub versions: Versions,
}

/// `fields` stay visible although Odoo declares that they depend on the fields in `despite`.
#[derive(Debug, Deserialize)]
pub(crate) struct Exception {
    pub fields: Vec<String>,
    pub despite: Vec<String>,
    #[serde(default)]
    pub versions: Versions,
}

/// Ways to one outcome: to hold one of them for approval is to hold them all.
#[derive(Debug, Deserialize)]
pub(crate) struct Effect {
    pub methods: Vec<String>,
    #[serde(default)]
    pub values: BTreeMap<String, Value>,
}

macro_rules! read {
    ($path:literal) => {
        parse($path, include_str!(concat!("../", $path)))?
    };
}

pub(crate) fn shipped() -> Result<&'static Shipped, PolicyError> {
    static SHIPPED: LazyLock<Result<Shipped, PolicyError>> = LazyLock::new(load);
    SHIPPED.as_ref().map_err(Clone::clone)
}

fn load() -> Result<Shipped, PolicyError> {
    let packs = [
        read!("packs/hr-private.toml"),
        read!("packs/hr-absence.toml"),
        read!("packs/bank-accounts.toml"),
        read!("packs/contact-details.toml"),
    ];
    let files: [Tables; 6] = [
        methods()?,
        read!("packs/links.toml"),
        read!("packs/views.toml"),
        read!("packs/exceptions.toml"),
        read!("packs/names.toml"),
        read!("packs/effects.toml"),
    ];
    let mut tables = Tables::default();
    for file in files {
        tables.method.extend(file.method);
        tables.transactional.extend(file.transactional);
        tables.link.extend(file.link);
        tables.view.extend(file.view);
        tables.exception.extend(file.exception);
        tables.cleared.fields.extend(file.cleared.fields);
        tables.cleared.models.extend(file.cleared.models);
        tables.cleared.methods.extend(file.cleared.methods);
        tables.search.extend(file.search);
        tables.effect.extend(file.effect);
    }
    Ok(Shipped {
        odoo: read!("data/odoo.toml"),
        packs: PACKS.into_iter().zip(packs).collect(),
        secrets: read!("packs/secrets.toml"),
        tables,
    })
}

pub(crate) fn methods() -> Result<Tables, PolicyError> {
    Ok(read!("data/methods.toml"))
}

fn parse<T: DeserializeOwned>(path: &str, text: &str) -> Result<T, PolicyError> {
    toml::from_str(text).map_err(|error| PolicyError::unplaced(format!("this build's {path} is broken: {error}")))
}
