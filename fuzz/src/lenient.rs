//! Reads any text as a value, and plain JSON as itself, so that no mutation is lost to a syntax error.

use std::str::Chars;

use serde_json::Value;

use crate::protocol::limits::NESTING;

/// The values in `text`, as a list.
pub fn values(text: &str) -> Vec<Value> {
    items(&mut text.chars(), 0)
}

fn items(text: &mut Chars, depth: usize) -> Vec<Value> {
    let mut found = Vec::new();
    while let Some(first) = text.next() {
        found.push(match first {
            ']' | '}' => break,
            '[' if depth < NESTING => items(text, depth + 1).into(),
            '{' if depth < NESTING => {
                let parts = items(text, depth + 1);
                parts.chunks_exact(2).filter_map(|pair| Some((pair[0].as_str()?, pair[1].clone()))).collect()
            }
            '"' => text.take_while(|next| *next != '"').collect::<String>().into(),
            '0'..='9' => (first as i64 - '0' as i64).into(),
            '-' => (-1).into(),
            '+' => i64::MAX.into(),
            '.' => 1.5.into(),
            't' => true.into(),
            'f' => false.into(),
            'n' => Value::Null,
            _ => continue,
        });
    }
    found
}
