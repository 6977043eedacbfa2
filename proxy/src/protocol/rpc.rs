//! The services `common`, `object` and `db`, which XML-RPC and JSON-RPC share.

use odoo_firewall_rules::{Call, Code, Style};
use serde_json::{Map, Value};

use super::members::{Members, keywords};
use super::quoted;
use super::request::{Operation, Probe, Request, Task};
use crate::protocol::{Claim, Failure, Proof};

pub(super) fn decode(service: &str, method: &str, arguments: Vec<Value>) -> Result<Request, Failure> {
    let probe = match (service, method) {
        ("object", "execute_kw") => return execute(arguments, true),
        ("object", "execute") => return execute(arguments, false),
        ("common", "login" | "authenticate") => {
            return login(Members::by_position(&["db", "login", "password"], arguments), Operation::Login);
        }
        ("common", "version") => Probe::Version,
        ("db", "server_version") => Probe::VersionText,
        ("db", "list") => Probe::Databases,
        ("db", "db_exist") => Probe::DatabaseExists(Members::by_position(&["db"], arguments).text("db")?),
        _ => {
            let message = format!(
                "The firewall does not pass {}. It serves logins, versions, object.execute and object.execute_kw; \
                 manage databases on Odoo itself.",
                quoted(&format!("{service}.{method}"))
            );
            return Err(Failure::refused(Code::RouteNotAllowed, message));
        }
    };
    Ok(Request { database: None, operation: Operation::Probe(probe) })
}

pub(super) fn login(mut members: Members, operation: fn(Proof) -> Operation) -> Result<Request, Failure> {
    let database = Some(members.text("db")?);
    let proof = Proof { claim: Claim::Login(members.text("login")?), secret: members.text("password")?.into() };
    Ok(Request { database, operation: operation(proof) })
}

fn execute(arguments: Vec<Value>, with_keywords: bool) -> Result<Request, Failure> {
    let mut rest = arguments.into_iter();
    let mut text = |name: &str| match rest.next() {
        Some(Value::String(text)) => Ok(text),
        Some(uid) if name == "uid" => Ok(uid.to_string()),
        _ => Err(Failure::bad_request(format!(
            "Expected text as `{name}`. The arguments are db, uid, password, model, method, and then the method's own."
        ))),
    };
    let (database, uid, secret) = (text("db")?, text("uid")?, text("password")?);
    let (model, method) = (text("model")?, text("method")?);
    // A client that ignores a failed login goes on with `false` as its uid.
    let uid = uid.parse().map_err(|_| {
        Failure::refused(Code::Unauthenticated, "The uid is not a whole number. Check that the login succeeded.")
    })?;
    let (args, kwargs) = if with_keywords { list_and_keywords(rest)? } else { (rest.collect(), Map::new()) };
    let proof = Proof { claim: Claim::Uid(uid), secret: secret.into() };
    let call = Call { model, method, args, kwargs, style: Style::Positional };
    Ok(Request { database: Some(database), operation: Operation::Run(proof, Task::Call(call)) })
}

fn list_and_keywords(mut rest: impl Iterator<Item = Value>) -> Result<(Vec<Value>, Map<String, Value>), Failure> {
    match (rest.next(), keywords(rest.next()), rest.next()) {
        (Some(Value::Array(args)), Some(kwargs), None) => Ok((args, kwargs)),
        _ => Err(Failure::bad_request(
            "After the method's name, execute_kw takes a list of arguments and, if needed, a dictionary of keywords.",
        )),
    }
}
