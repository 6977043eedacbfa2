//! The audit as a file, a page of entries at a time.

use odoo_firewall_store::{Entry, Filter, Found, Page, Store};
use serde_json::Value;

const ENTRIES_PER_PAGE: usize = 500;
const COLUMNS: [&str; 20] = [
    "id",
    "time",
    "kind",
    "outcome",
    "login",
    "role",
    "model",
    "method",
    "ids",
    "writes",
    "code",
    "message",
    "rule",
    "policy_revision",
    "request_id",
    "address",
    "protocol",
    "idempotency_key",
    "approval",
    "details",
];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// JSON Lines
    #[value(alias = "json")]
    Jsonl,
    /// Safe to open in a spreadsheet
    Csv,
}

pub struct Export {
    store: Store,
    filter: Filter,
    format: Format,
    /// None once the last page was given.
    after: Option<i64>,
}

impl Export {
    pub fn new(store: Store, filter: Filter, format: Format) -> Self {
        Self { store, filter, format, after: Some(0) }
    }

    /// The next piece of the file, oldest entries first. `prepare` may mask an entry.
    pub async fn next(&mut self, prepare: impl FnMut(&mut Entry)) -> anyhow::Result<Option<Vec<u8>>> {
        let Some(after) = self.after else { return Ok(None) };
        let Found { mut entries, more_beyond } =
            self.store.page(&self.filter, Page::After(after), ENTRIES_PER_PAGE).await?;
        self.after = more_beyond;
        entries.iter_mut().for_each(prepare);
        let mut bytes = Vec::new();
        match self.format {
            Format::Jsonl => {
                for entry in &entries {
                    serde_json::to_writer(&mut bytes, entry)?;
                    bytes.push(b'\n');
                }
            }
            Format::Csv => write_csv(&mut bytes, &entries, after == 0)?,
        }
        Ok(Some(bytes))
    }
}

fn write_csv(bytes: &mut Vec<u8>, entries: &[Entry], with_heading: bool) -> anyhow::Result<()> {
    let mut writer = csv::Writer::from_writer(bytes);
    if with_heading {
        writer.write_record(COLUMNS)?;
    }
    for entry in entries {
        let entry = serde_json::to_value(entry)?;
        writer.write_record(COLUMNS.map(|column| match entry.get(column) {
            None => String::new(),
            Some(Value::String(text)) => without_formulas(text),
            Some(other) => without_formulas(&other.to_string()),
        }))?;
    }
    Ok(writer.flush()?)
}

/// Puts an apostrophe before what a spreadsheet would run. Some locales start a new cell at `;` or a tab.
fn without_formulas(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut may_start_cell = true;
    for character in text.chars() {
        if may_start_cell && "=+-@＝＋－＠".contains(character) {
            safe.push('\'');
        }
        let is_padding = character.is_whitespace() || character.is_control() || character == '"';
        may_start_cell = ";\t\r\n".contains(character) || (may_start_cell && is_padding);
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::without_formulas;

    #[test]
    fn no_cell_starts_like_a_formula() {
        for (text, expected) in [
            ("=1+1", "'=1+1"),
            ("  @SUM(A1)", "  '@SUM(A1)"),
            ("\t-2", "\t'-2"),
            ("a;\"+b", "a;\"'+b"),
            ("ann@example.com, 2027-01-31", "ann@example.com, 2027-01-31"),
        ] {
            assert_eq!(without_formulas(text), expected);
        }
    }
}
