//! A restored store does not know what was used, revoked or logged out after its copy was made. So whatever lets a
//! caller in stays off until an operator confirms it.

use chrono::{DateTime, Utc};

use crate::audit::chain::Tail;
use crate::pool::Connection;
use crate::sql::{self, cells};
use crate::{Error, Event, Kind, Result, Store, settings};

/// In a backup that has not been put to use: when it was made.
const BACKED_UP_AT: &str = "backed_up_at";
/// Sessions that began up to this time are off.
pub const SESSIONS_OFF_UNTIL: &str = "sessions_off_until";
const FORGET: &str = "DELETE FROM settings WHERE name = ? RETURNING value";

/// What a restore turned off, apart from sessions, which the store does not list.
#[derive(Debug, PartialEq, Eq)]
pub struct Suspended {
    pub approvals: u64,
    pub tokens: u64,
}

/// The audit of a backup stays as it was copied, so that it can be checked against the original's.
pub async fn mark_as_backup(copy: &mut Connection) -> Result<()> {
    suspend(copy).await?;
    sql::execute(copy, settings::SET, cells![BACKED_UP_AT, sql::now().to_string()]).await.map(drop)
}

async fn suspend(connection: &mut Connection) -> Result<Suspended> {
    let now = sql::now();
    let lapse = "UPDATE approvals SET state = 'lapsed' WHERE state IN ('waiting', 'approved') AND expires_at > ?";
    let approvals = sql::execute(connection, lapse, cells![now]).await?;
    // A used approval is given back if its write turns out not to have been sent.
    let expire = "UPDATE approvals SET expires_at = ? WHERE state = 'used' AND expires_at > ?";
    sql::execute(connection, expire, cells![now, now]).await?;
    let suspend = "UPDATE tokens SET suspended_at = ? WHERE revoked_at = 0 AND (expires_at = 0 OR expires_at > ?)";
    let tokens = sql::execute(connection, suspend, cells![now, now]).await?;
    Ok(Suspended { approvals, tokens })
}

async fn record_restore(tail: &mut Tail<'_>, by: &str, source: &str) -> Result<()> {
    sql::execute(tail.connection(), "DELETE FROM console_sessions", vec![]).await?;
    sql::execute(tail.connection(), settings::SET, cells![SESSIONS_OFF_UNTIL, sql::now().to_string()]).await?;
    let message = format!(
        "the store was restored from {source}: approvals have lapsed, and tokens and sessions are off until confirmed"
    );
    tail.record(Event { method: "restore".into(), ..Event::by_operator(Kind::Audit, by, message) }).map(drop)
}

/// Sessions that began after a backup was made may have ended too, so they are cut off when it is first used.
async fn adopt_backup(tail: &mut Tail<'_>, by: &str) -> Result<bool> {
    let Some((made,)): Option<(String,)> = sql::row(tail.connection(), FORGET, cells![BACKED_UP_AT]).await? else {
        return Ok(false);
    };
    let made = time_of(&made)?.format("%Y-%m-%d %H:%M:%S UTC");
    record_restore(tail, by, &format!("a backup of {made}")).await?;
    Ok(true)
}

pub fn time_of(setting: &str) -> Result<DateTime<Utc>> {
    setting.parse().map(sql::time).map_err(|_| Error::Damaged("the time of its restore is not a number".into()))
}

impl Store {
    /// For a store that was put back by other means than `back_up_into`, such as `pg_restore`.
    pub async fn mark_restored(&self, by: &str) -> Result<Suspended> {
        let mut tail = self.0.chain.lock().await?;
        let suspended = suspend(tail.connection()).await?;
        if !adopt_backup(&mut tail, by).await? {
            record_restore(&mut tail, by, "a copy").await?;
        }
        tail.commit().await?;
        Ok(suspended)
    }

    /// Turns suspended tokens on again: all of these, or none if one of them is not suspended.
    pub async fn confirm_tokens(&self, ids: &[String], by: &str) -> Result<()> {
        let mut tail = self.0.chain.lock().await?;
        adopt_backup(&mut tail, by).await?;
        let confirm = "UPDATE tokens SET suspended_at = 0 WHERE id = ? AND suspended_at <> 0 AND revoked_at = 0";
        for id in ids {
            if sql::execute(tail.connection(), confirm, cells![id.as_str()]).await? == 0 {
                // The id is not repeated, as someone may have given the token itself.
                let why =
                    "one of these ids is not a suspended token's, so none was confirmed; `store confirm` lists them";
                return Err(Error::Declined(why.into()));
            }
            tail.record(Event::by_operator(Kind::Token, by, format!("confirmed token {id} after a restore")))?;
        }
        tail.commit().await
    }

    /// Turns the web sessions from before a restore on again. False if they were not off.
    pub async fn confirm_sessions(&self, by: &str) -> Result<bool> {
        let mut tail = self.0.chain.lock().await?;
        adopt_backup(&mut tail, by).await?;
        if sql::raw_rows(tail.connection(), FORGET, cells![SESSIONS_OFF_UNTIL]).await?.is_empty() {
            return Ok(false);
        }
        tail.record(Event::by_operator(Kind::Token, by, "confirmed the sessions from before a restore".into()))?;
        tail.commit().await?;
        Ok(true)
    }

    pub(crate) async fn adopt_if_backup(&self) -> Result<()> {
        let mut tail = self.0.chain.lock().await?;
        let is_backup = adopt_backup(&mut tail, "").await?;
        tail.commit().await?;
        if is_backup {
            tracing::warn!(
                "this store is a restored backup, so its tokens and sessions are off; see `odoo-firewall store confirm`"
            );
        }
        Ok(())
    }
}
