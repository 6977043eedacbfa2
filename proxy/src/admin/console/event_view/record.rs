//! What one change does to one record, with Odoo's labels.

use std::collections::HashSet;

use odoo_firewall_rules::{Field, Kind, Schema};
use odoo_firewall_store::{Change, Event};
use serde_json::{Map, Value};

use crate::admin::console::words::{amount, sentence};
use crate::audit::{self, AS_ABOVE, Difference};
use crate::write::MASKED;

/// Odoo calls all of these a journal entry. For each `move_type`: what people call it, and its partner.
const DOCUMENTS: [(&str, &str, &str); 6] = [
    ("in_invoice", "Vendor Bill", "Vendor"),
    ("in_refund", "Vendor Credit Note", "Vendor"),
    ("in_receipt", "Purchase Receipt", "Vendor"),
    ("out_invoice", "Customer Invoice", "Customer"),
    ("out_refund", "Customer Credit Note", "Customer"),
    ("out_receipt", "Sales Receipt", "Customer"),
];
const AMOUNTS: [&str; 2] = ["amount_total", "amount"];
const VERBS: [(&str, &str); 3] = [("write", "Change"), ("unlink", "Delete"), ("message_post", "Post a message on")];
const LONGEST_NAME: usize = 80;
const LONGEST_BRIEF_VALUE: usize = 300;

pub struct ChangeView {
    pub title: String,
    /// The record alone, for when the headline has said the rest.
    pub subject: String,
    pub model: String,
    pub id: Option<i64>,
    pub note: String,
    pub has_before: bool,
    pub fields: Vec<FieldView>,
    /// What else the record held.
    pub facts: Vec<(String, String)>,
}

pub struct FieldView {
    pub name: String,
    pub label: String,
    pub before: Cell,
    pub sent: Cell,
}

pub struct Cell {
    pub text: String,
    pub class: &'static str,
}

/// For each nested change: the position of its parent, and the field that it came through.
pub type Nestings<'a> = HashSet<(usize, &'a str)>;

pub struct Record<'a> {
    schema: &'a Schema,
    event: &'a Event,
    nestings: &'a Nestings<'a>,
    position: usize,
    change: &'a Change,
    before: Option<&'a Map<String, Value>>,
}

pub fn verb(action: &str) -> String {
    let plain = action.trim_start_matches("action_").trim_start_matches("button_");
    VERBS.iter().find(|(name, _)| *name == action).map_or_else(|| sentence(plain), |(_, verb)| (*verb).to_owned())
}

impl<'a> Record<'a> {
    pub fn all(event: &'a Event, schema: &'a Schema, nestings: &'a Nestings<'a>) -> Vec<Self> {
        let of_change = |(position, change): (usize, &'a Change)| {
            audit::records_before(change).map(move |before| Self { schema, event, nestings, position, change, before })
        };
        event.writes.iter().enumerate().flat_map(of_change).collect()
    }

    pub fn is_nested(&self) -> bool {
        self.change.parent.is_some()
    }

    pub fn is(&self, model: &str, id: i64) -> bool {
        self.change.model == model && self.id().map_or_else(|| self.change.ids.contains(&id), |own| own == id)
    }

    fn id(&self) -> Option<i64> {
        match (self.before, self.change.ids.as_slice()) {
            (Some(before), _) => before.get("id")?.as_i64(),
            (None, [only]) => Some(*only),
            (None, _) => None,
        }
    }

