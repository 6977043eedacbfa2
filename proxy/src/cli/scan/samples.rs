//! Hidden values, and how to recognise them in another field without mistaking a coincidence for a copy.

use std::collections::{BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;
use odoo_firewall_rules::Kind;
use serde_json::Value;

/// Shorter text, such as a postcode, turns up anywhere.
const MIN_LETTERS: usize = 7;
/// Round amounts do too.
const MIN_SIGNIFICANT_DIGITS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Found anywhere inside other text.
    Text,
    /// A number or a date, found only as a whole value.
    Exact,
}

impl Form {
    pub fn of(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Text | Kind::Other | Kind::Properties => Some(Self::Text),
            Kind::Number | Kind::Date => Some(Self::Exact),
            _ => None,
        }
    }
}

/// A hidden field's values, each with the id of its record.
pub struct Column {
    pub model: String,
    pub field: String,
    pub kind: Kind,
    pub values: Vec<(i64, Value)>,
}

/// One hidden value that was seen. It is compared with others, and never printed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    /// The hidden field, as `model.field`.
    pub source: String,
    pub value: String,
}

pub struct Samples {
    texts: AhoCorasick,
    /// What each pattern of `texts` stands for.
    patterns: Vec<Sighting>,
    exact: Vec<Exact>,
}

struct Exact {
    model: String,
    source: String,
    by_record: HashMap<i64, String>,
    values: HashSet<String>,
}

impl Samples {
    pub fn new(columns: Vec<Column>) -> anyhow::Result<Self> {
        let (mut patterns, mut exact) = (BTreeSet::new(), Vec::new());
        for Column { model, field, kind, values } in columns {
            let source = format!("{model}.{field}");
            if Form::of(kind) == Some(Form::Exact) {
                let by_record: HashMap<_, _> =
                    values.iter().filter_map(|(id, it)| Some((*id, distinctive(it)?))).collect();
                exact.push(Exact { model, source, values: by_record.values().cloned().collect(), by_record });
            } else {
                let texts = values.iter().filter_map(|(_, value)| value.as_str()).map(|it| letters(&without_tags(it)));
                let texts = texts.filter(|text| text.chars().count() >= MIN_LETTERS);
                patterns.extend(texts.map(|value| Sighting { source: source.clone(), value }));
            }
        }
        exact.retain(|column| !column.values.is_empty());
        let texts = AhoCorasick::new(patterns.iter().map(|pattern| &pattern.value))?;
        Ok(Self { texts, patterns: patterns.into_iter().collect(), exact })
    }

    pub fn count(&self) -> usize {
        self.patterns.len() + self.exact.iter().map(|column| column.values.len()).sum::<usize>()
    }

    pub fn could_be_in(&self, kind: Kind) -> bool {
        match Form::of(kind) {
            Some(Form::Text) => !self.patterns.is_empty(),
            Some(Form::Exact) => !self.exact.is_empty(),
            None => false,
        }
    }

    /// Whether this model's records hold hidden numbers or dates.
    pub fn has_exact_values(&self, model: &str) -> bool {
        self.exact.iter().any(|column| column.model == model)
    }

    /// The hidden values among one field's. Each of those comes with the records that its own record points at.
    pub fn shown_in(&self, kind: Kind, values: &[(&Value, Vec<(&str, i64)>)]) -> BTreeSet<Sighting> {
        if Form::of(kind) == Some(Form::Exact) {
            let seen: Vec<_> = values.iter().filter_map(|(it, links)| Some((distinctive(it)?, &links[..]))).collect();
            return self.exact.iter().flat_map(|column| column.shown_in(&seen)).collect();
        }
        let mut sightings = BTreeSet::new();
        for (value, _) in values.iter().filter(|(value, _)| !value.is_boolean()) {
            let text = value.as_str().map_or_else(|| letters(&value.to_string()), letters);
            let found = self.texts.find_overlapping_iter(&text);
            sightings.extend(found.filter_map(|it| self.patterns.get(it.pattern().as_usize())).cloned());
        }
        sightings
    }
}

