//! Faults in a policy, with their place in the file.

use std::fmt;

use crate::nearest::did_you_mean;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct PolicyError {
    /// Line and column, from 1.
    pub place: Option<(usize, usize)>,
    pub message: String,
}

impl PolicyError {
    pub(crate) fn unplaced(message: String) -> Self {
        Self { place: None, message }
    }

    pub(crate) fn at(text: &str, offset: usize, message: String) -> Self {
        let before = text.get(..offset).unwrap_or(text);
        let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
        Self { place: Some((before.matches('\n').count() + 1, column)), message }
    }

    pub(crate) fn from_toml(text: &str, error: &toml::de::Error) -> Self {
        let mut message = error.message().trim_end().to_owned();
        // serde quotes the unknown name first, then the valid ones.
        if message.starts_with("unknown ") {
            let mut names = message.split('`').skip(1).step_by(2);
            let hint = did_you_mean(names.next().unwrap_or_default(), names);
            message = format!("{}.{hint}", message.replacen("unknown field", "unknown key", 1));
        } else if text.trim_start().starts_with("```") {
            message = "this is Markdown. Remove the lines that start with ```.".to_owned();
        }
        match error.span() {
            Some(span) => Self::at(text, span.start, message),
            None => Self::unplaced(message),
        }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.place {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}
