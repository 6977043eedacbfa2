//! The policy's text, to read only.

use askama::Template;

use super::{PageContext, Reply};

#[derive(Template)]
#[template(path = "policy.html")]
struct Policy<'a> {
    text: &'a str,
}

pub fn show(context: &PageContext) -> Reply {
    context.page("Policy", &Policy { text: context.rules.policy().text() })
}
