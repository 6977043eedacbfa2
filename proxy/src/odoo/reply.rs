//! Takes the result or the error out of Odoo's HTTP reply, without parsing the result.

use bytes::Bytes;
use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::error::{Fault, OdooError};

/// The text of a result. It is checked by whoever reads it, so that a large one is scanned only once.
#[derive(Clone, Debug)]
pub struct Reply(Bytes);

#[derive(Deserialize)]
struct Exception {
    name: String,
    message: String,
    #[serde(default)]
    debug: String,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "jsonrpc")]
    _version: String,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<EnvelopeError>,
}

#[derive(Deserialize)]
struct EnvelopeError {
    data: Exception,
}

impl Reply {
    pub fn new(json: impl Into<Bytes>) -> Self {
        Self(json.into())
    }

    pub fn json(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, OdooError> {
        // serde's message would quote the result, which may hold hidden values.
        serde_json::from_slice(&self.0).map_err(|_| OdooError::Unknown("Odoo's result has an unexpected form".into()))
    }

    pub(super) fn from_json2(status: StatusCode, body: Bytes) -> Result<Self, OdooError> {
        if status == StatusCode::OK {
            return Ok(Self(body));
        }
        let Exception { name, message, debug } = serde_json::from_slice(&body).map_err(|_| not_from_odoo(status))?;
        Err(OdooError::Fault(Fault { name, message, status: status.as_u16(), debug }))
    }

    pub(super) fn from_json_rpc(status: StatusCode, body: Bytes) -> Result<Self, OdooError> {
        if status != StatusCode::OK {
            return Err(not_from_odoo(status));
        }
        if let Some(result) = result_in_usual_envelope(&body) {
            return Ok(Self(body.slice_ref(result)));
        }
        match serde_json::from_slice(&body).map_err(|_| not_from_odoo(status))? {
            Envelope { error: Some(EnvelopeError { data }), .. } => {
                Err(OdooError::Fault(Fault { debug: data.debug, ..Fault::named(data.name, data.message) }))
            }
            Envelope { result: Some(result), .. } => Ok(Self(body.slice_ref(result.get().as_bytes()))),
            // Odoo leaves `result` out when a method returns None.
            Envelope { result: None, .. } => Ok(Self::new("null")),
        }
    }
}

/// Odoo writes the result last, so its bounds are known without reading it.
fn result_in_usual_envelope(body: &[u8]) -> Option<&[u8]> {
    const OPENING: [&str; 11] = ["{", "\"jsonrpc\"", ":", "\"2.0\"", ",", "\"id\"", ":", "1", ",", "\"result\"", ":"];
    let rest = OPENING.iter().try_fold(body, |rest, token| rest.trim_ascii_start().strip_prefix(token.as_bytes()))?;
    Some(rest.trim_ascii().strip_suffix(b"}")?.trim_ascii_end())
}

fn not_from_odoo(status: StatusCode) -> OdooError {
    let cause = format!("Odoo's address answered HTTP {status} with something that is not an answer of Odoo's API");
    // A web server in front gives these instead of passing the request on. After any other, Odoo may have run it.
    if matches!(status.as_u16(), 301 | 308 | 401 | 403 | 404 | 405 | 413 | 429) {
        OdooError::NotSent(cause)
    } else {
        OdooError::Unknown(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(status: u16, body: &'static str) -> String {
        match Reply::from_json_rpc(StatusCode::from_u16(status).unwrap(), body.into()) {
            Ok(reply) => String::from_utf8(reply.json().to_vec()).unwrap(),
            Err(OdooError::Fault(fault)) => format!("fault {} {}", fault.status, fault.message),
            Err(OdooError::NotSent(_)) => "not sent".into(),
            Err(OdooError::Unknown(_)) => "unknown".into(),
        }
    }

    #[test]
    fn a_json_rpc_reply_is_a_result_a_fault_or_neither() {
        let fault = r#"{"jsonrpc":"2.0","error":{"data":{"name":"odoo.exceptions.UserError","message":"No"}}}"#;
        for (status, body, expected) in [
            (200, r#"{"jsonrpc": "2.0", "id": 1, "result": [{"id": 1}]}"#, r#"[{"id": 1}]"#),
            (200, r#"{"result": false, "jsonrpc": "2.0", "id": 1}"#, "false"),
            (200, r#"{"jsonrpc": "2.0", "id": 1}"#, "null"),
            (200, fault, "fault 422 No"),
            (200, "{}", "unknown"),
            (200, "<html>Maintenance</html>", "unknown"),
            (301, "<html>Moved</html>", "not sent"),
            (502, "<html>Bad gateway</html>", "unknown"),
        ] {
            assert_eq!(outcome(status, body), expected, "{body}");
        }
    }
}
