//! Statements that run on both engines. They are written with `?` for each value, and every column is a
//! non-null integer or text.

use chrono::{DateTime, Utc};
use sqlx::FromRow;
use sqlx::any::AnyRow;

use crate::Result;
use crate::pool::Connection;

const ROWS_PER_STATEMENT: usize = 64;
/// PostgreSQL refuses to index much longer texts.
const LONGEST_INDEXED_TEXT: usize = 256;
pub const HOUR: i64 = 3_600_000;
pub const DAY: i64 = 24 * HOUR;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Integer(i64),
    Text(String),
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<String> for Cell {
    /// PostgreSQL refuses NUL, and one client's text must not fail a commit that others share.
    fn from(text: String) -> Self {
        Self::Text(if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text })
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A name from outside, as an indexed column holds it.
pub fn indexed(name: &str) -> Cell {
    name.split_at(name.floor_char_boundary(LONGEST_INDEXED_TEXT)).0.into()
}

macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Cell::from($value)),*] };
}
pub(crate) use cells;

pub fn now() -> i64 {
    Utc::now().timestamp_millis()
}

pub fn this_hour() -> i64 {
    now() / HOUR * HOUR
}

pub fn time(milliseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

pub fn after(duration: std::time::Duration) -> i64 {
    now().saturating_add(i64::try_from(duration.as_millis()).unwrap_or(i64::MAX))
}

/// Gives the number of rows changed.
pub async fn execute(connection: &mut Connection, sql: &str, cells: Vec<Cell>) -> Result<u64> {
    connection.execute(sql.to_owned(), cells).await
}

pub async fn raw_rows(connection: &mut Connection, sql: &str, cells: Vec<Cell>) -> Result<Vec<AnyRow>> {
    connection.rows(sql.to_owned(), cells).await
}

pub async fn rows<T>(connection: &mut Connection, sql: &str, cells: Vec<Cell>) -> Result<Vec<T>>
where
    T: for<'r> FromRow<'r, AnyRow>,
{
    raw_rows(connection, sql, cells).await?.iter().map(|row| Ok(T::from_row(row)?)).collect()
}

pub async fn row<T>(connection: &mut Connection, sql: &str, cells: Vec<Cell>) -> Result<Option<T>>
where
    T: for<'r> FromRow<'r, AnyRow>,
{
    Ok(rows(connection, sql, cells).await?.pop())
}

/// Runs a statement over many rows in few round trips. `{rows}` in it stands for `(?, ?), (?, ?), …`.
pub async fn for_rows<T>(connection: &mut Connection, sql: &str, rows: Vec<Vec<Cell>>) -> Result<Vec<T>>
where
    T: for<'r> FromRow<'r, AnyRow>,
{
    let width = rows.first().map_or(0, Vec::len);
    let tuple = format!("({})", vec!["?"; width].join(","));
    let mut results = Vec::new();
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        let count = rows.len().min(ROWS_PER_STATEMENT);
        let statement = sql.replace("{rows}", &vec![tuple.as_str(); count].join(","));
        let cells = rows.by_ref().take(count).flatten().collect();
        results.extend(self::rows(connection, &statement, cells).await?);
    }
    Ok(results)
}

pub async fn execute_for_rows(connection: &mut Connection, sql: &str, rows: Vec<Vec<Cell>>) -> Result<()> {
    for_rows::<()>(connection, sql, rows).await.map(drop)
}
