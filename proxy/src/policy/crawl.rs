//! Reads the schema from Odoo: a few lists, and then one call for each model that is not known as it is now.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use odoo_firewall_rules::Snapshot;
use odoo_firewall_store::Store;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use super::facts::{Description, FieldRow, ModelRow, model_facts};
use super::fingerprint::{Fingerprint, digest_of};
use crate::odoo::{Account, OdooError};

/// Enough to keep several of Odoo's workers busy while leaving some for its users.
const CONCURRENT_CALLS: usize = 4;
/// A slow crawl saves its progress this often, so that a restart resumes it.
const TIME_BETWEEN_SAVES: Duration = Duration::from_secs(30);

const MODEL_COLUMNS: [&str; 6] = ["model", "name", "transient", "abstract", "order", "access_ids"];
const FIELD_COLUMNS: [&str; 11] = [
    "model",
    "name",
    "ttype",
    "store",
    "field_description",
    "relation",
    "related",
    "depends",
    "compute",
    "relation_field",
    "relation_table",
];

/// Reads every model and field, and keeps nothing.
pub async fn crawl(account: &Account) -> anyhow::Result<Snapshot> {
    let fingerprint = Fingerprint::take(account).await?;
    Crawl { account, store: None, fingerprint: &fingerprint, snapshot: Snapshot::default() }.run().await
}

/// The fingerprint is taken before a crawl, so a change during the crawl shows at the next check.
/// The stored copy only saves time, so a store that is away does not keep the rules behind Odoo.
pub(super) async fn snapshot(account: &Account, store: &Store, fingerprint: &Fingerprint) -> anyhow::Result<Snapshot> {
    let stored = store.schema().await.ok().flatten();
    match stored.and_then(|stored| Some((serde_json::from_str(&stored.json).ok()?, stored.fingerprint))) {
        Some((snapshot, digest)) if digest == fingerprint.digest(account) => Ok(snapshot),
        stale => {
            tracing::info!("reading Odoo's schema");
            let snapshot = stale.map(|(snapshot, _)| snapshot).unwrap_or_default();
            Crawl { account, store: Some(store), fingerprint, snapshot }.run().await
        }
    }
}

struct Crawl<'a> {
    account: &'a Account,
    store: Option<&'a Store>,
    fingerprint: &'a Fingerprint,
    /// What is known already, which may be out of date.
    snapshot: Snapshot,
}

/// A model's rows in Odoo's lists.
struct Listed {
    row: ModelRow,
    fields: Vec<FieldRow>,
    has_foreign_keys: bool,
    digest: String,
}

