//! Changes a JSON text while it is being read. What stays the same is copied in long runs, or not at all.

use std::borrow::Cow;

use crate::json::{Malformed, Reader, Token};

pub(super) struct Editor<'a> {
    pub reader: Reader<'a>,
    edited: Option<String>,
    copied_to: usize,
}

/// An open object or array, whose commas need care when items go.
#[derive(Default)]
pub(super) struct Items {
    /// Where the current item's comma starts, and where it ends.
    gap: usize,
    start: usize,
    any_kept: bool,
    any_dropped: bool,
}

impl<'a> Editor<'a> {
    pub fn new(mut reader: Reader<'a>) -> Self {
        Self { copied_to: reader.value_start(), reader, edited: None }
    }

    pub fn finish(self) -> (Cow<'a, str>, Reader<'a>) {
        let rest = self.reader.text().get(self.copied_to..self.reader.position()).unwrap_or_default();
        (self.edited.map_or(Cow::Borrowed(rest), |edited| Cow::Owned(edited + rest)), self.reader)
    }

    #[inline]
    pub fn open(&mut self) -> Result<Items, Malformed> {
        self.reader.open().map(|()| Items::default())
    }

    /// Moves to the next item of an array, or to the next key of an object. Then `keep` or `drop` it.
    #[inline(always)]
    pub fn next(&mut self, items: &mut Items, within: Token) -> Result<bool, Malformed> {
        items.gap = self.reader.position();
        let more = if within == Token::Object { self.reader.next_member()? } else { self.reader.next_item()? };
        items.start = self.reader.position();
        Ok(more)
    }

    #[inline(always)]
    pub fn keep(&mut self, items: &mut Items) {
        if !items.any_kept && items.any_dropped {
            self.splice(items.gap, items.start, "");
        }
        items.any_kept = true;
    }

    pub fn drop(&mut self, items: &mut Items) -> Result<(), Malformed> {
        self.reader.pass()?;
        self.splice(items.gap, self.reader.position(), "");
        items.any_dropped = true;
        Ok(())
    }

    /// Passes the next value whole, or drops it.
    pub fn keep_if(&mut self, wanted: bool, items: &mut Items) -> Result<(), Malformed> {
        if !wanted {
            return self.drop(items);
        }
        self.keep(items);
        self.reader.pass()
    }

    /// Puts `json` in the place of the next value.
    pub fn replace(&mut self, json: &str) -> Result<(), Malformed> {
        let start = self.reader.value_start();
        if self.reader.skip()? != json {
            self.splice(start, self.reader.position(), json);
        }
        Ok(())
    }

    /// Passes the next value, a string, through `change`.
    pub fn change_text(&mut self, change: impl FnOnce(&str) -> Cow<str>) -> Result<(), Malformed> {
        let start = self.reader.value_start();
        let text = self.reader.string()?.decoded();
        let changed = change(&text);
        if changed != text {
            self.splice(start, self.reader.position(), &serde_json::Value::from(changed).to_string());
        }
        Ok(())
    }

    fn splice(&mut self, start: usize, end: usize, json: &str) {
        let text = self.reader.text();
        let edited = self.edited.get_or_insert_with(|| String::with_capacity(text.len()));
        edited.push_str(text.get(self.copied_to..start).unwrap_or_default());
        edited.push_str(json);
        self.copied_to = end;
    }
}

/// Looks ahead for the id in an id, a pair or a record.
pub(super) fn id_ahead(mut reader: Reader) -> Option<i64> {
    match reader.peek().ok()? {
        Token::Array => reader.open().ok()?,
        Token::Object => reader = member_ahead(reader, "id")?,
        _ => {}
    }
    reader.skip().ok()?.parse().ok()
}

/// A reader at the value of one key of the object that comes next.
pub(super) fn member_ahead<'a>(mut reader: Reader<'a>, key: &str) -> Option<Reader<'a>> {
    reader.open().ok()?;
    while reader.next_key().ok()??.raw() != key {
        reader.pass().ok()?;
    }
    Some(reader)
}
