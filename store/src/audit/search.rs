//! A search as SQL. It walks indexes in order and stops when its page is full, whatever the size of the audit.

use chrono::{DateTime, Utc};

use crate::pool::Connection;
use crate::sql::{self, Cell, cells};
use crate::{Outcome, Result};

/// The condition of the partial indexes. SQLite uses one only for a query that repeats it.
const CONCLUDED: &str = "outcome <> '' AND outcome <> 'pending'";

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub since: Option<DateTime<Utc>>,
    /// Not included.
    pub until: Option<DateTime<Utc>>,
    pub login: Option<String>,
    /// Matches nested writes too.
    pub model: Option<String>,
    /// A record of `model`.
    pub record: Option<i64>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug)]
pub enum Page {
    /// Newest first, from the newest of all or from below an id.
    Before(Option<i64>),
    /// Oldest first, from above an id.
    After(i64),
}

pub struct Search {
    walks: Vec<Walk>,
    /// The least id, and one past the greatest.
    span: [i64; 2],
    pub order: &'static str,
}

/// One stretch of one index.
struct Walk {
    table: Table,
    /// The index's first column, and its value.
    lead: Option<(&'static str, Cell)>,
    conditions: Vec<(&'static str, Vec<Cell>)>,
}

#[derive(Clone, Copy)]
enum Table {
    Audit,
    Mentions,
}

impl Search {
    pub async fn new(connection: &mut Connection, filter: &Filter, page: Page) -> Result<Self> {
        let (mut first, mut end, order) = match page {
            Page::Before(id) => (0, id.unwrap_or(i64::MAX), "DESC"),
            Page::After(id) => (id.saturating_add(1), i64::MAX, "ASC"),
        };
        if let Some(since) = filter.since {
            first = first.max(first_link_from(connection, since).await?);
        }
        if let Some(until) = filter.until {
            end = end.min(first_link_from(connection, until).await?);
        }
        Ok(Self { walks: walks(filter), span: [first, end], order })
    }

    /// A query for the ids of the first entries that match.
    pub fn ids(&self, limit: usize) -> (String, Vec<Cell>) {
        let (order, limit) = (self.order, limit.min(i32::MAX as usize));
        let mut values = Vec::new();
        let select = |Walk { table, lead, conditions }: &Walk| {
            let (table, id) = match table {
                Table::Audit => ("audit", "seq"),
                Table::Mentions => ("mentions", "entry"),
            };
            let (mut clauses, mut key) = (format!("{id} >= ? AND {id} < ?"), id.to_owned());
            let mut sorting = format!("{id} {order}");
            values.extend(self.span.map(Cell::from));
            // PostgreSQL takes conditions to be independent, and so would gladly filter the whole table in the order
            // of ids. Given a list in place of one value, it must sort by this column, as only the right index does.
            if let Some((column, value)) = lead {
                clauses = format!("{clauses} AND {column} IN (?, ?)");
                (key, sorting) = (format!("{column}, {id}"), format!("{column} {order}, {sorting}"));
                values.extend([value.clone(), value.clone()]);
            }
            for (condition, cells) in conditions {
                clauses = format!("{clauses} AND {condition}");
                values.extend_from_slice(cells);
            }
            let walk = format!("SELECT DISTINCT {key} FROM {table} WHERE {clauses} ORDER BY {sorting} LIMIT {limit}");
            format!("SELECT {id} AS id FROM ({walk}) AS walk")
        };
        let walks: Vec<_> = self.walks.iter().map(select).collect();
        (format!("{} ORDER BY id {order} LIMIT {limit}", walks.join(" UNION ALL ")), values)
    }
}

fn walks(filter: &Filter) -> Vec<Walk> {
    let (login, model) = (filter.login.as_deref().map(sql::indexed), filter.model.as_deref().map(sql::indexed));
    let by_login = || login.iter().map(|login| ("login = ?", vec![login.clone()]));

    if let Some((model, record)) = model.clone().zip(filter.record.filter(|record| *record != 0)) {
        // A record that a write created is still mentioned when only the intent was pruned.
        let of_entry = match filter.outcome {
            Some(outcome) => ("(SELECT outcome FROM audit WHERE seq = entry) = ?", cells![outcome.to_string()]),
            None => ("entry > (SELECT pruned_seq FROM head)", vec![]),
        };
        let conditions = [("record = ? AND record <> 0", cells![record]), of_entry].into_iter().chain(by_login());
        return vec![Walk { table: Table::Mentions, lead: Some(("model", model)), conditions: conditions.collect() }];
    }
    if login.is_none() && model.is_none() && filter.outcome.is_none() {
        return vec![Walk { table: Table::Audit, lead: None, conditions: vec![("outcome <> ''", vec![])] }];
    }

    let with_outcome = |outcome: Outcome| {
        let name = Cell::from(outcome.to_string());
        let mut conditions = vec![("outcome = ?", vec![name.clone()]), (CONCLUDED, vec![])];
        let (table, lead) = match (login.clone(), model.clone(), outcome == Outcome::Pending) {
            (None, None, _) | (_, _, true) => {
                let mentioned = "(SELECT link FROM mentions WHERE link = seq AND model = ? AND record = 0) > 0";
                conditions = model.iter().map(|model| (mentioned, vec![model.clone()])).chain(by_login()).collect();
                (Table::Audit, ("outcome", name))
            }
            (Some(login), None, _) => (Table::Audit, ("login", login)),
            (None, Some(model), _) => (Table::Mentions, ("model", model)),
            (Some(login), Some(model), _) => {
                conditions.push(("model = ?", vec![model]));
                (Table::Mentions, ("login", login))
            }
        };
        Walk { table, lead: Some(lead), conditions }
    };
    let is_wanted = |outcome: &Outcome| filter.outcome.is_none_or(|wanted| wanted == *outcome);
    Outcome::ALL.into_iter().filter(is_wanted).map(with_outcome).collect()
}

pub async fn first_link_from(connection: &mut Connection, time: DateTime<Utc>) -> Result<i64> {
    let query = "SELECT seq FROM audit WHERE at >= ? ORDER BY at, seq LIMIT 1";
    Ok(sql::row(connection, query, cells![time.timestamp_millis()]).await?.map_or(i64::MAX, |(seq,)| seq))
}
