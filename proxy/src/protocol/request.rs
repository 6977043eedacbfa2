//! Turns a request of any protocol into what it asks for.

use http::request::Parts;
use odoo_firewall_rules::{Call, Code, Style};
use serde_json::{Map, Value};

use super::members::Members;
use super::response::Envelope;
use super::route::{Route, WebRoute};
use super::{headers, own_api, quoted, rpc, strict_json, web, xmlrpc};
use crate::protocol::{Failure, Proof};

const LONGEST_ID: usize = 1024;

#[derive(Debug)]
pub struct Request {
    /// The database that the client named, if it named one.
    pub database: Option<String>,
    pub operation: Operation,
}

#[derive(Debug)]
pub enum Operation {
    /// Needs no login.
    Probe(Probe),
    /// Asks for the uid, and takes `false` for an answer.
    Login(Proof),
    OpenSession(Proof),
    CloseSession(Proof),
    Run(Proof, Task),
}

#[derive(Debug)]
pub struct Batch {
    pub operations: Vec<Call>,
    pub atomic: bool,
    pub preview: bool,
}

#[derive(Debug)]
pub enum Probe {
    /// As `common.version`.
    Version,
    /// As `db.server_version`.
    VersionText,
    /// As `/web/version`.
    WebVersion,
    Databases,
    DatabaseExists(String),
}

/// What an identified caller may ask for.
#[derive(Debug)]
pub enum Task {
    Call(Call),
    Preview(Call),
    Batch(Batch),
    Models,
    Fields(String),
    Me,
    SessionInfo,
    Documentation(Option<String>),
}

/// Also notes in `envelope` what the response needs from the request, as soon as that is known.
pub fn decode(route: Route, head: &Parts, body: &[u8], envelope: &mut Envelope) -> Result<Request, Failure> {
    let headers = &head.headers;
    headers::require_uncompressed(headers)?;
    let operation = match route {
        Route::Json2 { model, method } => {
            require_json2(envelope)?;
            let proof = headers::bearer(headers)?;
            headers::require_json(headers)?;
            let kwargs = if body.is_empty() {
                Map::new()
            } else {
                Members::of("the body", strict_json::parse(body)?)?.into_map()
            };
            Operation::Run(proof, Task::Call(Call { model, method, args: Vec::new(), kwargs, style: Style::Named }))
        }
        Route::JsonRpc => {
            let mut params = json_rpc_params(head, body, envelope)?;
            return rpc::decode(&params.text("service")?, &params.text("method")?, params.list("args")?);
        }
        Route::XmlRpc { service, .. } => {
            let (method, arguments) = xmlrpc::read_call(body)?;
            return rpc::decode(&service, &method, arguments);
        }
        Route::Web(route) => {
            envelope.in_session = route != WebRoute::Authenticate;
            return web::decode(&route, headers, json_rpc_params(head, body, envelope)?);
        }
        Route::Own(route) => {
            Operation::Run(headers::bearer_or_basic(headers)?, own_api::decode(route, body, envelope)?)
        }
        Route::Version => Operation::Probe(Probe::WebVersion),
        Route::Documentation { model } => {
            require_json2(envelope)?;
            Operation::Run(headers::bearer(headers)?, Task::Documentation(model))
        }
        Route::Refused => return Err(route_refused(head)),
    };
    let database = headers::single(headers, &headers::DATABASE)?.filter(|name| !name.is_empty());
    Ok(Request { database: database.map(str::to_owned), operation })
}

fn json_rpc_params(head: &Parts, body: &[u8], envelope: &mut Envelope) -> Result<Members, Failure> {
    let mut members = Members::of("the body", strict_json::parse(body)?)?;
    // Each answer repeats the id, even to a stranger.
    envelope.json_rpc_id = match members.take("id").unwrap_or_default() {
        Value::String(id) if id.len() <= LONGEST_ID => id.into(),
        id @ (Value::Null | Value::Bool(_) | Value::Number(_)) => id,
        other => {
            let code = if other.is_string() { Code::TooLarge } else { Code::BadRequest };
            return Err(Failure::refused(
                code,
                format!("Send `id` as a number, or text of {LONGEST_ID} bytes at most."),
            ));
        }
    };
    headers::require_json(&head.headers)?;
    Members::of("`params`", members.object("params")?.into())
}

fn require_json2(envelope: &Envelope) -> Result<(), Failure> {
    match envelope.odoo_version {
        19.. => Ok(()),
        old => {
            let message = format!("This route came with Odoo 19, and this is Odoo {old}. Use /jsonrpc or /xmlrpc/2.");
            Err(Failure { status: Some(404), ..Failure::refused(Code::RouteNotAllowed, message) })
        }
    }
}

/// Only the first two segments are repeated: later ones, like the query, can hold an access token.
fn route_refused(head: &Parts) -> Failure {
    let start: Vec<&str> = head.uri.path().splitn(4, '/').take(3).collect();
    let request = quoted(&format!("{} {}", head.method, start.join("/")));
    let message = format!(
        "The request that starts {request} is not one that the firewall passes. It serves only Odoo's API: POST to \
         /json/2/<model>/<method>, /jsonrpc, /xmlrpc/2/<service>, /web/dataset/call_kw or /firewall/v1/call."
    );
    Failure::refused(Code::RouteNotAllowed, message)
}
