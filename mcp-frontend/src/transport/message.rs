//! Holds what a client sent to the limits before it is parsed, in the same way on every transport.

use std::borrow::Cow;

use http::StatusCode;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, RequestId};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::load::{Amount, Share};
use super::refusal::{Addressee, Refusal};
use crate::extent;
use crate::limits::{CALLS_IN_FLIGHT, ID_BYTES, INITIALIZE_BYTES, INITIALIZE_VALUES, MESSAGE_VALUES, NESTING};

pub enum Received<'a> {
    One(Envelope<'a>),
    /// MCP 2025-03-26 lets a client send several messages as one list.
    Batch(Vec<Envelope<'a>>),
}

/// The outside of one message. Reading it neither recurses nor copies.
#[derive(Deserialize)]
#[serde(expecting = "a JSON-RPC object")]
pub struct Envelope<'a> {
    #[serde(skip)]
    pub text: &'a [u8],
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    id: Option<&'a RawValue>,
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, alias = "error", default, deserialize_with = "even_null")]
    result: Option<&'a RawValue>,
}

fn even_null<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<&'a RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

/// Counts the message as in flight, if it is within the limits.
pub fn admit<'a>(text: &'a [u8], share: &mut Share) -> Result<Received<'a>, Refusal> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    let mut amount = Amount { calls: 0, bytes: text.len(), values: extent::values(text) };
    if !text.starts_with(b"[") {
        let envelope = Envelope::open(text)?;
        amount.calls = envelope.is_request().into();
        let admitted = within_limits(text, amount.values).and_then(|()| share.grow_to(amount));
        admitted.map_err(|refusal| refusal.addressed(envelope.sender()))?;
        return Ok(Received::One(envelope));
    }
    within_limits(text, amount.values)?;
    let parts: Vec<&RawValue> = serde_json::from_slice(text).map_err(Refusal::unreadable)?;
    if !(1..=CALLS_IN_FLIGHT).contains(&parts.len()) {
        return Err(Refusal::invalid(format!("A JSON-RPC batch must have 1 to {CALLS_IN_FLIGHT} messages.")));
    }
    let batch = parts.iter().map(|part| Envelope::open(part.get().as_bytes())).collect::<Result<Vec<_>, _>>()?;
    if batch.iter().any(Envelope::opens_a_session) {
        return Err(Refusal::invalid("initialize cannot be part of a batch."));
    }
    share.grow_to(Amount { calls: batch.len(), ..amount })?;
    Ok(Received::Batch(batch))
}

fn within_limits(text: &[u8], values: usize) -> Result<(), Refusal> {
    if values > NESTING && extent::nesting(text) > NESTING {
        return Err(Refusal::invalid(format!("A message may nest {NESTING} levels at most.")));
    }
    if values > MESSAGE_VALUES {
        let message = format!("A message may hold {MESSAGE_VALUES} values at most. Send fewer at once.");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(())
}

impl<'a> Envelope<'a> {
    fn open(text: &'a [u8]) -> Result<Self, Refusal> {
        let envelope = Self { text, ..serde_json::from_slice(text).map_err(Refusal::unreadable)? };
        if envelope.id.is_some_and(|id| id.get().len() > ID_BYTES) {
            return Err(Refusal::invalid(format!("An id may have {ID_BYTES} bytes at most.")));
        }
        if envelope.opens_a_session() && (text.len() > INITIALIZE_BYTES || extent::values(text) > INITIALIZE_VALUES) {
            let limits = format!("{} KiB and {INITIALIZE_VALUES} values", INITIALIZE_BYTES >> 10);
            let refusal = Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("initialize may have {limits} at most."));
            return Err(refusal.addressed(envelope.sender()));
        }
        Ok(envelope)
    }

    pub fn opens_a_session(&self) -> bool {
        self.method.as_deref() == Some("initialize")
    }

    fn is_request(&self) -> bool {
        self.method.is_some() && self.id.is_some()
    }

    fn id(&self) -> Option<RequestId> {
        serde_json::from_str(self.id?.get()).ok()
    }

    pub fn sender(&self) -> Addressee {
        match (&self.method, self.id, self.result) {
            (Some(_), None, _) | (None, _, Some(_)) => Addressee::Nobody,
            _ => self.id().map_or(Addressee::Unknown, Addressee::Request),
        }
    }

    pub fn parse(&self) -> Result<ClientJsonRpcMessage, Refusal> {
        let message = self.tool_call().map_or_else(|| serde_json::from_slice(self.text), Ok);
        message.map_err(|error| Refusal::unreadable(error).addressed(self.sender()))
    }

    /// rmcp finds a request's kind by trying each on a copy of the message, and a tool call is the fourteenth.
    fn tool_call(&self) -> Option<ClientJsonRpcMessage> {
        if self.method.as_deref()? != "tools/call" || self.jsonrpc?.get() != r#""2.0""# || self.result.is_some() {
            return None;
        }
        let params: CallToolRequestParams =
            serde_json::from_str(Some(self.params?.get()).filter(|params| params.starts_with('{'))?).ok()?;
        let mut call = CallToolRequest::new(params);
        if let Some(meta) = call.params.meta.take() {
            call.extensions.insert(meta);
        }
        Some(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(call), self.id()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rmcp::model::GetMeta;
    use serde_json::json;

    #[test]
    fn a_tool_call_is_read_as_rmcp_reads_it() {
        let cases = [
            (json!({}), true),
            (json!({"id": "a", "params": {"name": "x", "arguments": {"a": [1.5, null]}, "more": 1}}), true),
            (json!({"params": {"name": "x", "_meta": {"progressToken": 1}, "requestState": "s"}}), true),
            (json!({"params": {"name": "x", "inputResponses": {"confirm": {"action": "accept"}}}}), true),
            (json!({"params": {"name": "x", "arguments": null}}), false),
            (json!({"params": [null, "x"]}), false),
            (json!({"jsonrpc": "1.0"}), false),
            (json!({"id": null}), false),
            (json!({"error": null}), false),
        ];
        let described = |message: Option<ClientJsonRpcMessage>| match &message {
            Some(ClientJsonRpcMessage::Request(call)) => json!([message, call.request.get_meta()]),
            _ => json!(message),
        };
        for (changes, is_read_directly) in cases {
            let mut message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "x"}});
            message.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let text = message.to_string();
            let envelope = Envelope::open(text.as_bytes()).ok().unwrap();
            assert_eq!(envelope.tool_call().is_some(), is_read_directly, "{text}");
            assert_eq!(described(envelope.parse().ok()), described(serde_json::from_str(&text).ok()), "{text}");
        }
    }
}
