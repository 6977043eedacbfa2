//! The fields of a query string or a posted form.

use url::form_urlencoded;

pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Empty when it is missing.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// A query string of those of the fields that are filled in.
    pub fn query(&self, names: &[&str]) -> String {
        let filled = names.iter().map(|name| (name, self.get(name).trim())).filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish()
    }
}
