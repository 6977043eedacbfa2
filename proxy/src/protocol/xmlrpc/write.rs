//! Writes a `methodResponse` with the types and fault codes that Odoo uses.

use odoo_firewall_rules::json::{Malformed, Reader, Token};

use crate::odoo::Fault;

const OPENING: &str = "<?xml version=\"1.0\"?>\n<methodResponse>";
const CLOSING: &str = "</methodResponse>\n";

/// `null` becomes `false`, which Odoo uses for "no value": XML-RPC has no null, and Odoo itself would fault.
pub fn write_result(json: &[u8]) -> Result<Vec<u8>, Malformed> {
    let mut xml = String::with_capacity(json.len() * 4 + 256);
    xml.push_str(OPENING);
    xml.push_str("<params><param>");
    let mut reader = Reader::new(json)?;
    let mut open = Vec::new();
    loop {
        start_value(&mut reader, &mut open, &mut xml)?;
        if !find_next_value(&mut reader, &mut open, &mut xml)? {
            break;
        }
    }
    reader.finish()?;
    xml.push_str("</param></params>");
    xml.push_str(CLOSING);
    Ok(xml.into_bytes())
}

enum Container {
    Array,
    EmptyStruct,
    /// A struct with a member that has yet to be closed.
    Struct,
}

/// Writes a whole scalar, or the opening of a container.
fn start_value(reader: &mut Reader, open: &mut Vec<Container>, xml: &mut String) -> Result<(), Malformed> {
    match reader.peek()? {
        Token::Object => {
            reader.open()?;
            open.push(Container::EmptyStruct);
            xml.push_str("<value><struct>");
        }
        Token::Array => {
            reader.open()?;
            open.push(Container::Array);
            xml.push_str("<value><array><data>");
        }
        Token::String => push_string(xml, &reader.string()?.decoded()),
        Token::Number => push_number(xml, reader.skip()?),
        Token::True => reader.skip().map(|_| xml.push_str("<value><boolean>1</boolean></value>"))?,
        Token::False | Token::Null => reader.skip().map(|_| xml.push_str("<value><boolean>0</boolean></value>"))?,
    }
    Ok(())
}

/// Closes what has ended, and says whether a value follows.
fn find_next_value(reader: &mut Reader, open: &mut Vec<Container>, xml: &mut String) -> Result<bool, Malformed> {
    while let Some(container) = open.last_mut() {
        if matches!(container, Container::Array) {
            if reader.next_item()? {
                return Ok(true);
            }
            xml.push_str("</data></array></value>");
        } else {
            if matches!(container, Container::Struct) {
                xml.push_str("</member>");
            }
            if let Some(key) = reader.next_key()? {
                *container = Container::Struct;
                xml.push_str("<member><name>");
                push_text(xml, &key.decoded());
                xml.push_str("</name>");
                return Ok(true);
            }
            xml.push_str("</struct></value>");
        }
        open.pop();
    }
    Ok(false)
}

fn push_number(xml: &mut String, number: &str) {
    let (opening, closing) = if number.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        ("<value><double>", "</double></value>")
    } else if number.len() < 10 || number.parse::<i32>().is_ok() {
        ("<value><int>", "</int></value>")
    } else {
        ("<value><i8>", "</i8></value>")
    };
    xml.push_str(opening);
    xml.push_str(number);
    xml.push_str(closing);
}

fn push_string(xml: &mut String, text: &str) {
    xml.push_str("<value><string>");
    push_text(xml, text);
    xml.push_str("</string></value>");
}

/// Characters that XML cannot carry are dropped, as Odoo drops them.
fn push_text(xml: &mut String, text: &str) {
    // 0xef starts U+FFFE and U+FFFF. Without an early exit, the compiler checks many bytes at a time.
    if !text.bytes().fold(false, |found, byte| found | (byte < b' ') | matches!(byte, b'&' | b'<' | b'>' | 0xef)) {
        return xml.push_str(text);
    }
    for character in text.chars() {
        match character {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '\t' | '\n' | '\r' => xml.push(character),
            ..' ' | '\u{fffe}' | '\u{ffff}' => {}
            _ => xml.push(character),
        }
    }
}

/// A fault of `/xmlrpc/2`, whose code is a number.
pub fn write_fault(fault: &Fault) -> String {
    let (code, text) = match fault.name.as_str() {
        Fault::ACCESS_DENIED => ("3", fault.message.clone()),
        Fault::ACCESS_ERROR => ("4", fault.message.clone()),
        _ if is_for_users(fault) => ("2", fault.message.clone()),
        name => ("1", format!("{}: {}", name.trim_start_matches("builtins."), fault.message)),
    };
    fault_document(|xml| push_number(xml, code), &text)
}

/// A fault of `/xmlrpc`, whose code is text.
pub fn write_legacy_fault(fault: &Fault) -> String {
    let warning = |kind: &str| (format!("warning -- {kind}\n\n{}", fault.message), "");
    let (code, text) = match fault.name.as_str() {
        Fault::ACCESS_DENIED => ("AccessDenied".to_owned(), fault.message.as_str()),
        Fault::ACCESS_ERROR => warning("AccessError"),
        Fault::MISSING_ERROR => warning("MissingError"),
        "odoo.exceptions.RedirectWarning" => warning("Warning"),
        _ if is_for_users(fault) => warning("UserError"),
        name => (fault.message.clone(), name),
    };
    fault_document(|xml| push_string(xml, &code), text)
}

fn is_for_users(fault: &Fault) -> bool {
    fault.name.starts_with("odoo.exceptions.")
}

fn fault_document(push_code: impl FnOnce(&mut String), text: &str) -> String {
    let mut xml = String::from(OPENING);
    xml.push_str("<fault><value><struct><member><name>faultCode</name>");
    push_code(&mut xml);
    xml.push_str("</member><member><name>faultString</name>");
    push_string(&mut xml, text);
    xml.push_str("</member></struct></value></fault>");
    xml.push_str(CLOSING);
    xml
}
