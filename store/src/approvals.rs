//! Calls that are held for a person. An approval belongs to one login and one call, and works once.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::audit::clip;
use crate::pool::Connection;
use crate::sql::{self, Cell, cells};
use crate::{Error, Event, Kind, Outcome, Result, Store, digest};

const MOST_WAITING: i64 = 1000;
/// For one login's unused approvals. A held call costs its sender nothing, so this keeps it from filling the disk.
const MOST_BYTES_HELD: i64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Waiting,
    Approved,
    Rejected,
    Used,
    /// The values that were shown have changed since, or the store was restored.
    Lapsed,
    Expired,
}

impl std::fmt::Display for ApprovalState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    Reject,
}

#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    pub id: String,
    pub state: ApprovalState,
    /// Who asks, and for which change.
    #[serde(flatten)]
    pub event: Event,
    pub requested_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    pub decided_by: String,
    pub reason: String,
    /// This very call to `hold` made it.
    #[serde(skip)]
    pub is_new: bool,
}

impl Store {
    /// Gives the caller's live approval for this call, or else makes a waiting one. `digest` covers the values shown.
    pub async fn hold(&self, mut event: Event, fingerprint: &str, digest: &str, ttl: Duration) -> Result<Approval> {
        let login = sql::indexed(&event.login);
        let mut tail = self.0.chain.lock().await?;
        let connection = tail.connection();
        let lapse = "UPDATE approvals SET state = 'lapsed' \
            WHERE login = ? AND fingerprint = ? AND digest <> ? AND state IN ('waiting', 'approved') AND expires_at > ?";
        sql::execute(connection, lapse, cells![login.clone(), fingerprint, digest, sql::now()]).await?;
        let live = "WHERE login = ? AND fingerprint = ? AND digest = ? AND expires_at > ? \
            AND state IN ('waiting', 'approved', 'rejected')";
        let found = find(connection, live, cells![login.clone(), fingerprint, digest, sql::now()]).await?.pop();
        if let Some(approval) = found {
            tail.commit().await?;
            return Ok(approval);
        }
        let count = "SELECT COUNT(*) FROM approvals WHERE state = 'waiting' AND expires_at > ? AND login = ?";
        if sql::row(connection, count, cells![sql::now(), login.clone()]).await? >= Some((MOST_WAITING,)) {
            return Err(Error::TooManyApprovals);
        }

        let (id, now, expiry) = (digest::random::<6>()?, sql::now(), sql::after(ttl));
        (event.kind, event.outcome, event.approval) = (Kind::Approval, Outcome::Held, id.clone());
        clip::values(&mut event);
        let shown = serde_json::to_string(&event)?;
        let size = "SELECT CAST(COALESCE(SUM(OCTET_LENGTH(event)), 0) AS BIGINT) FROM approvals \
            WHERE login = ? AND state <> 'used' AND expires_at > ?";
        let held = sql::row(connection, size, cells![login.clone(), now]).await?.map_or(0, |(bytes,): (i64,)| bytes);
        if held + shown.len() as i64 > MOST_BYTES_HELD {
            return Err(Error::TooManyApprovals);
        }
        let row = cells![id.as_str(), login, fingerprint, digest, "waiting", shown, now, expiry, "", ""];
        sql::execute_for_rows(connection, "INSERT INTO approvals VALUES {rows}", vec![row]).await?;
        tail.record(event.clone())?;
        tail.commit().await?;
        Ok(Approval {
            id,
            state: ApprovalState::Waiting,
            event,
            requested_at: sql::time(now),
            expires_at: sql::time(expiry),
            decided_by: String::new(),
            reason: String::new(),
            is_new: true,
        })
    }

    /// Newest first.
    pub async fn approvals(&self, waiting_only: bool, limit: usize) -> Result<Vec<Approval>> {
        let (clause, cells) = newest(waiting_only, limit);
        find(&mut self.database().report().await?, &clause, cells).await
    }

    /// The same, for a reader who cannot afford to hold them all at once.
    pub async fn approval_ids(&self, waiting_only: bool, limit: usize) -> Result<Vec<String>> {
        let (clause, cells) = newest(waiting_only, limit);
        let query = format!("SELECT id FROM approvals {clause}");
        let rows = sql::rows(&mut self.database().report().await?, &query, cells).await?;
        Ok(rows.into_iter().map(|(id,)| id).collect())
    }

