//! The web console: pages rendered on the server, with no script and nothing from other hosts.

mod access;
mod event_view;
mod form;
mod pages;
mod probe;
mod reply;
mod viewer_mask;
mod words;

use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use http::{Method, StatusCode};

use self::access::Viewer;
use self::form::Form;
use self::pages::health::Health;
use self::pages::{PageContext, approvals, audit, hidden, overview, policy, trial};
use self::reply::Problem;
pub use self::reply::{Body, Reply};
use crate::call::AppState;
use crate::protocol::Failure;
use odoo_firewall_net::MIB;

/// The largest form that the console takes.
pub const FORM_BYTES: usize = MIB;

const STYLES: &str = concat!(include_str!("assets/base.css"), include_str!("assets/parts.css"));

pub struct Console {
    app: Arc<AppState>,
    health: Health,
}

impl Console {
    pub fn new(app: Arc<AppState>) -> Self {
        Self { app, health: Health::default() }
    }

    pub async fn handle(&self, head: &Parts, body: Result<&[u8], &Failure>, address: IpAddr) -> Reply {
        let reply = self.admit(head, body, address).await.unwrap_or_else(|problem| problem.page(None));
        reply::guarded(reply)
    }

    async fn admit(&self, head: &Parts, body: Result<&[u8], &Failure>, address: IpAddr) -> Result<Reply, Problem> {
        let body = body.map_err(unreadable)?;
        let is_post = match head.method {
            Method::GET | Method::HEAD => false,
            Method::POST => access::require_same_origin(head).map(|()| true)?,
            _ => return Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "The console takes only GET and POST.")),
        };
        let form = Form::parse(if is_post { body } else { head.uri.query().unwrap_or_default().as_bytes() });
        let (app, rules) = (&*self.app, self.app.rules.current());
        match (is_post, head.uri.path()) {
            (false, "/console.css") => return Ok(reply::asset("text/css; charset=utf-8", STYLES)),
            (false, "/icon.svg") => return Ok(reply::asset("image/svg+xml", include_str!("assets/icon.svg"))),
            (false, "/login") => return Ok(access::sign_in_page(&rules, &form, None)),
            (true, "/login") => return access::sign_in(app, head, &form, address).await,
            _ => {}
        }
        let Some(viewer) = Viewer::of(app, &rules, head, address).await? else {
            return Ok(access::to_sign_in(head));
        };
        let context = PageContext::new(app, Arc::clone(&rules), viewer, head.uri.path(), form).await?;
        Ok(self.route(&context, is_post, head).await.unwrap_or_else(|problem| problem.page(Some(&context.frame))))
    }

    async fn route(&self, context: &PageContext<'_>, is_post: bool, head: &Parts) -> Result<Reply, Problem> {
        if is_post {
            context.viewer().require_token(context.form.get("token"))?;
        }
        let segments: Vec<_> = head.uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        match (is_post, segments.as_slice()) {
            (false, []) => overview::show(context, &self.health).await,
            (false, ["audit"]) => audit::list(context).await,
            (false, ["audit", "export"]) => audit::export(context),
            (false, ["audit", id]) => audit::show(context, id).await,
            (true, ["audit", id]) => audit::settle(context, id).await,
            (false, ["approvals"]) => approvals::list(context).await,
            (false, ["approvals", id]) => approvals::show(context, id).await,
            (true, ["approvals", id]) => approvals::decide(context, id).await,
            (false, ["hidden"]) => hidden::show(context),
            (_, ["try"]) => trial::show(context, is_post),
            (false, ["policy"]) => Ok(policy::show(context)),
            (true, ["logout"]) => access::sign_out(&self.app, head).await,
            _ => Err(Problem::not_found("The console has no such page.")),
        }
    }
}

/// The limit on a form is the console's own, which no flag raises.
fn unreadable(failure: &Failure) -> Problem {
    let fault = failure.to_fault();
    match StatusCode::from_u16(fault.status).unwrap_or(StatusCode::BAD_REQUEST) {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Problem::new(status, format!("The form is over {} MiB. Send a shorter one.", FORM_BYTES / MIB))
        }
        status => Problem::new(status, fault.message),
    }
}
