//! Firewall tokens. The store sees only a token's hash, and the Odoo key sealed.

use chrono::{DateTime, Utc};

use crate::sql::{self, Cell, cells};
use crate::{Event, Kind, Result, Store};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Token {
    pub id: String,
    pub hash: String,
    pub sealed_key: String,
    pub login: String,
    pub role: String,
    pub label: String,
    pub uid: i64,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
    /// Set from a restore until an operator confirms the token.
    pub suspended_at: Option<DateTime<Utc>>,
}

type Row = (String, String, String, String, String, String, i64, i64, i64, i64, i64);

impl From<Row> for Token {
    fn from((id, hash, sealed_key, login, role, label, uid, created, expires, revoked, suspended): Row) -> Self {
        let optional = |at| (at != 0).then(|| sql::time(at));
        let (created_at, expires_at, revoked_at) = (sql::time(created), optional(expires), optional(revoked));
        let suspended_at = optional(suspended);
        Self { id, hash, sealed_key, login, role, label, uid, created_at, expires_at, revoked_at, suspended_at }
    }
}

impl Store {
    pub async fn add_token(&self, token: &Token, by: &str) -> Result<()> {
        let Token { id, hash, sealed_key, login, role, label, uid, .. } = token.clone();
        let message = format!("created token {id} for {login}");
        let event = Event { role: role.clone(), ..Event::by_operator(Kind::Token, by, message) };
        let mut row = cells![id, hash, sealed_key, login, role, label, uid];
        let times = [Some(token.created_at), token.expires_at, token.revoked_at, token.suspended_at];
        row.extend(times.map(|time| Cell::from(time.map_or(0, |time| time.timestamp_millis()))));

        let mut tail = self.0.chain.lock().await?;
        sql::execute_for_rows(tail.connection(), "INSERT INTO tokens VALUES {rows}", vec![row]).await?;
        tail.record(event)?;
        tail.commit().await
    }

    /// Expired and revoked tokens are found too.
    pub async fn token_by_hash(&self, hash: &str) -> Result<Option<Token>> {
        Ok(self.find_tokens("WHERE hash = ?", cells![hash]).await?.pop())
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.find_tokens("ORDER BY created_at, id", vec![]).await
    }

    /// Those that are revoked or suspended.
    pub async fn stopped_tokens(&self) -> Result<Vec<Token>> {
        self.find_tokens("WHERE revoked_at <> 0 OR suspended_at <> 0 ORDER BY created_at, id", vec![]).await
    }

    /// False when there is no such token, or it was revoked before.
    pub async fn revoke_token(&self, id: &str, by: &str) -> Result<bool> {
        let mut tail = self.0.chain.lock().await?;
        let revoke = "UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at = 0";
        if sql::execute(tail.connection(), revoke, cells![sql::now(), id]).await? == 0 {
            return Ok(false);
        }
        tail.record(Event::by_operator(Kind::Token, by, format!("revoked token {id}")))?;
        tail.commit().await?;
        Ok(true)
    }

    async fn find_tokens(&self, clause: &str, cells: Vec<Cell>) -> Result<Vec<Token>> {
        let query = format!("SELECT * FROM tokens {clause}");
        let rows: Vec<Row> = sql::rows(&mut self.database().lookup().await?, &query, cells).await?;
        Ok(rows.into_iter().map(Token::from).collect())
    }
}
