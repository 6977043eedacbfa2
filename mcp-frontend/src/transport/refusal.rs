//! Why a message goes no further: a JSON-RPC error, and the status that it has over HTTP.

use http::StatusCode;
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, JsonRpcError, RequestId};

use crate::limits::{MESSAGE_BYTES, MIB};

pub struct Refusal {
    pub status: StatusCode,
    code: ErrorCode,
    message: String,
    pub to: Addressee,
}

#[derive(Clone)]
pub enum Addressee {
    Request(RequestId),
    /// What was sent, or its id, cannot be told.
    Unknown,
    /// JSON-RPC has no answer to a notification or a response. Only HTTP can refuse one.
    Nobody,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = if status.is_server_error() { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        Self { status, code, message: message.into(), to: Addressee::Unknown }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unreadable(error: serde_json::Error) -> Self {
        let refusal = Self::invalid(format!("This is no MCP message: {:.200}.", error.to_string()));
        if error.is_data() { refusal } else { Self { code: ErrorCode::PARSE_ERROR, ..refusal } }
    }

    pub fn too_large() -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, format!("A message may have {} MiB at most.", MESSAGE_BYTES / MIB))
    }

    /// Another caller's session is reported like one that has ended.
    pub fn no_session() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no such session. Open a new one.")
    }

    pub fn addressed(self, to: Addressee) -> Self {
        Self { to, ..self }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let id = if let Addressee::Request(id) = &self.to { Some(id.clone()) } else { None };
        let error = JsonRpcError::new(id, ErrorData::new(self.code, self.message.clone(), None));
        serde_json::to_vec(&error).unwrap_or_default()
    }
}