    pub async fn count_waiting_approvals(&self) -> Result<i64> {
        let query = "SELECT COUNT(*) FROM approvals WHERE state = 'waiting' AND expires_at > ?";
        let count = sql::row(&mut self.database().report().await?, query, cells![sql::now()]).await?;
        Ok(count.map_or(0, |(count,)| count))
    }

    pub async fn approval(&self, id: &str) -> Result<Option<Approval>> {
        Ok(find(&mut self.database().lookup().await?, "WHERE id = ?", cells![id]).await?.pop())
    }

    pub async fn decide_approval(&self, id: &str, verdict: Verdict, by: &str, reason: &str) -> Result<Approval> {
        let mut tail = self.0.chain.lock().await?;
        let found = find(tail.connection(), "WHERE id = ?", cells![id]).await?.pop();
        let approval = found.ok_or_else(|| Error::Declined(format!("there is no approval {id:?}")))?;
        let state = match (approval.state, verdict) {
            (ApprovalState::Waiting, Verdict::Approve) => ApprovalState::Approved,
            (ApprovalState::Waiting | ApprovalState::Approved, Verdict::Reject) => ApprovalState::Rejected,
            (state, _) => return Err(Error::Declined(format!("approval {id} is no longer waiting: it is {state}"))),
        };
        if verdict == Verdict::Approve && approval.event.login.to_lowercase() == by.trim().to_lowercase() {
            return Err(Error::Declined(format!(
                "{by} made this call, and nobody approves their own; ask someone else"
            )));
        }
        let decide = "UPDATE approvals SET state = ?, decided_by = ?, reason = ? WHERE id = ?";
        sql::execute(tail.connection(), decide, cells![state.to_string(), by, reason, id]).await?;
        let Event { login, model, method, ids, .. } = approval.event.clone();
        let because = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        let decision = Event::by_operator(Kind::Approval, by, format!("{state} the call of {login}{because}"));
        tail.record(Event { model, method, ids, approval: id.to_owned(), ..decision })?;
        tail.commit().await?;
        Ok(Approval { state, decided_by: by.to_owned(), reason: reason.to_owned(), ..approval })
    }
}

/// False when the approval is used, expired, withdrawn or another login's.
pub async fn use_up(connection: &mut Connection, id: &str, login: Cell) -> Result<bool> {
    let update =
        "UPDATE approvals SET state = 'used' WHERE id = ? AND login = ? AND state = 'approved' AND expires_at > ?";
    Ok(sql::execute(connection, update, cells![id, login, sql::now()]).await? == 1)
}

pub async fn give_back(connection: &mut Connection, id: &str) -> Result<()> {
    let update = "UPDATE approvals SET state = 'approved' WHERE id = ? AND state = 'used'";
    sql::execute(connection, update, cells![id]).await.map(drop)
}

fn newest(waiting_only: bool, limit: usize) -> (String, Vec<Cell>) {
    let (condition, cells) =
        if waiting_only { ("WHERE state = 'waiting' AND expires_at > ?", cells![sql::now()]) } else { ("", vec![]) };
    (format!("{condition} ORDER BY requested_at DESC LIMIT {}", limit.min(i32::MAX as usize)), cells)
}

async fn find(connection: &mut Connection, clause: &str, cells: Vec<Cell>) -> Result<Vec<Approval>> {
    let query =
        format!("SELECT id, state, event, requested_at, expires_at, decided_by, reason FROM approvals {clause}");
    let rows: Vec<(String, String, String, i64, i64, String, String)> = sql::rows(connection, &query, cells).await?;
    let approvals = rows.into_iter().map(|(id, state, event, requested, expires, decided_by, reason)| {
        let state = match serde_json::from_value(state.into())? {
            ApprovalState::Waiting | ApprovalState::Approved if expires <= sql::now() => ApprovalState::Expired,
            state => state,
        };
        let (requested_at, expires_at, event) =
            (sql::time(requested), sql::time(expires), serde_json::from_str(&event)?);
        Ok(Approval { id, state, event, requested_at, expires_at, decided_by, reason, is_new: false })
    });
    approvals.collect()
}
