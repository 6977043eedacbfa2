//! Cheap ways to tell whether the schema has changed.

use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::{Value, json};

use super::crawl::explain;
use super::rights::own_groups;
use crate::odoo::{Account, OdooError};

/// Raise it when the facts that are drawn from the same answers change, so that stored ones are read again.
const FACTS_FORMAT: u32 = 2;

/// One call, whose answer changes when a part of the schema does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Query {
    Version,
    Fields,
    Models,
    /// An upgrade can change what a computed field depends on without touching its row.
    Modules,
    /// What `fields_get` describes depends on the groups of whoever asks.
    Groups,
}

/// What each query gave.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Fingerprint([Value; Query::ALL.len()]);

impl Query {
    /// The version comes first, since it decides how the others ask.
    const ALL: [Self; 5] = [Self::Version, Self::Fields, Self::Models, Self::Modules, Self::Groups];

    /// The order in which an idle firewall asks, one at a time. Fields change most often.
    pub const ROTATION: [Self; 8] = [
        Self::Version,
        Self::Fields,
        Self::Modules,
        Self::Fields,
        Self::Groups,
        Self::Fields,
        Self::Models,
        Self::Fields,
    ];

    async fn ask(self, account: &Account) -> anyhow::Result<Value> {
        let answer = match self {
            Self::Version => return account.ask_version().await.map(|()| account.odoo.release().reply.clone()),
            Self::Fields => changes_in(account, "ir.model.fields").await,
            Self::Models => changes_in(account, "ir.model").await,
            Self::Modules => match changes_in(account, "ir.module.module").await {
                // Some versions show modules to administrators only.
                Err(OdooError::Fault(fault)) if fault.status == 403 => Ok(Value::Null),
                other => other,
            },
            Self::Groups => own_groups(account).await.map(Value::from),
        };
        answer.map_err(|error| explain(account, error))
    }
}

impl Fingerprint {
    pub async fn take(account: &Account) -> anyhow::Result<Self> {
        let mut taken = Self::default();
        for (answer, query) in taken.0.iter_mut().zip(Query::ALL) {
            *answer = query.ask(account).await?;
            account.odoo.require_known_version()?;
        }
        Ok(taken)
    }

    pub async fn still_holds(&self, query: Query, account: &Account) -> anyhow::Result<bool> {
        Ok(self.0.get(query as usize) == Some(&query.ask(account).await?))
    }

    pub fn digest(&self, account: &Account) -> String {
        digest_of(&(self.reader(account), &self.0))
    }

    /// All that can change the description of a model whose own rows have not changed.
    pub fn reader(&self, account: &Account) -> String {
        let [version, _, _, modules, groups] = &self.0;
        let (release, uid) = (env!("CARGO_PKG_VERSION"), account.credential().uid);
        digest_of(&(FACTS_FORMAT, release, account.odoo.database(), uid, version, modules, groups))
    }
}

pub(super) fn digest_of(value: &impl Serialize) -> String {
    hex::encode(digest(&SHA256, &serde_json::to_vec(value).unwrap_or_default()))
}

/// The count shows a deletion, and the highest id a row that Odoo inserted by SQL, with no date.
async fn changes_in(account: &Account, model: &str) -> Result<Value, OdooError> {
    let (method, args) = match account.odoo.version().major {
        19.. => ("formatted_read_group", json!([[], [], ["__count", "write_date:max", "id:max"]])),
        _ => ("read_group", json!([[], ["changed:max(write_date)", "added:max(id)"], []])),
    };
    account.call(model, method, args, json!({})).await
}
