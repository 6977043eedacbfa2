//! Responses: pages in their frame, redirects, downloads and problems.

use askama::Template;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::{self, HeaderName, HeaderValue};
use http::{Response, StatusCode};

use super::access::Viewer;
use crate::audit::escape_bidi;

/// Path, name and icon.
const PAGES: [(&str, &str, &str); 6] = [
    ("/", "Overview", "M4 20V11M10 20V4M16 20v-6M21 20H3"),
    ("/audit", "Audit", "M6 3h9l4 4v14H6zM9 9h3M9 13h7M9 17h7"),
    ("/approvals", "Approvals", "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M8 12.5l3 3 5-6"),
    ("/hidden", "Hidden fields", "M2 12q10-14 20 0-10 14-20 0M15 12a3 3 0 1 1-6 0 3 3 0 0 1 6 0M4 4l16 16"),
    ("/try", "Try a call", "M3 5h18v14H3zM7 10l3 2-3 2M13 15h4"),
    ("/policy", "Policy", "M12 3l8 3v6q0 6-8 9-8-3-8-9V6z"),
];

const GUARDS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub type Reply = Response<Body>;

pub enum Body {
    Whole(Bytes),
    Pieces(BoxStream<'static, anyhow::Result<Vec<u8>>>),
}

/// What surrounds the pages of someone who is signed in.
pub struct Frame {
    pub viewer: Viewer,
    pub path: String,
    pub waiting: i64,
}

impl Frame {
    fn is_at(&self, page: &str) -> bool {
        self.path.split('/').nth(1) == page.split('/').nth(1)
    }
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    title: &'a str,
    frame: Option<&'a Frame>,
    content: String,
}

pub fn page(status: StatusCode, title: &str, frame: Option<&Frame>, content: &impl Template) -> Reply {
    let (status, html) = match content.render().and_then(|content| Layout { title, frame, content }.render()) {
        Ok(html) => (status, escape_bidi(&html)),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "This page could not be drawn.".to_owned()),
    };
    with_header(reply(status, Body::Whole(html.into())), header::CONTENT_TYPE, "text/html; charset=utf-8")
}

pub fn asset(content_type: &str, text: &'static str) -> Reply {
    let asset = with_header(reply(StatusCode::OK, Body::Whole(text.into())), header::CONTENT_TYPE, content_type);
    with_header(asset, header::CACHE_CONTROL, "max-age=300")
}

pub fn download(name: &str, content_type: &str, pieces: BoxStream<'static, anyhow::Result<Vec<u8>>>) -> Reply {
    let file = with_header(reply(StatusCode::OK, Body::Pieces(pieces)), header::CONTENT_TYPE, content_type);
    with_header(file, header::CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\""))
}

pub fn redirect(path: &str) -> Reply {
    with_header(reply(StatusCode::SEE_OTHER, Body::Whole(Bytes::new())), header::LOCATION, path)
}

pub fn with_header(mut reply: Reply, name: HeaderName, value: &str) -> Reply {
    if let Ok(value) = HeaderValue::from_str(value) {
        reply.headers_mut().insert(name, value);
    }
    reply
}

pub fn guarded(mut reply: Reply) -> Reply {
    for (name, value) in GUARDS {
        reply.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    reply
}

fn reply(status: StatusCode, body: Body) -> Reply {
    let mut reply = Response::new(body);
    *reply.status_mut() = status;
    reply
}

pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    title: &'a str,
    message: &'a str,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn forbidden(message: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn bad_request(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error.to_string())
    }

    pub fn page(&self, frame: Option<&Frame>) -> Reply {
        let title = if self.status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        page(self.status, title, frame, &ProblemPage { title, message: &self.message })
    }
}

impl From<odoo_firewall_store::Error> for Problem {
    fn from(error: odoo_firewall_store::Error) -> Self {
        if let odoo_firewall_store::Error::Declined(why) = error {
            return Self::new(StatusCode::CONFLICT, format!("{}.", super::words::capitalised(&why)));
        }
        tracing::error!(%error, "the console could not use the store");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "The store cannot be used just now. The firewall's log says why.")
    }
}
