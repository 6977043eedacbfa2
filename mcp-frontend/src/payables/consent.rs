//! Asks the user directly before a bill is posted, where the client can put the question.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::tools::Output;

const ANSWER: &str = "confirm";
const PATIENCE: Duration = Duration::from_secs(600);

/// How a tool call ends. From MCP 2026-07-28 on, a question is a result, and the client calls again with the answer.
pub enum Turn {
    Done(Output),
    Ask(InputRequiredResult),
}

pub struct Consent<'a> {
    pub context: &'a RequestContext<RoleServer>,
    pub answers: Option<InputResponses>,
    /// The question that `answers` belong to.
    pub state: Option<String>,
}

pub enum Agreement {
    Given,
    Refused,
    Pending(InputRequiredResult),
}

impl Consent<'_> {
    /// A client that cannot ask has only the agent's `confirm` to go by.
    pub async fn ask(self, question: String) -> Outcome<Agreement> {
        let elicitation = self.context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
        if !elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none()) {
            return Ok(Agreement::Given);
        }
        let form =
            json!({"type": "object", "properties": {ANSWER: {"type": "boolean", "title": "Post it", "default": true}}});
        let form = ElicitRequestParams::FormElicitationParams {
            meta: None,
            message: question.clone(),
            requested_schema: serde_json::from_value(form).map_err(unanswered)?,
        };
        let version = self.context.protocol_version();
        let answer: ElicitResult =
            if version.is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str()) {
                let to_this_question = self.answers.filter(|_| self.state.as_ref() == Some(&question));
                let Some(answer) = to_this_question.and_then(|mut answers| answers.remove(ANSWER)) else {
                    let requests = [(ANSWER.to_owned(), InputRequest::Elicitation(ElicitRequest::new(form)))];
                    return Ok(Agreement::Pending(InputRequiredResult::new(Some(requests.into()), Some(question))));
                };
                serde_json::from_value(answer).map_err(unanswered)?
            } else {
                self.context.peer.create_elicitation_with_timeout(form, Some(PATIENCE)).await.map_err(unanswered)?
            };
        let ticked = answer
            .content
            .as_ref()
            .and_then(|content| content.get(ANSWER))
            .is_none_or(|tick| *tick == Value::Bool(true));
        let agreed = answer.action == ElicitationAction::Accept && ticked;
        Ok(if agreed { Agreement::Given } else { Agreement::Refused })
    }
}

fn unanswered(error: impl std::fmt::Display) -> Failure {
    Failure::new("not_confirmed", format!("The user could not be asked, so nothing was written: {error}."))
}
