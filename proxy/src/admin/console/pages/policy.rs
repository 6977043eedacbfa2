//! The policy's text, to read only.

use askama::Template;

use super::{Reply, Visit};

#[derive(Template)]
#[template(path = "policy.html")]
struct Policy<'a> {
    text: &'a str,
}

pub fn show(visit: &Visit) -> Reply {
    visit.page("Policy", &Policy { text: visit.rules.policy().text() })
}
