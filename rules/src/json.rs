//! A validating JSON reader that builds nothing.
//!
//! Most replies pass through unchanged, so the reply filter needs positions in the text, not values. Building a
//! tree, or even a visitor's keys, costs several times as much on a large reply.

use std::borrow::Cow;

use crate::refusal::{Code, Refusal};

const MAX_DEPTH: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not valid JSON at byte {0}")]
pub struct Malformed(usize);

impl From<Malformed> for Refusal {
    fn from(error: Malformed) -> Self {
        let message = format!("Odoo's answer is {error}, so it is withheld. Check what stands in front of Odoo.");
        Self::new(Code::UpstreamUnavailable, message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Object,
    Array,
    String,
    Number,
    True,
    False,
    Null,
}

/// A JSON string as it stands in the text.
#[derive(Debug, Clone, Copy)]
pub struct Text<'a> {
    quoted: &'a str,
    escaped: bool,
}

impl<'a> Text<'a> {
    /// What stands between the quotes, escapes included.
    #[inline]
    pub fn raw(self) -> &'a str {
        self.quoted.get(1..self.quoted.len() - 1).unwrap_or_default()
    }

    #[inline]
    pub fn decoded(self) -> Cow<'a, str> {
        if !self.escaped {
            return Cow::Borrowed(self.raw());
        }
        // The reader has checked the escapes, surrogate pairs included.
        Cow::Owned(serde_json::from_str(self.quoted).unwrap_or_default())
    }
}

