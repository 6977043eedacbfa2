//! One connection to either engine. Nothing here has a time limit, so only the [pool](crate::pool) uses it.

use std::fmt::Write;

use sqlx::any::AnyRow;
use sqlx::database::HasStatementCache;
use sqlx::postgres::PgConnectOptions;
use sqlx::query::Query;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Encode, Executor, PgConnection, Row, SqliteConnection, Type};

use crate::sql::Cell;

/// sqlx names these two settings when it connects. A pooler has its own connections, and does not pass them on so.
const DESCRIBE_SERVER: &str = "SELECT COUNT(*) < 2, current_setting('transaction_read_only') = 'on' \
    FROM pg_settings WHERE name IN ('DateStyle', 'TimeZone') AND source = 'client'";

#[derive(Clone)]
pub enum Address {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

enum Engine {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

pub struct Driver {
    engine: Engine,
    /// Behind a pooler such as PgBouncer, each transaction may reach another session. No setting or prepared statement
    /// may then outlive its transaction.
    pub is_behind_pooler: bool,
    pub is_read_only: bool,
}

impl Driver {
    pub async fn connect(address: &Address) -> sqlx::Result<Self> {
        let (engine, is_behind_pooler, is_read_only) = match address {
            Address::Sqlite(options) => (Engine::Sqlite(options.connect().await?), false, false),
            Address::Postgres(options) => {
                let mut connection = options.connect().await?;
                let server = connection.fetch_one(DESCRIBE_SERVER).await?;
                (Engine::Postgres(connection), server.try_get(0)?, server.try_get(1)?)
            }
        };
        Ok(Self { engine, is_behind_pooler, is_read_only })
    }

    /// Runs any number of statements that take no values.
    pub async fn script(&mut self, script: String) -> sqlx::Result<()> {
        match &mut self.engine {
            Engine::Postgres(connection) => connection.execute(AssertSqlSafe(script)).await.map(drop),
            Engine::Sqlite(connection) => connection.execute(AssertSqlSafe(script)).await.map(drop),
        }
    }

    pub async fn execute(&mut self, sql: String, cells: Vec<Cell>) -> sqlx::Result<u64> {
        let is_cached = !self.is_behind_pooler;
        Ok(match &mut self.engine {
            Engine::Postgres(connection) => {
                connection.execute(bound(numbered(&sql), cells, is_cached)).await?.rows_affected()
            }
            Engine::Sqlite(connection) => connection.execute(bound(sql, cells, is_cached)).await?.rows_affected(),
        })
    }

    pub async fn rows(&mut self, sql: String, cells: Vec<Cell>) -> sqlx::Result<Vec<AnyRow>> {
        let is_cached = !self.is_behind_pooler;
        match &mut self.engine {
            Engine::Postgres(connection) => {
                let rows = connection.fetch_all(bound(numbered(&sql), cells, is_cached)).await?;
                rows.into_iter().map(|row| AnyRow::try_from(&row)).collect()
            }
            Engine::Sqlite(connection) => {
                let rows = connection.fetch_all(bound(sql, cells, is_cached)).await?;
                rows.into_iter().map(|row| AnyRow::try_from(&row)).collect()
            }
        }
    }

    pub async fn roll_back(&mut self) -> sqlx::Result<()> {
        match self.script("ROLLBACK".into()).await {
            // SQLite rolls back by itself after some errors, such as a full disk.
            Err(sqlx::Error::Database(error)) if error.message().contains("no transaction is active") => Ok(()),
            other => other,
        }
    }

    pub async fn ping(&mut self) -> sqlx::Result<()> {
        match &mut self.engine {
            Engine::Postgres(connection) => connection.ping().await,
            Engine::Sqlite(_) => Ok(()),
        }
    }

    pub async fn close(self) -> sqlx::Result<()> {
        match self.engine {
            // A server that has gone needs no goodbye.
            Engine::Postgres(connection) => connection.close().await.or(Ok(())),
            Engine::Sqlite(connection) => connection.close().await,
        }
    }
}

/// PostgreSQL writes `$1`, `$2` and so on for `?`.
fn numbered(sql: &str) -> String {
    let mut text = String::with_capacity(sql.len() * 2);
    for (position, piece) in sql.split('?').enumerate() {
        if position > 0 {
            let _ = write!(text, "${position}");
        }
        text.push_str(piece);
    }
    text
}

fn bound<D>(sql: String, cells: Vec<Cell>, is_cached: bool) -> Query<'static, D, D::Arguments>
where
    D: sqlx::Database + HasStatementCache,
    i64: Encode<'static, D> + Type<D>,
    String: Encode<'static, D> + Type<D>,
{
    cells.into_iter().fold(sqlx::query(AssertSqlSafe(sql)).persistent(is_cached), |query, cell| match cell {
        Cell::Integer(number) => query.bind(number),
        Cell::Text(text) => query.bind(text),
    })
}
