//! An event in the words of someone who knows Odoo's screens, but not its API.

mod record;

use odoo_firewall_rules::Schema;
use odoo_firewall_store::{Event, Kind, Outcome};

pub use self::record::ChangeView;
use self::record::Record;
use super::words::{capitalised, sentence};
use crate::audit;

const FIELDS_IN_A_SUMMARY: usize = 4;

pub struct EventView {
    pub headline: String,
    /// One line, for a list.
    pub summary: String,
    /// With whom, and for how much.
    pub gist: Vec<(String, String)>,
    pub outcome: String,
    pub tone: &'static str,
    pub changes: Vec<ChangeView>,
    /// How many changes only the page at `link` shows.
    pub left_out: usize,
    pub link: String,
}

/// Which of an event's changes to spell out.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    First(usize),
    OfRecord(&'a str, i64),
    All,
}

impl EventView {
    pub fn of(event: &Event, schema: &Schema, detail: Detail, link: String) -> Self {
        let parents = event.writes.iter().filter_map(|change| change.parent.as_ref());
        let nestings = parents.map(|(position, field)| (*position, field.as_str())).collect();
        let records = Record::all(event, schema, &nestings);
        let chosen = records.iter().enumerate().filter(|(position, record)| match detail {
            Detail::First(most) => *position < most,
            Detail::OfRecord(model, id) => record.is(model, id),
            Detail::All => true,
        });
        let (is_brief, mut above) = (!matches!(detail, Detail::All), None);
        let changes: Vec<_> = chosen.map(|(_, record)| record.view(is_brief, above.replace(record))).collect();
        let outer: Vec<_> = records.iter().filter(|record| !record.is_nested()).collect();
        let (headline, gist) = match outer.as_slice() {
            [] => (headline_without_changes(event, schema), Vec::new()),
            [only] => (only.title(), only.gist()),
            [first, others @ ..] => (format!("{}, and {} more", first.title(), others.len()), Vec::new()),
        };
        let fields = changes.iter().flat_map(|change| &change.fields).take(FIELDS_IN_A_SUMMARY);
        let mut parts: Vec<_> = fields.map(|field| format!("{}: {}", field.label, field.sent.text)).collect();
        if parts.is_empty() {
            parts.extend(gist.iter().map(|(_, value)| value.clone()));
        }
        let summary = match event.kind {
            _ if event.message.is_empty() => parts.join(" · "),
            Kind::Write | Kind::Refusal => without_exception_name(&event.message).to_owned(),
            _ => capitalised(&event.message),
        };
        let (outcome, left_out) = (sentence(&event.outcome.to_string()), records.len() - changes.len());
        Self { headline, summary, gist, outcome, tone: tone(event.outcome), changes, left_out, link }
    }
}

fn without_exception_name(message: &str) -> &str {
    message.split_once(": ").filter(|(name, _)| name.starts_with("odoo.exceptions.")).map_or(message, |(_, rest)| rest)
}

fn headline_without_changes(event: &Event, schema: &Schema) -> String {
    let model = schema.model(&event.model).map_or(&event.model, |model| &model.label);
    let subject = format!("{model} {}", audit::records(&event.ids));
    let subject = subject.trim();
    match event.kind {
        Kind::Refusal if event.code.is_empty() => "Many refusals".to_owned(),
        Kind::Refusal if subject.is_empty() => sentence(&event.code),
        Kind::Refusal => format!("{}: {} on {subject}", sentence(&event.code), event.method),
        Kind::Read => format!("Read {subject}"),
        Kind::Approval => format!("Decision on {}", if subject.is_empty() { "a batch" } else { subject }),
        Kind::Policy => "Policy".to_owned(),
        Kind::Token => "Token".to_owned(),
        Kind::Audit => "Audit upkeep".to_owned(),
        Kind::Write | Kind::Outcome => format!("{} {subject}", record::verb(&event.method)),
    }
}

fn tone(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Committed => "good",
        Outcome::Failed | Outcome::Refused => "bad",
        Outcome::Unknown => "warn",
        Outcome::Held | Outcome::Pending => "info",
        Outcome::NotSent | Outcome::Replayed | Outcome::Done => "plain",
    }
}
