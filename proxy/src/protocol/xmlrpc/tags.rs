//! XML as a stream of tags, each with the text that came before it.

use std::borrow::Cow;

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

use crate::protocol::Failure;

/// The elements of XML-RPC, with the extensions that Python reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    MethodCall,
    MethodName,
    Params,
    Param,
    Value,
    Array,
    Data,
    Struct,
    Member,
    Name,
    Nil,
    Boolean,
    Int,
    Double,
    String,
    DateTime,
    Base64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    Open(Element),
    Close,
    End,
}

pub(super) struct Tags<'a> {
    reader: Reader<&'a [u8]>,
}

impl<'a> Tags<'a> {
    pub(super) fn new(document: &'a str) -> Self {
        let mut reader = Reader::from_str(document);
        reader.config_mut().expand_empty_elements = true;
        Self { reader }
    }

    pub(super) fn text_and_tag(&mut self) -> Result<(Cow<'a, str>, Tag), Failure> {
        let mut text = Cow::Borrowed("");
        loop {
            let piece = match self.reader.read_event().map_err(|_| self.invalid("the XML is not well formed"))? {
                Event::Start(start) => return Ok((text, Tag::Open(self.element(start.local_name().as_ref())?))),
                Event::End(_) => return Ok((text, Tag::Close)),
                Event::Eof => return Ok((text, Tag::End)),
                Event::Text(piece) => piece.xml10_content(),
                Event::CData(piece) => piece.xml10_content(),
                Event::GeneralRef(reference) => match reference.resolve_char_ref() {
                    Ok(Some(character)) => Cow::Owned(character.to_string()),
                    _ => resolve_xml_entity(&reference).ok_or_else(|| self.invalid("an entity is unknown"))?.into(),
                },
                Event::DocType(_) => return Err(self.invalid("a document type declaration is not accepted")),
                Event::Decl(_) | Event::Comment(_) | Event::PI(_) | Event::Empty(_) => continue,
            };
            if text.is_empty() { text = piece } else { text.to_mut().push_str(&piece) }
        }
    }

    /// The next tag, where only white space may come before it.
    pub(super) fn tag(&mut self) -> Result<Tag, Failure> {
        let (text, tag) = self.text_and_tag()?;
        self.require_blank(&text).map(|()| tag)
    }

    pub(super) fn require_blank(&self, text: &str) -> Result<(), Failure> {
        if text.trim_ascii().is_empty() { Ok(()) } else { Err(self.invalid("text stands between elements")) }
    }

    pub(super) fn expect(&mut self, expected: Tag) -> Result<(), Failure> {
        if self.tag()? == expected { Ok(()) } else { Err(self.misplaced()) }
    }

    /// Whether another `element` opens. If not, its parent has closed.
    pub(super) fn opens(&mut self, element: Element) -> Result<bool, Failure> {
        match self.tag()? {
            Tag::Open(opened) if opened == element => Ok(true),
            Tag::Close => Ok(false),
            _ => Err(self.misplaced()),
        }
    }

    /// The text of the element that was just opened.
    pub(super) fn content(&mut self) -> Result<Cow<'a, str>, Failure> {
        match self.text_and_tag()? {
            (text, Tag::Close) => Ok(text),
            _ => Err(self.misplaced()),
        }
    }

    pub(super) fn misplaced(&self) -> Failure {
        self.invalid("an element is missing or out of place")
    }

    pub(super) fn invalid(&self, cause: &str) -> Failure {
        let position = self.reader.buffer_position();
        Failure::bad_request(format!("The body is not a valid XML-RPC call: {cause}, near byte {position}."))
    }

    fn element(&self, name: &str) -> Result<Element, Failure> {
        Ok(match name {
            "value" => Element::Value,
            "string" => Element::String,
            "int" | "i4" | "i8" | "i1" | "i2" | "biginteger" => Element::Int,
            "member" => Element::Member,
            "name" => Element::Name,
            "array" => Element::Array,
            "data" => Element::Data,
            "struct" => Element::Struct,
            "param" => Element::Param,
            "boolean" => Element::Boolean,
            "double" | "float" | "bigdecimal" => Element::Double,
            "nil" => Element::Nil,
            "dateTime.iso8601" => Element::DateTime,
            "base64" => Element::Base64,
            "params" => Element::Params,
            "methodName" => Element::MethodName,
            "methodCall" => Element::MethodCall,
            _ => return Err(self.invalid("an element is not one of XML-RPC's")),
        })
    }
}
