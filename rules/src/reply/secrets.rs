//! The result of a business method for a watched role: whole, but for passwords, keys and tokens.

use std::sync::OnceLock;

use regex::Regex;

use super::filter::{Filter, Outcome, unexpected};
use super::shape::{Count, Shape};
use crate::hiding::REDACTED;
use crate::json::Token;

impl Filter<'_, '_> {
    pub fn without_secrets(&mut self) -> Outcome {
        static TOKENS: OnceLock<Option<Regex>> = OnceLock::new();
        let role = &*self.plan.role;
        match self.editor.reader.peek()? {
            Token::String => {
                let tokens = TOKENS.get_or_init(|| Regex::new(&role.common.facts.token_pattern).ok());
                let tokens = tokens.as_ref().ok_or_else(unexpected)?;
                Ok(self.editor.change_text(|text| tokens.replace_all(text, REDACTED))?)
            }
            Token::Array => self.list(Count::Not, &Shape::WithoutSecrets, Token::Array),
            Token::Object => {
                let mut members = self.editor.open()?;
                while self.editor.next(&mut members, Token::Object)? {
                    let key = self.editor.reader.key()?.decoded();
                    if role.is_name_of_secret(key.strip_prefix("default_").unwrap_or(&key)) {
                        self.editor.drop(&mut members)?;
                    } else {
                        self.editor.keep(&mut members);
                        self.without_secrets()?;
                    }
                }
                Ok(())
            }
            _ => self.pass(),
        }
    }
}
