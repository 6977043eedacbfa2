//! The requests of `/firewall/v1`.

use odoo_firewall_rules::{Call, Style};
use serde_json::Value;

use super::members::Members;
use super::request::Task;
use super::response::Envelope;
use super::route::OwnRoute;
use super::strict_json;
use crate::protocol::{Batch, Failure};

pub(super) fn decode(route: OwnRoute, body: &[u8], envelope: &mut Envelope) -> Result<Task, Failure> {
    let members = || Members::of("the body", strict_json::parse(body)?);
    match route {
        OwnRoute::Call => {
            let mut members = members()?;
            let preview = members.flag("preview", false)?;
            envelope.member = Some(if preview { "preview" } else { "result" });
            call(members).map(if preview { Task::Preview } else { Task::Call })
        }
        OwnRoute::Batch => batch(members()?).map(Task::Batch),
        OwnRoute::Models => Ok(Task::Models),
        OwnRoute::Fields(model) => Ok(Task::Fields(model)),
        OwnRoute::Me => Ok(Task::Me),
    }
}

/// An object of `model`, `method`, `args` and `kwargs`, and nothing else.
pub(super) fn call(mut members: Members) -> Result<Call, Failure> {
    let (model, method) = (members.text("model")?, members.text("method")?);
    let (args, kwargs) = (members.list("args")?, members.object("kwargs")?);
    members.finish()?;
    Ok(Call { model, method, args, kwargs, style: Style::Positional })
}

fn batch(mut members: Members) -> Result<Batch, Failure> {
    let (atomic, preview) = (members.flag("atomic", true)?, members.flag("preview", false)?);
    let listed = members.list("operations")?;
    members.finish()?;
    if listed.is_empty() {
        return Err(Failure::bad_request("A batch needs at least one call in `operations`."));
    }
    let step = |(index, operation): (usize, Value)| {
        Members::of("an operation", operation)
            .and_then(call)
            .map_err(|failure| Failure { step: Some(index), ..failure })
    };
    Ok(Batch { operations: listed.into_iter().enumerate().map(step).collect::<Result<_, _>>()?, atomic, preview })
}
