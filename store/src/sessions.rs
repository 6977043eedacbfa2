//! Who is signed in to the console, on any replica.

use std::time::Duration;

use crate::sql::{self, cells};
use crate::{Result, Store, digest};

fn id(cookie: &str) -> String {
    digest::hash(None, &[cookie.as_bytes()])
}

impl Store {
    /// Gives the value of the session's cookie.
    pub async fn open_session(&self, login: &str, ttl: Duration) -> Result<String> {
        let cookie = digest::random::<32>()?;
        let insert = "INSERT INTO console_sessions VALUES (?, ?, ?)";
        self.database().execute(insert, cells![id(&cookie), login, sql::after(ttl)]).await?;
        Ok(cookie)
    }

    pub async fn session_login(&self, cookie: &str) -> Result<Option<String>> {
        let query = "SELECT login FROM console_sessions WHERE id = ? AND expires_at > ?";
        let found = sql::row(&mut *self.database().report().await?, query, cells![id(cookie), sql::now()]).await?;
        Ok(found.map(|(login,)| login))
    }

    pub async fn close_session(&self, cookie: &str) -> Result<()> {
        self.database().execute("DELETE FROM console_sessions WHERE id = ?", cells![id(cookie)]).await.map(drop)
    }
}
