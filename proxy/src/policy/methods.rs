//! Checks the methods that a policy names against the shipped lists, and then against what Odoo tells of them.

use std::collections::{BTreeMap, BTreeSet};

use odoo_firewall_rules::{MethodList, Rules, UnknownMethod, Version};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::odoo::{Account, OdooError};

/// Gives a `PolicyError` for an `approve` entry that would hold nothing.
pub async fn check_approvals(account: &Account, rules: &Rules) -> anyhow::Result<()> {
    match unknown(account, rules, MethodList::Approve).await?.into_iter().next() {
        Some(unknown) => Err(unknown.error.into()),
        None => Ok(()),
    }
}

/// A sentence for each `call` entry that would grant nothing.
pub async fn unknown_calls(account: &Account, rules: &Rules) -> anyhow::Result<Vec<String>> {
    Ok(unknown(account, rules, MethodList::Call).await?.iter().map(|unknown| unknown.error.to_string()).collect())
}

async fn unknown(account: &Account, rules: &Rules, list: MethodList) -> anyhow::Result<Vec<UnknownMethod>> {
    let mut known = BTreeSet::new();
    let models: BTreeSet<_> = rules.unknown_methods(list, &known)?.into_iter().flat_map(|it| it.models).collect();
    if !models.is_empty() {
        let has_documentation = account.odoo.version() >= Version::FIRST_WITH_JSON2;
        let documented = if has_documentation { if_allowed(documented(account, &models).await)? } else { None };
        known.extend(match documented {
            Some(methods) => methods,
            None => buttons(account, &models).await?,
        });
    }
    Ok(rules.unknown_methods(list, &known)?)
}

/// From version 19, Odoo lists each model's public methods for those who may read its documentation.
pub async fn documented_methods(account: &Account) -> Result<BTreeMap<String, BTreeSet<String>>, OdooError> {
    #[derive(Deserialize)]
    struct Index {
        models: Vec<Model>,
    }
    #[derive(Deserialize)]
    struct Model {
        model: String,
        methods: BTreeSet<String>,
    }
    let index: Index = account.document("/doc-bearer/index.json").await?.parse()?;
    Ok(index.models.into_iter().map(|it| (it.model, it.methods)).collect())
}

async fn documented(account: &Account, models: &BTreeSet<String>) -> Result<Vec<String>, OdooError> {
    #[derive(Deserialize)]
    struct Page {
        methods: BTreeMap<String, IgnoredAny>,
    }
    let by_model = match Vec::from_iter(models)[..] {
        // The index takes Odoo seconds.
        [only] => {
            let page: Page = account.document(&format!("/doc-bearer/{only}.json")).await?.parse()?;
            BTreeMap::from([(only.clone(), page.methods.into_keys().collect())])
        }
        _ => documented_methods(account).await?,
    };
    Ok(by_model.iter().flat_map(|(model, methods)| methods.iter().map(move |name| format!("{model}.{name}"))).collect())
}

/// The buttons in all views of the models, or in their forms if the login may not read views.
async fn buttons(account: &Account, models: &BTreeSet<String>) -> Result<Vec<String>, OdooError> {
    #[derive(Deserialize)]
    struct View {
        model: String,
        #[serde(alias = "arch_db")]
        arch: String,
    }
    /// One call for each is too many for a pattern such as `*`.
    const MOST_FORMS: usize = 20;
    let with_buttons = json!([[["model", "in", models], ["arch_db", "like", "object"]], ["model", "arch_db"]]);
    let mut views: Option<Vec<View>> =
        if_allowed(account.call("ir.ui.view", "search_read", with_buttons, json!({})).await)?;
    if views.is_none() {
        let form = if account.odoo.version().major >= 16 { "get_view" } else { "fields_view_get" };
        for model in models.iter().take(MOST_FORMS) {
            views.get_or_insert_default().extend(if_allowed(account.call(model, form, json!([]), json!({})).await)?);
        }
    }
    let methods = views.iter().flatten().flat_map(|View { model, arch }| {
        let buttons = arch.split('<').filter(|tag| tag.contains(r#"type="object""#));
        buttons.filter_map(move |tag| Some(format!("{model}.{}", tag.split_once(r#" name=""#)?.1.split_once('"')?.0)))
    });
    Ok(methods.collect())
}

/// `None` where Odoo lacks the source, or keeps it from the login.
fn if_allowed<T>(answer: Result<T, OdooError>) -> Result<Option<T>, OdooError> {
    match answer {
        Err(OdooError::Fault(fault)) if !fault.is_transient() => Ok(None),
        Err(OdooError::Foreign(status)) if status.is_client_error() || status.is_redirection() => Ok(None),
        other => other.map(Some),
    }
}
