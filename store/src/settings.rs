//! Single named values, and the copy of Odoo's schema that a restart begins with.

use chrono::{DateTime, Utc};

use crate::database::Database;
use crate::sql::{self, cells};
use crate::{Result, Store};

pub const SECRET: &str = "secret";
pub const SET: &str = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
const SCHEMA: &str = "schema";

pub struct StoredSchema {
    pub fingerprint: String,
    pub json: String,
    pub saved_at: DateTime<Utc>,
}

pub async fn get(database: &Database, name: &str) -> Result<Option<String>> {
    let query = "SELECT value FROM settings WHERE name = ?";
    Ok(sql::row(&mut database.lookup().await?, query, cells![name]).await?.map(|(value,)| value))
}

impl Store {
    pub async fn setting(&self, name: &str) -> Result<Option<String>> {
        get(self.database(), name).await
    }

    /// Names are fixed, since nothing ever removes a setting.
    pub async fn set_setting(&self, name: &'static str, value: &str) -> Result<()> {
        self.database().execute(SET, cells![name, value]).await.map(drop)
    }

    pub async fn save_schema(&self, fingerprint: &str, json: &str) -> Result<()> {
        let heading = serde_json::to_string(&(fingerprint, Utc::now()))?;
        self.set_setting(SCHEMA, &format!("{heading}\n{json}")).await
    }

    pub async fn schema(&self) -> Result<Option<StoredSchema>> {
        let stored = self.setting(SCHEMA).await?;
        let Some((heading, json)) = stored.as_deref().and_then(|text| text.split_once('\n')) else { return Ok(None) };
        let (fingerprint, saved_at) = serde_json::from_str(heading)?;
        Ok(Some(StoredSchema { fingerprint, json: json.to_owned(), saved_at }))
    }
}
