//! Calls that wait for a person, and what became of earlier ones.

use askama::Template;
use odoo_firewall_store::{Approval, ApprovalState, Verdict};

use super::{Problem, Reply, Viewer, Visit, reply};
use crate::admin::console::story::{Detail, Story};
use crate::admin::console::words::{relative, sentence};

const WAITING_SHOWN: usize = 50;
const EARLIER_SHOWN: usize = 20;
/// A larger request is decided only on its own page, which shows all of it.
const CHANGES_IN_THE_LIST: usize = 6;

pub struct Request {
    pub approval: Approval,
    pub story: Story,
}

impl Request {
    /// One at a time, keeping only what the page shows: each may hold megabytes.
    pub async fn all(visit: &Visit<'_>, ids: &[String], detail: Detail<'_>) -> Result<Vec<Self>, Problem> {
        let (mut lens, mut requests) = (visit.lens(), Vec::new());
        for id in ids {
            let Some(mut approval) = visit.store.approval(id).await? else { continue };
            lens.apply(&mut approval.event);
            let story = Story::of(&approval.event, visit.rules.schema(), detail, format!("/approvals/{}", approval.id));
            approval.event.writes = Vec::new();
            requests.push(Self { approval, story });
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

pub async fn list(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let waiting = visit.store.approval_ids(true, WAITING_SHOWN).await?;
    let mut others = visit.store.approval_ids(false, waiting.len() + EARLIER_SHOWN).await?;
    others.retain(|id| !waiting.contains(id));
    let mut past = Request::all(visit, &others, Detail::First(0)).await?;
    past.retain(|request| request.approval.state != ApprovalState::Waiting);
    let approvals = Approvals {
        viewer: visit.viewer(),
        later: visit.frame.waiting - WAITING_SHOWN as i64,
        open: Request::all(visit, &waiting, Detail::First(CHANGES_IN_THE_LIST)).await?,
        is_single: false,
        past,
    };
    Ok(visit.page("Approvals", &approvals))
}

pub async fn show(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    let open = Request::all(visit, &[id.to_owned()], Detail::All).await?;
    if open.is_empty() {
        return Err(Problem::not_found("There is no such request."));
    }
    Ok(visit
        .page("Approvals", &Approvals { viewer: visit.viewer(), open, is_single: true, later: 0, past: Vec::new() }))
}

pub async fn decide(visit: &Visit<'_>, id: &str) -> Result<Reply, Problem> {
    let viewer = visit.viewer();
    viewer.require_approver()?;
    let verdict = match visit.form.get("verdict") {
        "approve" => Verdict::Approve,
        "reject" => Verdict::Reject,
        _ => return Err(Problem::bad_request("Choose Approve or Reject.")),
    };
    let approval = visit.store.decide_approval(id, verdict, &viewer.login, visit.form.get("reason").trim()).await?;
    Ok(reply::redirect(&format!("/approvals/{}", approval.id)))
}
