//! A value sent as text: JSON, or Python's spelling of the same data.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::{Map, Value};

use crate::failure::{Failure, Outcome};

const MAX_DEPTH: usize = 100;

/// Text becomes the value that it spells, and any other value stays as it is.
pub fn unpack(name: &str, value: Value) -> Outcome<Value> {
    let Value::String(text) = value else { return Ok(value) };
    serde_json::from_str(&text).or_else(|error| {
        python(&text).ok_or_else(|| {
            Failure::invalid(format!(
                "{name} is not valid JSON ({error}). Give plain values, not names or expressions."
            ))
        })
    })
}

fn python(text: &str) -> Option<Value> {
    let mut reader = Reader(text.chars().peekable());
    let value = reader.value(0)?;
    reader.peek().is_none().then_some(value)
}

struct Reader<'a>(Peekable<Chars<'a>>);

impl Reader<'_> {
    fn peek(&mut self) -> Option<char> {
        while self.0.next_if(char::is_ascii_whitespace).is_some() {}
        self.0.peek().copied()
    }

    fn take(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.0.next().is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        let mut items = Vec::new();
        let mut item = |reader: &mut Self| reader.value(depth + 1).map(|item| items.push(item));
        if self.take('[') {
            self.sequence(']', &mut item)?;
            Some(items.into())
        } else if self.take('(') {
            // Without a comma, brackets only group.
            let is_tuple = self.sequence(')', &mut item)?;
            if is_tuple || items.len() != 1 { Some(items.into()) } else { items.pop() }
        } else if self.take('{') {
            let mut members = Map::new();
            self.sequence('}', &mut |reader| {
                let key = reader.string()?;
                let value = reader.take(':').then(|| reader.value(depth + 1))??;
                members.insert(key, value).is_none().then_some(())
            })?;
            Some(members.into())
        } else if matches!(self.peek()?, '\'' | '"') {
            self.string().map(Value::String)
        } else {
            self.word()
        }
    }

    /// Tells whether the last item was followed by a comma.
    fn sequence(&mut self, closing: char, item: &mut dyn FnMut(&mut Self) -> Option<()>) -> Option<bool> {
        while !self.take(closing) {
            item(self)?;
            if !self.take(',') {
                return self.take(closing).then_some(false);
            }
        }
        Some(true)
    }

    fn string(&mut self) -> Option<String> {
        self.peek();
        let quote = self.0.next_if(|first| matches!(first, '\'' | '"'))?;
        let mut text = String::new();
        loop {
            text.push(match self.0.next()? {
                end if end == quote => return Some(text),
                '\\' => match self.0.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'x' => self.code_point(2)?,
                    'u' => self.code_point(4)?,
                    'U' => self.code_point(8)?,
                    same @ ('\\' | '\'' | '"') => same,
                    _ => return None,
                },
                plain => plain,
            });
        }
    }

    fn code_point(&mut self, digits: usize) -> Option<char> {
        (0..digits).try_fold(0, |number, _| Some(number << 4 | self.0.next()?.to_digit(16)?)).and_then(char::from_u32)
    }

    fn word(&mut self) -> Option<Value> {
        let part = |next: &char| next.is_ascii_alphanumeric() || matches!(next, '.' | '-' | '+');
        match std::iter::from_fn(|| self.0.next_if(part)).collect::<String>().as_str() {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "None" => Some(Value::Null),
            as_in_json => serde_json::from_str(as_in_json).ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    #[test]
    fn python_spellings_give_the_same_values() {
        let cases = [
            ("[('id','=',7)]", json!([["id", "=", 7]])),
            ("['|', ('a', 'in', (1,)), ('b', '=', (2)),]", json!(["|", ["a", "in", [1]], ["b", "=", 2]])),
            (r#"{'a': True, "b": None, 'c': -1.5e2, 'd': ()}"#, json!({"a": true, "b": null, "c": -150.0, "d": []})),
            (r"'O\'Neil \xe9\u20ac\\'", json!("O'Neil é€\\")),
        ];
        for (text, expected) in cases {
            assert_eq!(unpack("domain", text.into()).unwrap(), expected);
        }
    }

    #[test]
    fn what_is_not_plain_data_is_refused() {
        let deep = "(".repeat(100_000);
        for text in ["[('a','=',uid)]", "[1+2]", "[1] x", "['a' 'b']", "[010]", r"'\d'", "{'a':1,'a':2}", "[,]", &deep]
        {
            assert!(unpack("domain", text.into()).is_err(), "{text}");
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let plain = prop_oneof![any::<i64>().prop_map(Value::from), "[ -~é€\n]{0,8}".prop_map(Value::from)];
        plain.prop_recursive(4, 30, 5, |inner| prop::collection::vec(inner, 0..5).prop_map(Value::from))
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_both_languages_spell_alike_is_read_alike(value in values()) {
            prop_assert_eq!(python(&value.to_string()), Some(value));
        }

        #[test]
        fn a_list_that_breaks_off_is_refused(value in values(), lost in 1usize..40) {
            let text = json!([value]).to_string();
            let kept: String = text.chars().take(text.chars().count().saturating_sub(lost)).collect();
            prop_assert_eq!(python(&kept), None);
        }
    }
}