impl Crawl<'_> {
    async fn run(mut self) -> anyhow::Result<Snapshot> {
        let mut listed = self.list().await?;
        let names: HashSet<_> = listed.iter().map(|model| model.row.model.clone()).collect();
        // Calls side by side shorten the first start. A serving firewall is in no hurry.
        let at_once = if self.snapshot.models.is_empty() { CONCURRENT_CALLS } else { 1 };
        self.snapshot.version = self.account.odoo.version();
        self.snapshot.models.retain(|name, _| names.contains(name));
        listed.retain(|it| self.snapshot.models.get(&it.row.model).is_none_or(|known| known.digest != it.digest));
        let outcome = self.describe_all(listed, at_once).await;
        self.save(outcome.is_ok()).await;
        outcome.map(|()| self.snapshot)
    }

    async fn list(&self) -> anyhow::Result<Vec<Listed>> {
        #[derive(Deserialize)]
        struct ForeignKey {
            model: (i64, IgnoredAny),
        }
        let account = self.account;
        let present = account.call("ir.model", "fields_get", json!([MODEL_COLUMNS, ["type"]]), json!({})).await;
        let present: Map<String, Value> = present.map_err(|error| explain(account, error))?;
        let columns: Vec<&str> = present.keys().map(String::as_str).collect();
        let models: Vec<ModelRow> = rows(account, "ir.model", json!([]), &columns).await?;
        let fields: Vec<FieldRow> = rows(account, "ir.model.fields", json!([]), &FIELD_COLUMNS).await?;
        let keys: Vec<ForeignKey> =
            rows(account, "ir.model.constraint", json!([["type", "=", "f"]]), &["model"]).await?;
        let with_keys: HashSet<i64> = keys.iter().map(|key| key.model.0).collect();

        // A module's code can change any model. A custom field changes only the models that have it.
        let from_code: Vec<_> =
            fields.iter().filter(|field| !field.name.starts_with("x_") && !field.model.starts_with("x_")).collect();
        let code = digest_of(&(self.fingerprint.reader(account), from_code));
        let mut by_model = BTreeMap::<_, Vec<_>>::new();
        for field in fields {
            by_model.entry(field.model.clone()).or_default().push(field);
        }
        let listed = models.into_iter().map(|row| {
            let (fields, has_foreign_keys) =
                (by_model.remove(&row.model).unwrap_or_default(), with_keys.contains(&row.id));
            Listed { digest: digest_of(&(&code, &row, &fields, has_foreign_keys)), row, fields, has_foreign_keys }
        });
        Ok(listed.collect())
    }

    /// Shows a progress bar when standard error is a terminal.
    async fn describe_all(&mut self, listed: Vec<Listed>, at_once: usize) -> anyhow::Result<()> {
        let (account, mut saved) = (self.account, Instant::now());
        let progress = ProgressBar::new(listed.len() as u64)
            .with_style(ProgressStyle::with_template("Reading Odoo's schema {bar:30} {pos}/{len} models")?);
        let mut answers = stream::iter(listed)
            .map(|model| async move { describe(account, &model.row.model).await.map(|described| (model, described)) })
            .buffer_unordered(at_once);
        while let Some(answer) = answers.next().await {
            let (Listed { row, fields, has_foreign_keys, digest }, described) = answer?;
            let name = row.model.clone();
            let mut facts = model_facts(row, fields, described, has_foreign_keys);
            facts.digest = digest;
            self.snapshot.models.insert(name, facts);
            progress.inc(1);
            if saved.elapsed() > TIME_BETWEEN_SAVES {
                tracing::info!("read {} of {} models", progress.position(), progress.length().unwrap_or_default());
                self.save(false).await;
                saved = Instant::now();
            }
        }
        progress.finish_and_clear();
        Ok(())
    }

    /// An unfinished copy matches no fingerprint.
    async fn save(&self, is_whole: bool) {
        let (Some(store), Ok(json)) = (self.store, serde_json::to_string(&self.snapshot)) else { return };
        let digest = if is_whole { self.fingerprint.digest(self.account) } else { "unfinished".to_owned() };
        if let Err(error) = store.save_schema(&digest, &json).await {
            tracing::warn!(%error, "the schema was not saved, and the next start will read it again");
        }
    }
}

/// Names the missing right, when that is why the schema cannot be read.
pub(super) fn explain(account: &Account, error: OdooError) -> anyhow::Error {
    match error {
        OdooError::Fault(fault) if fault.status == 403 => anyhow!(
            "the login {:?} may not read ir.model and ir.model.fields; in Odoo, add it to the group \"Access Rights\" \
             (base.group_erp_manager)",
            account.login
        ),
        other => anyhow::Error::new(other).context("reading Odoo's schema failed"),
    }
}

async fn rows<T: DeserializeOwned>(
    account: &Account,
    model: &str,
    domain: Value,
    fields: &[&str],
) -> anyhow::Result<Vec<T>> {
    let rows = account.call(model, "search_read", json!([domain]), json!({"fields": fields, "order": "id"})).await;
    let rows: Vec<Value> = rows.map_err(|error| explain(account, error))?;
    let read = |row: &Value| {
        T::deserialize(row).with_context(|| {
            let name: Vec<_> = ["model", "name"].iter().filter_map(|key| row.get(key)?.as_str()).collect();
            format!("Odoo's row of {model} for {} cannot be read", name.join("."))
        })
    };
    rows.iter().map(read).collect()
}

async fn describe(account: &Account, model: &str) -> anyhow::Result<BTreeMap<String, Description>> {
    let attributes = ["type", "string", "relation", "related", "depends", "store", "searchable"];
    let described = match account.call(model, "fields_get", json!([]), json!({"attributes": attributes})).await {
        Ok(Value::Object(described)) => described,
        Ok(_) => return Err(anyhow!("Odoo's `fields_get` of {model} gives no object of fields")),
        // Some models cannot describe themselves. Their fields stay undescribed, which the rules treat with caution.
        Err(OdooError::Fault(fault)) if !fault.is_transient() => {
            tracing::debug!(model, error = fault.name, "Odoo did not describe a model");
            Map::new()
        }
        Err(error) => return Err(error).context(format!("reading the fields of {model} failed")),
    };
    let readable = |(name, description): (String, Value)| match Description::deserialize(description) {
        Ok(description) => Some((name, description)),
        Err(error) => {
            tracing::warn!("Odoo's description of {model}.{name} cannot be read, so its sources are unknown: {error}");
            None
        }
    };
    Ok(described.into_iter().filter_map(readable).collect())
}
