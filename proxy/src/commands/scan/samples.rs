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

pub struct Samples {
    texts: AhoCorasick,
    /// The hidden field that each pattern of `texts` came from.
    text_sources: Vec<String>,
    exact: HashMap<String, HashSet<String>>,
}

impl Samples {
    /// Takes each hidden field's name, kind and values.
    pub fn new(mut columns: Vec<(String, Kind, Vec<Value>)>) -> anyhow::Result<Self> {
        columns.sort_by(|one, other| one.0.cmp(&other.0));
        let (mut texts, mut text_sources, mut exact) = (Vec::new(), Vec::new(), HashMap::new());
        for (name, kind, values) in columns {
            if Form::of(kind) == Some(Form::Exact) {
                exact.insert(name, distinctive(&values));
                continue;
            }
            let distinct: HashSet<_> = values.iter().filter_map(Value::as_str).map(without_tags).collect();
            for text in distinct.iter().map(|it| letters(it)).filter(|it| it.chars().count() >= MIN_LETTERS) {
                texts.push(text);
                text_sources.push(name.clone());
            }
        }
        exact.retain(|_, values| !values.is_empty());
        Ok(Self { texts: AhoCorasick::new(texts)?, text_sources, exact })
    }

    pub fn count(&self) -> usize {
        self.text_sources.len() + self.exact.values().map(HashSet::len).sum::<usize>()
    }

    pub fn could_be_in(&self, kind: Kind) -> bool {
        match Form::of(kind) {
            Some(Form::Text) => !self.text_sources.is_empty(),
            Some(Form::Exact) => !self.exact.is_empty(),
            None => false,
        }
    }

    /// The hidden fields whose values are among these.
    pub fn shown_in(&self, kind: Kind, values: &[Value]) -> BTreeSet<String> {
        if Form::of(kind) == Some(Form::Exact) {
            let seen = distinctive(values);
            let copied = self.exact.iter().filter(|(_, hidden)| 2 * seen.intersection(hidden).count() > seen.len());
            return copied.map(|(name, _)| name.clone()).collect();
        }
        let mut sources = BTreeSet::new();
        for value in values.iter().filter(|value| !value.is_boolean()) {
            let text = value.as_str().map_or_else(|| letters(&value.to_string()), letters);
            sources.extend(
                self.texts.find_overlapping_iter(&text).filter_map(|it| self.text_sources.get(it.pattern().as_usize())),
            );
        }
        sources.into_iter().cloned().collect()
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

fn distinctive(values: &[Value]) -> HashSet<String> {
    let texts =
        values.iter().filter_map(|it| it.as_f64().map(|number| number.to_string()).or(it.as_str().map(Into::into)));
    texts.filter(|text| letters(text).trim_matches('0').len() >= MIN_SIGNIFICANT_DIGITS).collect()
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
            let samples = Samples::new(vec![("m.f".into(), kind, hidden.as_array().unwrap().clone())]).unwrap();
            let sources = samples.shown_in(kind, visible.as_array().unwrap());
            assert_eq!(sources.contains("m.f"), found, "{hidden} in {visible}");
        }
    }
}