    /// The value that describes the record: the one it had, or the one that a new record gets.
    fn known(&self, field: &str) -> Option<&'a Value> {
        let value = self.before.or((self.change.action == "create").then_some(&self.change.values))?.get(field)?;
        (!is_empty(value) && value != MASKED).then_some(value)
    }

    fn field(&self, name: &str) -> Option<&'a Field> {
        self.schema.field(self.schema.model(&self.change.model)?, name)
    }

    fn document(&self) -> Option<(&'static str, &'static str)> {
        let move_type = self.known("move_type").filter(|_| self.change.model == "account.move")?;
        DOCUMENTS.iter().find(|(name, ..)| move_type == name).map(|(_, document, partner)| (*document, *partner))
    }

    fn label(&self, name: &str) -> String {
        match (self.document(), self.field(name)) {
            (Some((_, partner)), _) if name == "partner_id" => partner.to_owned(),
            (_, Some(field)) => field.label.clone(),
            (_, None) => sentence(name.trim_start_matches('$')),
        }
    }

    pub fn title(&self) -> String {
        let which = match self.known("display_name").or_else(|| self.known("name")).and_then(Value::as_str) {
            Some(name) => format!("“{}”", shortened(name.to_owned(), LONGEST_NAME)),
            None => self.id().map_or_else(|| audit::records(&self.change.ids), |id| format!("#{id}")),
        };
        format!("{} {} {which}", verb(&self.change.action), self.kind()).trim_end().to_owned()
    }

    fn kind(&self) -> &'a str {
        let model = self.schema.model(&self.change.model).map_or(self.change.model.as_str(), |model| &model.label);
        self.document().map_or(model, |(document, _)| document)
    }

    pub fn gist(&self) -> Vec<(String, String)> {
        let name_in = |field| self.known(field)?.get(1)?.as_str();
        let partner = name_in("partner_id").map(|name| (self.label("partner_id"), name.to_owned()));
        let total = AMOUNTS.into_iter().find_map(|field| {
            let total =
                format!("{} {}", amount(self.known(field)?.as_f64()?), name_in("currency_id").unwrap_or_default());
            Some((self.label(field), total.trim_end().to_owned()))
        });
        partner.into_iter().chain(total).collect()
    }

    /// `above` is the record that the page shows just before this one.
    pub fn view(&self, is_brief: bool, above: Option<&Self>) -> ChangeView {
        let as_above =
            above.is_some_and(|above| above.position == self.position) && audit::is_too_large_to_repeat(self.change);
        let longest = if is_brief { LONGEST_BRIEF_VALUE } else { usize::MAX };
        let (mut fields, mut facts) = (Vec::new(), Vec::new());
        for Difference { field, before, sent } in audit::differences(self.change, self.before, as_above) {
            let cell = |value, class| self.cell(field, value, class, longest);
            match (before, sent) {
                (_, Some(_)) => {
                    let (before, sent) =
                        (cell(before, "old"), if as_above { remark(AS_ABOVE) } else { cell(sent, "new") });
                    fields.push(FieldView { name: field.to_owned(), label: self.label(field), before, sent });
                }
                (Some(value), None) if !is_empty(value) => facts.push((self.label(field), cell(before, "").text)),
                _ => {}
            }
        }
        let through = self.change.parent.as_ref().and_then(|(position, field)| {
            let parent =
                Record { position: *position, change: self.event.writes.get(*position)?, before: None, ..*self };
            Some(format!("Through the field “{}”", parent.label(field)))
        });
        let likewise = as_above.then(|| format!("With the values {AS_ABOVE}"));
        let notes: Vec<_> = [through, likewise, audit::unread_note(self.change)].into_iter().flatten().collect();
        ChangeView {
            title: self.title(),
            subject: self.kind().to_owned(),
            model: self.change.model.clone(),
            id: self.id(),
            note: notes.join(". "),
            has_before: self.before.is_some_and(|before| fields.iter().any(|field| before.contains_key(&field.name))),
            fields,
            facts,
        }
    }

    fn cell(&self, name: &str, value: Option<&Value>, class: &'static str, longest: usize) -> Cell {
        let Some(value) = value else { return remark("not read") };
        let kind = self.field(name).map(|field| field.kind);
        let text = match (value, kind) {
            _ if value == MASKED => return remark("hidden"),
            (Value::Bool(is_set), Some(Kind::Boolean) | None) => if *is_set { "Yes" } else { "No" }.to_owned(),
            _ if is_empty(value) => return remark("empty"),
            (Value::Number(id), Some(Kind::Many2one)) => format!("#{id}"),
            (Value::Number(number), Some(Kind::Number)) => number.as_f64().map(amount).unwrap_or_default(),
            (Value::String(choice), Some(Kind::Selection)) if *choice == choice.to_lowercase() => match self.document()
            {
                Some((document, _)) if name == "move_type" && self.known(name) == Some(value) => document.to_owned(),
                _ => sentence(choice),
            },
            (Value::Array(items), Some(Kind::One2many | Kind::Many2many)) => {
                items.iter().map(|item| self.command(name, item)).collect::<Vec<_>>().join(", ")
            }
            _ => audit::shown(value),
        };
        Cell { text: shortened(text, longest), class }
    }

    /// An id, or one of Odoo's commands on a list of records. A command's values are a change of their own.
    fn command(&self, field: &str, item: &Value) -> String {
        let part = |position: usize| item.get(position).unwrap_or(&Value::Null);
        let is_spelt_out = || self.nestings.contains(&(self.position, field));
        match part(0).as_u64() {
            None if item.is_number() => format!("#{item}"),
            Some(0) if is_spelt_out() => "add a new one".to_owned(),
            Some(1) if is_spelt_out() => format!("change #{}", part(1)),
            Some(2) => format!("delete #{}", part(1)),
            Some(3) => format!("remove #{}", part(1)),
            Some(4) => format!("add #{}", part(1)),
            Some(5) => "remove all".to_owned(),
            Some(6) => format!("replace all by {}", part(2)),
            _ => item.to_string(),
        }
    }
}

fn remark(text: &str) -> Cell {
    Cell { text: text.to_owned(), class: "remark" }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == false || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn shortened(text: String, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}… ({} characters)", text.split_at(end).0, text.chars().count()),
        None => text,
    }
}
