//! A name in the policy file, which remembers where it stands.

use std::ops::Deref;

use serde::{Deserialize, Deserializer};
use toml::Spanned;

#[derive(Debug, Clone)]
pub(crate) struct Name {
    text: String,
    pub offset: usize,
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Spanned::<String>::deserialize(deserializer)?;
        Ok(Self { offset: name.span().start, text: name.get_ref().trim().to_owned() })
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}
