//! Calls that wait for a person, and what became of earlier ones.

use askama::Template;
use odoo_firewall_store::{Approval, ApprovalState, Verdict};

use super::{PageContext, Problem, Reply, Viewer, reply};
use crate::admin::console::event_view::{Detail, EventView};
use crate::admin::console::words::{relative, sentence};

const WAITING_SHOWN: usize = 50;
const EARLIER_SHOWN: usize = 20;
/// A larger request is decided only on its own page, which shows all of it.
const CHANGES_IN_THE_LIST: usize = 6;

pub struct Request {
    pub approval: Approval,
    pub event_view: EventView,
}

impl Request {
    /// One at a time, keeping only what the page shows: each may hold megabytes.
    pub async fn all(context: &PageContext<'_>, ids: &[String], detail: Detail<'_>) -> Result<Vec<Self>, Problem> {
        let (mut viewer_mask, mut requests) = (context.viewer_mask(), Vec::new());
        for id in ids {
            let Some(mut approval) = context.store.approval(id).await? else { continue };
            viewer_mask.apply(&mut approval.event);
            let event_view =
                EventView::of(&approval.event, context.rules.schema(), detail, format!("/approvals/{}", approval.id));
            approval.event.writes = Vec::new();
            requests.push(Self { approval, event_view });
        }
        Ok(requests)
    }

    fn state(&self) -> String {
        sentence(&self.approval.state.to_string())
    }

    fn tone(&self) -> &'static str {
        match self.approval.state {
            ApprovalState::Waiting => "warn",
            ApprovalState::Approved | ApprovalState::Used => "good",
            ApprovalState::Rejected => "bad",
            ApprovalState::Lapsed | ApprovalState::Expired => "plain",
        }
    }

    fn explanation(&self) -> String {
        let Approval { decided_by, reason, .. } = &self.approval;
        let by = if reason.is_empty() { decided_by.clone() } else { format!("{decided_by} (“{reason}”)") };
        match self.approval.state {
            ApprovalState::Waiting => String::new(),
            ApprovalState::Approved => format!("Approved by {by}. It runs when it is sent again."),
            ApprovalState::Used => format!("Approved by {by}, and sent to Odoo."),
            ApprovalState::Rejected => format!("Rejected by {by}."),
            ApprovalState::Lapsed => "The values changed in Odoo meanwhile.".to_owned(),
            ApprovalState::Expired => "It was not approved and sent in time.".to_owned(),
        }
    }
}

#[derive(Template)]
#[template(path = "approvals.html")]
struct Approvals<'a> {
    viewer: &'a Viewer,
    open: Vec<Request>,
    is_single: bool,
    later: i64,
    past: Vec<Request>,
}

pub async fn list(context: &PageContext<'_>) -> Result<Reply, Problem> {
    let waiting = context.store.approval_ids(true, WAITING_SHOWN).await?;
    let mut others = context.store.approval_ids(false, waiting.len() + EARLIER_SHOWN).await?;
    others.retain(|id| !waiting.contains(id));
    let mut past = Request::all(context, &others, Detail::First(0)).await?;
    past.retain(|request| request.approval.state != ApprovalState::Waiting);
    let approvals = Approvals {
        viewer: context.viewer(),
        later: context.frame.waiting - WAITING_SHOWN as i64,
        open: Request::all(context, &waiting, Detail::First(CHANGES_IN_THE_LIST)).await?,
        is_single: false,
        past,
    };
    Ok(context.page("Approvals", &approvals))
}

pub async fn show(context: &PageContext<'_>, id: &str) -> Result<Reply, Problem> {
    let open = Request::all(context, &[id.to_owned()], Detail::All).await?;
    if open.is_empty() {
        return Err(Problem::not_found("There is no such request."));
    }
    Ok(context
        .page("Approvals", &Approvals { viewer: context.viewer(), open, is_single: true, later: 0, past: Vec::new() }))
}

pub async fn decide(context: &PageContext<'_>, id: &str) -> Result<Reply, Problem> {
    let viewer = context.viewer();
    viewer.require_approver()?;
    let verdict = match context.form.get("verdict") {
        "approve" => Verdict::Approve,
        "reject" => Verdict::Reject,
        _ => return Err(Problem::bad_request("Choose Approve or Reject.")),
    };
    let approval = context.store.decide_approval(id, verdict, &viewer.login, context.form.get("reason").trim()).await?;
    Ok(reply::redirect(&format!("/approvals/{}", approval.id)))
}