impl Exact {
    /// One equal number may be chance, unless it is that of the very record which the row points at.
    fn shown_in(&self, seen: &[(String, &[(&str, i64)])]) -> Vec<Sighting> {
        let distinct: HashSet<_> = seen.iter().map(|(value, _)| value).collect();
        let is_mostly_copies = 2 * distinct.iter().filter(|it| self.values.contains(**it)).count() > distinct.len();
        let is_copy = |(value, links): &&(String, &[(&str, i64)])| {
            is_mostly_copies && self.values.contains(value)
                || links.iter().any(|(model, id)| *model == self.model && self.by_record.get(id) == Some(value))
        };
        let sighting = |(value, _): &(String, _)| Sighting { source: self.source.clone(), value: value.clone() };
        seen.iter().filter(is_copy).map(sighting).collect()
    }
}

/// Spacing, punctuation and case change when a phone or account number is copied. An `@` stays, or the address
/// `info@acme.com` would be found in the words "info, acme.com".
fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric() || *letter == '@').flat_map(char::to_lowercase).collect()
}

/// An HTML field's words are copied without its markup.
fn without_tags(text: &str) -> String {
    if !text.starts_with('<') {
        return text.to_owned();
    }
    text.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect()
}

/// A cost is booked with the opposite sign.
fn distinctive(value: &Value) -> Option<String> {
    let text = value.as_f64().map(|number| number.abs().to_string()).or(value.as_str().map(Into::into));
    text.filter(|text| letters(text).trim_matches('0').len() >= MIN_SIGNIFICANT_DIGITS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn copies_are_found_and_coincidences_are_not() {
        let cases = [
            (Kind::Text, json!(["Ann@Acme.com"]), json!([false, "<a href='mailto:ann@acme.com'>"]), true),
            (Kind::Text, json!(["(603)-996-3829"]), json!(["Call +1 603 996 3829"]), true),
            (Kind::Text, json!(["<p>Pays <b>late</b></p>"]), json!(["He pays late."]), true),
            (Kind::Text, json!(["ann@acme.com"]), json!([{"to": ["ann@acme.com"]}]), true),
            (Kind::Text, json!(["info@acme.com"]), json!(["Info: acme.com"]), false),
            (Kind::Text, json!(["94535", false]), json!(["INV/94535", false]), false),
            (Kind::Number, json!([7540.0, 3000.0]), json!([0.0, 7540]), true),
            (Kind::Number, json!([7540.0, 3000.0]), json!([3000.0]), false),
            (Kind::Number, json!([7540.0]), json!([7540.0, 12.75, 1999.0]), false),
            (Kind::Date, json!(["1985-05-17"]), json!(["1985-05-17", false]), true),
        ];
        for (kind, hidden, visible, found) in cases {
            let values: Vec<_> = visible.as_array().unwrap().iter().map(|value| (value, Vec::new())).collect();
            assert_eq!(!samples(kind, &hidden).shown_in(kind, &values).is_empty(), found, "{hidden} in {visible}");
        }
    }

    #[test]
    fn one_number_is_a_copy_if_it_is_that_of_the_record_which_its_row_points_at() {
        let (cost, others) = (json!(-73.15), [json!(12.75), json!(1999.0)]);
        for (link, found) in [(("m", 1), true), (("m", 2), false), (("other", 1), false)] {
            let values: Vec<_> = others.iter().chain([&cost]).map(|value| (value, vec![link])).collect();
            let sightings = samples(Kind::Number, &json!([73.15, 80.25])).shown_in(Kind::Number, &values);
            assert_eq!(!sightings.is_empty(), found, "{link:?}");
        }
    }

    fn samples(kind: Kind, values: &Value) -> Samples {
        let values = (1..).zip(values.as_array().unwrap().clone()).collect();
        Samples::new(vec![Column { model: "m".into(), field: "f".into(), kind, values }]).unwrap()
    }
}
