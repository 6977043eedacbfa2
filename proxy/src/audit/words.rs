//! Events, put into words.

use std::fmt::Write;

use odoo_firewall_store::{Change, Entry, Event};
use serde_json::{Map, Value};

const IDS_NAMED: usize = 5;
/// Larger values are spelt out once for a change. For each of its records, the text would be their product.
const LARGEST_REPEATED: usize = 1000;
pub const AS_ABOVE: &str = "as above";
const BEFORE_UNKNOWN: &str = "$before_unknown";

/// One field of one record, before and as sent.
pub struct Difference<'a> {
    pub field: &'a str,
    pub before: Option<&'a Value>,
    pub sent: Option<&'a Value>,
}

pub fn is_too_large_to_repeat(change: &Change) -> bool {
    room_after_members(LARGEST_REPEATED, &change.values).is_none()
}

/// None as soon as the room is used up, so that a huge value costs no more than a small one.
fn room_after(room: usize, value: &Value) -> Option<usize> {
    let room = room.checked_sub(1)?;
    match value {
        Value::String(text) => room.checked_sub(text.len()),
        Value::Array(items) => items.iter().try_fold(room, room_after),
        Value::Object(members) => room_after_members(room, members),
        _ => Some(room),
    }
}

fn room_after_members(room: usize, members: &Map<String, Value>) -> Option<usize> {
    members.iter().try_fold(room, |room, (name, value)| room_after(room.checked_sub(name.len())?, value))
}

/// Each record as it was, or a single None when none was read.
pub fn records_before(change: &Change) -> impl Iterator<Item = Option<&Map<String, Value>>> {
    change.before.iter().map(Some).chain(change.before.is_empty().then_some(None))
}

/// The fields sent, and then the others that were read beforehand. With `as_above`, only those that were read.
pub fn differences<'a>(
    change: &'a Change,
    record: Option<&'a Map<String, Value>>,
    as_above: bool,
) -> Vec<Difference<'a>> {
    let sent = (!as_above).then_some(&change.values);
    let is_extra = |field: &&String| {
        !sent.is_some_and(|sent| sent.contains_key(*field)) && !["id", "display_name"].contains(&field.as_str())
    };
    let fields = sent.into_iter().flat_map(Map::keys).chain(record.into_iter().flat_map(Map::keys).filter(is_extra));
    let before = |field| record.and_then(|record| record.get(field));
    let fields = fields.filter(|field| *field != BEFORE_UNKNOWN);
    fields.map(|field| Difference { field, before: before(field), sent: change.values.get(field) }).collect()
}

/// Says so if the read before the write failed for some of the change's records.
pub fn unread_note(change: &Change) -> Option<String> {
    let ids: Vec<_> = change.values.get(BEFORE_UNKNOWN)?.as_array()?.iter().filter_map(Value::as_i64).collect();
    Some(format!("The old values of {} could not be read", records(&ids)))
}

/// Who called, how, and what decided. Only what the entry has.
pub fn facts(Entry { event, closed, .. }: &Entry) -> Vec<(&str, String)> {
    let named = [
        ("login", event.login.clone()),
        ("role", event.role.clone()),
        ("address", event.address.clone()),
        ("protocol", event.protocol.clone()),
        ("model", event.model.clone()),
        ("method", event.method.clone()),
        ("records", records(&event.ids)),
        ("refusal", event.code.clone()),
        ("deciding rule", event.rule.clone()),
        ("policy revision", event.policy_revision.clone()),
        ("request", event.request_id.clone()),
        ("idempotency key", event.idempotency_key.clone()),
        ("settled by", closed.as_ref().map(|closing| closing.settled_by.clone()).unwrap_or_default()),
    ];
    let details = event.details.iter().map(|(name, value)| (name.as_str(), shown(value)));
    named.into_iter().chain(details).filter(|(_, value)| !value.is_empty()).collect()
}

/// `#7, #8 and 3 more`.
pub fn records(ids: &[i64]) -> String {
    let named = ids.iter().take(IDS_NAMED).map(|id| format!("#{id}")).collect::<Vec<_>>().join(", ");
    match ids.len().saturating_sub(IDS_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Text without its quotes, and a relation by its name.
pub fn shown(value: &Value) -> String {
    match (value, value.as_array().map(Vec::as_slice)) {
        (Value::String(text), _) => text.clone(),
        (_, Some([Value::Number(id), Value::String(name)])) => format!("{name} (#{id})"),
        _ => value.to_string(),
    }
}

/// Spells out the characters with which a client's text could move the cursor or turn a line round.
pub fn printable(text: &str) -> String {
    spelt_out(text, |character| character.is_control() || turns_text(character))
}

/// For a page, where line breaks are harmless. What an approver reads must be in the order that Odoo gets it.
pub fn escape_bidi(text: &str) -> String {
    spelt_out(text, turns_text)
}

fn turns_text(character: char) -> bool {
    matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn spelt_out(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// An event's changes for a terminal: a line for each record, and one for each field.
pub fn describe(event: &Event) -> String {
    let mut lines = Vec::new();
    for change in &event.writes {
        let within = change.parent.as_ref().map(|(_, field)| format!(" (through {field})")).unwrap_or_default();
        for (position, record) in records_before(change).enumerate() {
            let as_above = position > 0 && is_too_large_to_repeat(change);
            let part = |name| record.and_then(|record| record.get(name));
            let which = part("id").map_or_else(|| records(&change.ids), |id| format!("#{id}"));
            let name = part("display_name").map(|name| format!(" {name}")).unwrap_or_default();
            let likewise = if as_above { format!(", with the values {AS_ABOVE}") } else { String::new() };
            lines.push(format!("{} {} {which}{name}{within}{likewise}", change.action, change.model));
            lines.extend(differences(change, record, as_above).iter().map(|Difference { field, before, sent }| {
                let sent = sent.map(|sent| if as_above { AS_ABOVE.to_owned() } else { sent.to_string() });
                let values: Vec<_> = [before.map(Value::to_string), sent].into_iter().flatten().collect();
                format!("  {field}: {}", values.join(" -> "))
            }));
        }
        lines.extend(unread_note(change).map(|note| format!("  {note}")));
    }
    lines.iter().fold(String::new(), |mut text, line| {
        let _ = writeln!(text, "{}", printable(line.trim_end()));
        text
    })
}
