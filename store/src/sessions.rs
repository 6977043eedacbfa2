//! Who is signed in to the console, and which web sessions are over, on any replica.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::sql::{self, cells};
use crate::{Result, Store, digest, restore};

/// What the store knows of a web session. The cookie itself holds the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionState {
    Open,
    LoggedOut,
    /// It began before the store was restored, and no operator has confirmed such sessions.
    Suspended,
}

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
        let found = sql::row(&mut self.database().report().await?, query, cells![id(cookie), sql::now()]).await?;
        Ok(found.map(|(login,)| login))
    }

    pub async fn close_session(&self, cookie: &str) -> Result<()> {
        self.database().execute("DELETE FROM console_sessions WHERE id = ?", cells![id(cookie)]).await.map(drop)
    }

    pub async fn web_session_state(&self, cookie: &str, began: DateTime<Utc>) -> Result<SessionState> {
        let query = "SELECT (SELECT COUNT(*) FROM ended_sessions WHERE id = ?), \
            COALESCE((SELECT value FROM settings WHERE name = ?), '0')";
        let cells = cells![self.web_session_id(cookie), restore::SESSIONS_OFF_UNTIL];
        let found: Option<(i64, String)> = sql::row(&mut self.database().lookup().await?, query, cells).await?;
        Ok(match found {
            Some((0, off_until)) if began > restore::time_of(&off_until)? => SessionState::Open,
            Some((0, _)) => SessionState::Suspended,
            _ => SessionState::LoggedOut,
        })
    }

    /// It is remembered until the cookie expires.
    pub async fn end_web_session(&self, cookie: &str, expires_at: DateTime<Utc>) -> Result<()> {
        let insert = "INSERT INTO ended_sessions VALUES (?, ?) ON CONFLICT DO NOTHING";
        let cells = cells![self.web_session_id(cookie), expires_at.timestamp_millis()];
        self.database().execute(insert, cells).await.map(drop)
    }

    fn web_session_id(&self, cookie: &str) -> String {
        self.keyed_hash("session", cookie.as_bytes())
    }
}
