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

    /// The id in a list of one id. Anything else stays as it is.
    pub(super) fn only_item(self) -> Self {
        self.parse::<[i64; 1]>().map_or(self, |[id]| Self::new(id.to_string()))
    }

    pub(super) fn from_json2(status: StatusCode, body: Bytes) -> Result<Self, OdooError> {
        if status == StatusCode::OK {
            // A page that a web server gives in Odoo's place starts like no JSON value.
            let is_json = body.trim_ascii_start().first().is_some_and(|first| b"[{\"tfnNI-0123456789".contains(first));
            return if is_json { Ok(Self(body)) } else { Err(OdooError::Foreign(status)) };
        }
        let exception: Exception = serde_json::from_slice(&body).map_err(|_| OdooError::Foreign(status))?;
        let Exception { name, message, debug } = exception;
        // Gateways have errors in JSON too. Odoo names a Python class with its module, and gives none of their statuses.
        if !name.contains('.') || matches!(status.as_u16(), ..400 | 502..) {
            return Err(OdooError::Foreign(status));
        }
        Err(OdooError::Fault(Fault { name, message, status: status.as_u16(), debug, over_json_rpc: false }))
    }

    pub(super) fn from_json_rpc(status: StatusCode, body: Bytes) -> Result<Self, OdooError> {
        if status != StatusCode::OK {
            return Err(OdooError::Foreign(status));
        }
        if let Some(result) = result_in_usual_envelope(&body) {
            return Ok(Self(body.slice_ref(result)));
        }
        match serde_json::from_slice(&body).map_err(|_| OdooError::Foreign(status))? {
            Envelope { error: Some(EnvelopeError { data }), .. } => {
                let fault = Fault::named(data.name, data.message);
                Err(OdooError::Fault(Fault { debug: data.debug, over_json_rpc: true, ..fault }))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(status: u16, body: &'static str) -> String {
        match Reply::from_json_rpc(StatusCode::from_u16(status).unwrap(), body.into()) {
            Ok(reply) => String::from_utf8(reply.json().to_vec()).unwrap(),
            Err(OdooError::Fault(fault)) => format!("fault {} {}", fault.status, fault.message),
            Err(error) if error.is_unsent() => "not sent".into(),
            Err(_) => "unknown".into(),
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
            (413, "<html>Too large</html>", "not sent"),
            (405, "<html>Not allowed</html>", "unknown"),
            (502, "<html>Bad gateway</html>", "unknown"),
        ] {
            assert_eq!(outcome(status, body), expected, "{body}");
        }
    }
}
