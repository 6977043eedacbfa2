//! Reads a `methodCall`. What it accepts, it reads as Odoo would.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::NaiveDateTime;
use serde_json::{Map, Number, Value};

use super::tags::{Element, Tag, Tags};
use crate::protocol::Failure;
use crate::protocol::strict_json::Tally;

/// The method's name and its arguments.
pub fn read_call(body: &[u8]) -> Result<(String, Vec<Value>), Failure> {
    let document = decode_text(body)?;
    let mut parser = Parser { tags: Tags::new(&document), tally: Tally::default() };
    parser.tags.expect(Tag::Open(Element::MethodCall))?;
    parser.tags.expect(Tag::Open(Element::MethodName))?;
    let method = parser.tags.content()?.into_owned();
    let mut arguments = Vec::new();
    if parser.tags.opens(Element::Params)? {
        while parser.tags.opens(Element::Param)? {
            arguments.push(parser.last_child(0)?);
        }
        parser.tags.expect(Tag::Close)?;
    }
    parser.tags.expect(Tag::End)?;
    Ok((method, arguments))
}

/// PHP's XML-RPC extension declares Latin-1 unless told otherwise.
fn decode_text(body: &[u8]) -> Result<Cow<'_, str>, Failure> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let declaration = body.strip_prefix(b"<?xml").and_then(|rest| rest.split(|byte| *byte == b'>').next());
    let declaration = String::from_utf8_lossy(declaration.unwrap_or_default()).to_ascii_lowercase();
    let encoding = declaration.split_once("encoding").and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
    match (encoding, std::str::from_utf8(body)) {
        (None | Some("utf-8" | "utf8"), Ok(text)) => Ok(text.into()),
        (_, Ok(text)) if text.is_ascii() => Ok(text.into()),
        (Some("iso-8859-1" | "latin1" | "latin-1"), _) => Ok(body.iter().copied().map(char::from).collect()),
        _ => Err(Failure::bad_request("The body is not UTF-8 or ISO-8859-1 text. Send it as UTF-8.")),
    }
}

struct Parser<'a> {
    tags: Tags<'a>,
    tally: Tally,
}

impl Parser<'_> {
    /// A `<value>` that ends its parent.
    fn last_child(&mut self, depth: usize) -> Result<Value, Failure> {
        self.tags.expect(Tag::Open(Element::Value))?;
        let value = self.value(depth)?;
        self.tags.expect(Tag::Close).map(|()| value)
    }

    /// The rest of a `<value>` that was just opened.
    fn value(&mut self, depth: usize) -> Result<Value, Failure> {
        self.tally.count(depth)?;
        let (text, tag) = self.tags.text_and_tag()?;
        let element = match tag {
            Tag::Close => return Ok(text.into()),
            Tag::Open(element) => self.tags.require_blank(&text).map(|()| element)?,
            Tag::End => return Err(self.tags.misplaced()),
        };
        let value = match element {
            Element::Array => self.array(depth)?,
            Element::Struct => self.members(depth)?,
            scalar_type => {
                let text = self.tags.content()?;
                scalar(scalar_type, text).map_err(|cause| self.tags.invalid(cause))?
            }
        };
        self.tags.expect(Tag::Close).map(|()| value)
    }

    fn array(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        if self.tags.opens(Element::Data)? {
            while self.tags.opens(Element::Value)? {
                items.push(self.value(depth + 1)?);
            }
            self.tags.expect(Tag::Close)?;
        }
        Ok(self.tally.list(items))
    }

    fn members(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut members = Map::new();
        while self.tags.opens(Element::Member)? {
            self.tags.expect(Tag::Open(Element::Name))?;
            let name = self.tags.content()?.into_owned();
            if members.insert(name, self.last_child(depth + 1)?).is_some() {
                return Err(self.tags.invalid("a struct has two members of one name"));
            }
        }
        Ok(self.tally.object(members))
    }
}

fn scalar(element: Element, text: Cow<'_, str>) -> Result<Value, &'static str> {
    let trimmed = text.trim_ascii();
    match element {
        Element::String => Ok(text.into()),
        Element::Nil => Ok(Value::Null),
        Element::Boolean if matches!(&*text, "0" | "1") => Ok((text == "1").into()),
        Element::Boolean => Err("a boolean is not 0 or 1"),
        Element::Int => trimmed.parse::<i64>().map(Value::from).map_err(|_| "an integer is not a 64-bit whole number"),
        Element::Double => {
            trimmed.parse().ok().and_then(Number::from_f64).map(Value::Number).ok_or("a double is not a finite number")
        }
        Element::DateTime => NaiveDateTime::parse_from_str(trimmed, "%Y%m%dT%H:%M:%S")
            .map(|moment| moment.to_string().into())
            .map_err(|_| "a date is not of the form 20250131T23:59:00"),
        // Odoo takes the decoded bytes as text, which for a file is base64 again.
        Element::Base64 => BASE64_STANDARD
            .decode(text.split_ascii_whitespace().collect::<String>())
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map(Value::from)
            .ok_or("a base64 value does not hold text (send a file as a string of base64)"),
        _ => Err("a value has no type of XML-RPC's"),
    }
}