/// After [`Reader::open`], call [`Reader::next_key`] or [`Reader::next_item`] and read one value, until they end.
#[derive(Debug, Clone)]
pub struct Reader<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    just_opened: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let text = simdutf8::compat::from_utf8(bytes).map_err(|error| Malformed(error.valid_up_to()))?;
        Ok(Self::from_text(text))
    }

    pub fn from_text(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0, just_opened: false }
    }

    /// What kind of value comes next.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<Token, Malformed> {
        Ok(match self.significant() {
            b'"' => Token::String,
            b'0'..=b'9' | b'-' => Token::Number,
            b'[' => Token::Array,
            b'{' => Token::Object,
            b'f' => Token::False,
            b't' => Token::True,
            b'n' => Token::Null,
            _ => return Err(Malformed(self.at)),
        })
    }

    /// Enters an object or an array.
    #[inline]
    pub fn open(&mut self) -> Result<(), Malformed> {
        if !matches!(self.significant(), b'{' | b'[') || self.depth == MAX_DEPTH {
            return Err(Malformed(self.at));
        }
        self.at += 1;
        self.depth += 1;
        self.just_opened = true;
        Ok(())
    }

    /// The next key of an object, or `None` after leaving it.
    #[inline]
    pub fn next_key(&mut self) -> Result<Option<Text<'a>>, Malformed> {
        if self.next_member()? { self.key().map(Some) } else { Ok(None) }
    }

    /// Whether an array has another item. If not, the reader has left it.
    #[inline(always)]
    pub fn next_item(&mut self) -> Result<bool, Malformed> {
        self.advance(b']')
    }

    #[inline]
    pub fn string(&mut self) -> Result<Text<'a>, Malformed> {
        if self.significant() != b'"' {
            return Err(Malformed(self.at));
        }
        let start = self.at;
        let escaped = self.pass_string()?;
        Ok(Text { quoted: self.since(start), escaped })
    }

    /// Checks the next value, whatever it is, and gives its text.
    #[inline]
    pub fn skip(&mut self) -> Result<&'a str, Malformed> {
        let start = self.value_start();
        self.pass()?;
        Ok(self.since(start))
    }

    /// Checks that nothing but white space is left.
    pub fn finish(&mut self) -> Result<(), Malformed> {
        if self.value_start() == self.text.len() && self.depth == 0 { Ok(()) } else { Err(Malformed(self.at)) }
    }

    pub(crate) fn text(&self) -> &'a str {
        self.text
    }

    pub(crate) fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    pub(crate) fn value_start(&mut self) -> usize {
        self.significant();
        self.at
    }

    #[inline(always)]
    pub(crate) fn next_member(&mut self) -> Result<bool, Malformed> {
        self.advance(b'}')
    }

    #[inline]
    pub(crate) fn key(&mut self) -> Result<Text<'a>, Malformed> {
        let key = self.string()?;
        self.expect(b':')?;
        Ok(key)
    }

    /// Passes `spelling`, a quoted key with its colon, if exactly that comes next.
    #[inline(always)]
    pub(crate) fn takes_key(&mut self, spelling: &str) -> bool {
        let start = self.value_start();
        let found = self.text.as_bytes().get(start..start + spelling.len()) == Some(spelling.as_bytes());
        if found {
            self.at += spelling.len();
        }
        found
    }

    /// Checks the next value and moves past it.
    #[inline(always)]
    pub(crate) fn pass(&mut self) -> Result<(), Malformed> {
        match self.peek()? {
            Token::String => self.pass_string().map(drop),
            Token::Number => self.pass_number(),
            Token::False => self.pass_word(b"false"),
            Token::True => self.pass_word(b"true"),
            Token::Null => self.pass_word(b"null"),
            Token::Array => self.pass_array(),
            Token::Object => self.pass_object(),
        }
    }

    fn pass_array(&mut self) -> Result<(), Malformed> {
        self.open()?;
        while self.next_item()? {
            self.pass()?;
        }
        Ok(())
    }

    fn pass_object(&mut self) -> Result<(), Malformed> {
        self.open()?;
        while self.next_key()?.is_some() {
            self.pass()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn advance(&mut self, closer: u8) -> Result<bool, Malformed> {
        let first = std::mem::take(&mut self.just_opened);
        match self.significant() {
            b',' if !first => self.at += 1,
            byte if byte == closer && self.depth > 0 => {
                self.at += 1;
                self.depth -= 1;
                return Ok(false);
            }
            _ if first => {}
            _ => return Err(Malformed(self.at)),
        }
        Ok(true)
    }

    /// From the opening quote to past the closing one. Says whether the string has escapes.
    #[inline(always)]
    fn pass_string(&mut self) -> Result<bool, Malformed> {
        let mut escaped = false;
        self.at += 1;
        loop {
            self.at += plain_run(self.text.as_bytes().get(self.at..).unwrap_or_default());
            match self.byte() {
                b'"' => {
                    self.at += 1;
                    return Ok(escaped);
                }
                b'\\' => {
                    escaped = true;
                    self.pass_escapes()?;
                }
                _ => return Err(Malformed(self.at)),
            }
        }
    }

    fn pass_escapes(&mut self) -> Result<(), Malformed> {
        let is_low_surrogate = |unit| (0xDC00..0xE000).contains(&unit);
        while self.byte() == b'\\' {
            if let Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') = self.text.as_bytes().get(self.at + 1)
            {
                self.at += 2;
                continue;
            }
            let unit = self.code_unit()?;
            if is_low_surrogate(unit) || (0xD800..0xDC00).contains(&unit) && !is_low_surrogate(self.code_unit()?) {
                return Err(Malformed(self.at));
            }
        }
        Ok(())
    }

    fn code_unit(&mut self) -> Result<u32, Malformed> {
        let Some([b'\\', b'u', digits @ ..]) = self.text.as_bytes().get(self.at..self.at + 6) else {
            return Err(Malformed(self.at));
        };
        self.at += 6;
        let unit = digits.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?));
        unit.ok_or(Malformed(self.at))
    }

    #[inline(always)]
    fn pass_number(&mut self) -> Result<(), Malformed> {
        self.at += usize::from(self.byte() == b'-');
        if self.byte() == b'0' {
            self.at += 1;
        } else {
            self.pass_digits()?;
        }
        if self.byte() == b'.' {
            self.at += 1;
            self.pass_digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.pass_digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn pass_digits(&mut self) -> Result<(), Malformed> {
        let start = self.at;
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(Malformed(start)) }
    }

    #[inline(always)]
    fn pass_word<const N: usize>(&mut self, word: &[u8; N]) -> Result<(), Malformed> {
        if self.text.as_bytes().get(self.at..).and_then(<[u8]>::first_chunk) != Some(word) {
            return Err(Malformed(self.at));
        }
        self.at += N;
        Ok(())
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Malformed> {
        if self.significant() != byte {
            return Err(Malformed(self.at));
        }
        self.at += 1;
        Ok(())
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn significant(&mut self) -> u8 {
        loop {
            let byte = self.byte();
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return byte;
            }
            self.at += 1;
        }
    }

    /// NUL stands for the end, since it is valid nowhere.
    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }
}

/// How many bytes come before the first quote, backslash or control character. Looks at eight at a time.
#[inline(always)]
fn plain_run(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let mut rest = bytes;
    while let Some((chunk, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let stops = (below(word, b' ') | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if stops != 0 {
            return bytes.len() - rest.len() + stops.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    bytes.len() - rest.len() + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}
