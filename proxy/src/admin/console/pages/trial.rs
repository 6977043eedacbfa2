//! Decides a pasted call as a role would, and sends nothing.

use std::sync::Arc;

use askama::Template;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use odoo_firewall_rules::{Call, Caller, Decision, Permit, Role, Rules, Style};
use serde_json::{Value, json};

use super::{PageContext, Problem, Reply, Viewer};
use crate::protocol::{self, Cause, Envelope, Failure, Operation, Route, Task};

const EXAMPLE: &str = r#"{
  "model": "res.partner",
  "method": "search_read",
  "args": [[["is_company", "=", true]]],
  "kwargs": {"fields": ["name", "city", "email"]}
}"#;

#[derive(Template)]
#[template(path = "trial.html")]
struct Trial<'a> {
    viewer: &'a Viewer,
    roles: Vec<String>,
    role: &'a str,
    call: &'a str,
    finding: Option<Finding>,
}

#[derive(Default)]
struct Finding {
    verdict: &'static str,
    tone: &'static str,
    message: String,
    facts: Vec<(&'static str, String)>,
    rewritten: String,
}

pub fn show(context: &PageContext, is_post: bool) -> Result<Reply, Problem> {
    let role = context.chosen_role()?;
    let call = if is_post { context.form.get("call") } else { EXAMPLE };
    let finding = is_post.then(|| {
        let permit = read_call(call.trim(), context.app.odoo.version().major)
            .and_then(|call| decide(&context.rules, role, call));
        permit.map_or_else(refused, |permit| allowed(&permit))
    });
    let trial = Trial { viewer: context.viewer(), roles: context.role_names(), role: role.name(), call, finding };
    Ok(context.page("Try a call", &trial))
}

/// The text goes through the decoder that real calls go through.
fn read_call(text: &str, odoo_version: u32) -> Result<Call, Failure> {
    let text = text.strip_prefix("POST").map_or(text, str::trim_start);
    let (path, body) = if text.starts_with('<') {
        ("/xmlrpc/2/object", text)
    } else if !text.starts_with('{') {
        text.split_once(char::is_whitespace).unwrap_or((text, ""))
    } else if serde_json::from_str::<Value>(text).is_ok_and(|body| body.get("params").is_some()) {
        ("/jsonrpc", text)
    } else {
        ("/firewall/v1/call", text)
    };
    let not_a_call =
        || Failure::bad_request("This is not one call of a model's method. Paste it in one of the listed forms.");
    let request = Request::post(path).header(AUTHORIZATION, "Bearer none").header(CONTENT_TYPE, "application/json");
    let (head, ()) = request.body(()).map_err(|_| not_a_call())?.into_parts();
    let route = Some(Route::of(&head.method, head.uri.path()))
        .filter(|route| *route != Route::Refused)
        .ok_or_else(not_a_call)?;
    let mut envelope = Envelope::new(route.protocol(), odoo_version);
    match protocol::decode(route, &head, body.trim().as_bytes(), &mut envelope)?.operation {
        Operation::Run(_, Task::Call(call) | Task::Preview(call)) => Ok(call),
        _ => Err(not_a_call()),
    }
}

/// With no caller to ask Odoo about, "all fields" means all that the model has.
fn decide(rules: &Rules, role: &Arc<Role>, call: Call) -> Result<Permit, Failure> {
    let schema = rules.schema();
    let fields = schema.model(&call.model).into_iter().flat_map(|model| schema.fields(model));
    let fields: Vec<_> = fields.filter(|field| field.described).map(|field| field.name.clone()).collect();
    match role.decide(call, Caller { readable_fields: Some(&fields), ..Caller::default() }) {
        Decision::Permit(permit) => Ok(permit),
        Decision::Refusal(refusal) => Err(refusal.into()),
        Decision::NeedsFields(_) => Err(Failure::bad_request("Name the fields that the call should read.")),
    }
}

fn allowed(permit: &Permit) -> Finding {
    let Call { model, method, args, kwargs, style } = permit.call();
    let rewritten = match style {
        Style::Named => format!("/json/2/{model}/{method}\n{}", a_member_a_line(&json!(kwargs))),
        Style::Positional => {
            a_member_a_line(&json!({"model": model, "method": method, "args": args, "kwargs": kwargs}))
        }
    };
    let writes = permit.writes().iter().map(|write| format!("{} {}", write.action.as_str(), write.model));
    let checks = permit.record_checks().iter().map(|check| check.model.as_str());
    let objections = permit.observations().iter().filter_map(|observation| observation.objection.as_deref());
    let facts = vec![
        ("Deciding rule", permit.rule().to_owned()),
        ("Held by", permit.approval().unwrap_or_default().to_owned()),
        ("Hidden fields left out", permit.hidden_fields().join(", ")),
        ("Writes that go on record", writes.collect::<Vec<_>>().join(", ")),
        ("Records first checked against a filter", checks.collect::<Vec<_>>().join(", ")),
        ("Passes only because the role is watched", objections.collect::<Vec<_>>().join(" ")),
    ];
    let (verdict, tone) = if permit.approval().is_some() { ("Held for approval", "warn") } else { ("Allowed", "good") };
    Finding { verdict, tone, facts, rewritten, ..Finding::default() }
}

fn a_member_a_line(object: &Value) -> String {
    let members = object.as_object().into_iter().flatten().map(|(name, value)| format!("  {}: {value}", json!(name)));
    format!("{{\n{}\n}}", members.collect::<Vec<_>>().join(",\n"))
}

fn refused(failure: Failure) -> Finding {
    let message = failure.to_fault().message;
    let rule = if let Cause::Refused(refusal) = failure.cause { refusal.rule } else { None };
    let facts = vec![("Deciding rule", rule.unwrap_or_default())];
    Finding { verdict: "Refused", tone: "bad", message, facts, ..Finding::default() }
}
