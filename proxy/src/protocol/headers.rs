//! The request headers that mean something to the firewall. None is passed on to Odoo.

use std::net::{IpAddr, SocketAddr};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use odoo_firewall_rules::Code;

use crate::protocol::limits::KEY_LENGTH;
use crate::protocol::{Claim, Failure, Proof};

pub(super) const DATABASE: HeaderName = HeaderName::from_static("x-odoo-database");
const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const PAGING: HeaderName = HeaderName::from_static("firewall-paging");

/// The text of a header that may appear once.
pub(super) fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<&'a str>, Failure> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| std::str::from_utf8(value.as_bytes())), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(text)), None) => Ok(Some(text.trim())),
        _ => Err(Failure::bad_request(format!("Send the header {name} once, as UTF-8 text."))),
    }
}

/// The client's address. Each trusted proxy vouches for the address before it, and nobody else for any.
pub fn client_address(headers: &HeaderMap, peer: IpAddr, trusted: &[IpNet]) -> IpAddr {
    let lines = headers.get_all(FORWARDED_FOR).iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map(|hop| {
        let hop = std::str::from_utf8(hop).ok()?.trim();
        hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|socket| socket.ip())).ok()
    });
    let mut address = peer.to_canonical();
    while trusted.iter().any(|network| network.contains(&address))
        && let Some(Some::<IpAddr>(hop)) = hops.next()
    {
        address = hop.to_canonical();
    }
    address
}

/// The key may be a string of RFC 8941, as the IETF draft has it, or bare, as most clients send it.
pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Failure> {
    let Some(text) = single(headers, &IDEMPOTENCY_KEY)? else { return Ok(None) };
    let key = text.strip_prefix('"').map_or_else(|| Some(text.to_owned()), unquoted);
    key.filter(|key| (1..=KEY_LENGTH).contains(&key.chars().count())).map(Some).ok_or_else(|| {
        Failure::bad_request(format!(
            "An Idempotency-Key is one text of 1 to {KEY_LENGTH} characters, bare or in quotes. A UUID will do."
        ))
    })
}

/// The text up to the closing quote. Only parameters may follow, and the draft gives none a meaning.
fn unquoted(after_quote: &str) -> Option<String> {
    let (mut text, mut rest) = (String::new(), after_quote.chars());
    loop {
        match rest.next()? {
            '"' => return matches!(rest.next(), None | Some(';')).then_some(text),
            '\\' => text.push(rest.next().filter(|escaped| matches!(escaped, '"' | '\\'))?),
            letter => text.push(letter),
        }
    }
}

pub fn wants_paging(headers: &HeaderMap) -> Result<bool, Failure> {
    match single(headers, &PAGING)? {
        Some(value) if value.eq_ignore_ascii_case("on") => Ok(true),
        Some(value) if !value.eq_ignore_ascii_case("off") => Err(Failure::bad_request("Firewall-Paging is on or off.")),
        _ => Ok(false),
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Result<Proof, Failure> {
    match authorization(headers, "bearer")? {
        Some(key) => Ok(Proof { claim: Claim::Bearer, secret: key.into() }),
        None => Err(unauthenticated("Send an API key or a firewall token, as `Authorization: Bearer <key>`.")),
    }
}

pub(super) fn bearer_or_basic(headers: &HeaderMap) -> Result<Proof, Failure> {
    let Some(encoded) = authorization(headers, "basic")? else { return bearer(headers) };
    let decoded = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    match decoded.as_deref().and_then(|pair| pair.split_once(':')) {
        Some((login, secret)) => Ok(Proof { claim: Claim::Login(login.to_owned()), secret: secret.into() }),
        None => Err(unauthenticated("Basic credentials are login:key in UTF-8, encoded as base64.")),
    }
}

fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Result<Option<&'a str>, Failure> {
    let parts = single(headers, &AUTHORIZATION)?.and_then(|value| value.split_once(' '));
    Ok(parts.filter(|(given, _)| given.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest.trim_start()))
}

fn unauthenticated(message: &str) -> Failure {
    Failure::refused(Code::Unauthenticated, message)
}

/// A web page cannot send this type to another site unasked, so it also keeps cookies from being ridden.
pub(super) fn require_json(headers: &HeaderMap) -> Result<(), Failure> {
    let media_type = single(headers, &CONTENT_TYPE)?.and_then(|value| value.split(';').next()).unwrap_or("").trim();
    if ["application/json", "application/json-rpc"].iter().any(|json| media_type.eq_ignore_ascii_case(json)) {
        return Ok(());
    }
    Err(unsupported("Send the body with `Content-Type: application/json`."))
}

pub(super) fn require_uncompressed(headers: &HeaderMap) -> Result<(), Failure> {
    match single(headers, &CONTENT_ENCODING)? {
        Some(encoding) if !encoding.eq_ignore_ascii_case("identity") => {
            Err(unsupported("Compressed bodies are not accepted. Send it without Content-Encoding."))
        }
        _ => Ok(()),
    }
}

fn unsupported(message: &str) -> Failure {
    Failure { status: Some(415), ..Failure::bad_request(message) }
}
