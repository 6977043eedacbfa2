//! Puts an answer or a failure in the shape of the client's protocol.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use odoo_firewall_net::memory;
use odoo_firewall_rules::{Code, Refusal};
use serde_json::{Value, json};

use super::xmlrpc;
use crate::odoo::Fault;
use crate::protocol::{Answer, Failure, Protocol};

pub type Response = http::Response<Bytes>;

const APPROVAL_ID: HeaderName = HeaderName::from_static("firewall-approval-id");
const ERROR: HeaderName = HeaderName::from_static("firewall-error");
const FIRST_CALL: HeaderName = HeaderName::from_static("firewall-first-call");
const HAS_MORE: HeaderName = HeaderName::from_static("firewall-has-more");
const HIDDEN_FIELDS: HeaderName = HeaderName::from_static("firewall-hidden-fields");
const REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");
const TRUE: HeaderValue = HeaderValue::from_static("true");

/// Proxies in front give a response's headers about 4 KiB in all.
const LONGEST_FIELD_LIST: usize = 3000;

/// What a response must know about its request.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub protocol: Protocol,
    pub odoo_version: u32,
    pub(super) json_rpc_id: Value,
    /// The request relies on a cookie, so failing to authenticate means that the session is over.
    pub(super) in_session: bool,
    /// The member under which the firewall's own API gives the answer, unless it is the whole body.
    pub(super) member: Option<&'static str>,
}

impl Envelope {
    pub fn new(protocol: Protocol, odoo_version: u32) -> Self {
        Self { protocol, odoo_version, json_rpc_id: Value::Null, in_session: false, member: None }
    }

    pub fn answer(&self, answer: Answer) -> Response {
        let Answer { json, has_more, hidden_fields, replayed, cookie, .. } = answer;
        let body = match (self.protocol, self.member) {
            (Protocol::XmlRpc | Protocol::LegacyXmlRpc, _) => match xmlrpc::write_result(&json) {
                Ok(xml) => memory::derived(json, xml),
                Err(malformed) => return self.failure(&Refusal::from(malformed).into()),
            },
            (Protocol::JsonRpc | Protocol::Web, _) => {
                wrap(&format!(r#"{{"jsonrpc":"2.0","id":{},"result":"#, self.json_rpc_id), json)
            }
            (_, Some(member)) => wrap(&format!(r#"{{"{member}":"#), json),
            (_, None) => json,
        };
        let mut response = self.response(body);
        let headers = response.headers_mut();
        set_text(headers, HIDDEN_FIELDS, field_list(&hidden_fields));
        headers.extend(cookie.map(|cookie| (http::header::SET_COOKIE, cookie)));
        if has_more {
            headers.insert(HAS_MORE, TRUE);
        }
        if replayed {
            headers.insert(REPLAYED, TRUE);
        }
        response
    }

    pub fn failure(&self, failure: &Failure) -> Response {
        let fault = failure.to_fault();
        let mut response = match self.protocol {
            Protocol::XmlRpc => self.response(xmlrpc::write_fault(&fault).into()),
            Protocol::LegacyXmlRpc => self.response(xmlrpc::write_legacy_fault(&fault).into()),
            Protocol::JsonRpc | Protocol::Web => self.json_rpc_error(fault, failure),
            Protocol::Json2 | Protocol::Firewall => self.json2_error(fault, failure),
        };
        let headers = response.headers_mut();
        if let Some(code) = failure.code() {
            headers.insert(ERROR, HeaderValue::from_static(code.as_str()));
        }
        if let Some(seconds) = failure.retry_after {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if let Some(state) = failure.first_call {
            headers.insert(FIRST_CALL, HeaderValue::from_static(state.as_str()));
        }
        set_text(headers, APPROVAL_ID, failure.approval_id.clone());
        if failure.replayed {
            headers.insert(REPLAYED, TRUE);
        }
        response
    }

    fn json2_error(&self, mut fault: Fault, failure: &Failure) -> Response {
        let status = StatusCode::from_u16(fault.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status == StatusCode::UNAUTHORIZED {
            fault.name = "werkzeug.exceptions.Unauthorized".to_owned();
        }
        let mut body = exception(&fault);
        if let (Some(step), Some(members)) = (failure.step, body.as_object_mut()) {
            members.insert("step".to_owned(), step.into());
        }
        let mut response = self.response(body.to_string().into());
        *response.status_mut() = status;
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }

    fn json_rpc_error(&self, mut fault: Fault, failure: &Failure) -> Response {
        let (code, title) = if self.in_session && failure.code() == Some(Code::Unauthenticated) {
            fault.name = "odoo.http.SessionExpiredException".to_owned();
            (100, "Odoo Session Expired")
        } else {
            (if self.odoo_version >= 19 { 0 } else { 200 }, "Odoo Server Error")
        };
        let error = json!({"code": code, "message": title, "data": exception(&fault)});
        self.response(json!({"jsonrpc": "2.0", "id": self.json_rpc_id, "error": error}).to_string().into())
    }

    fn response(&self, body: Bytes) -> Response {
        let content_type = match self.protocol {
            Protocol::XmlRpc | Protocol::LegacyXmlRpc => const { HeaderValue::from_static("text/xml; charset=utf-8") },
            _ => const { HeaderValue::from_static("application/json; charset=utf-8") },
        };
        let mut response = Response::new(body);
        response.headers_mut().insert(CONTENT_TYPE, content_type);
        response
    }
}

fn exception(Fault { name, message, status, .. }: &Fault) -> Value {
    let arguments = if name.starts_with("werkzeug.") { json!([message, status]) } else { json!([message]) };
    json!({"name": name, "message": message, "arguments": arguments, "context": {}, "debug": ""})
}

fn wrap(opening: &str, json: Bytes) -> Bytes {
    let wrapped = [opening.as_bytes(), &json, b"}"].concat();
    memory::derived(json, wrapped)
}

fn set_text(headers: &mut HeaderMap, name: HeaderName, text: Option<String>) {
    if let Some(Ok(value)) = text.map(HeaderValue::try_from) {
        headers.insert(name, value);
    }
}

fn field_list(names: &[String]) -> Option<String> {
    let mut list = String::new();
    for name in names {
        if !list.is_empty() {
            list.push_str(", ");
        }
        if list.len() + name.len() > LONGEST_FIELD_LIST {
            list.push_str("...");
            break;
        }
        list.push_str(name);
    }
    Some(list).filter(|list| !list.is_empty())
}
