//! The pages behind the sign-in.

pub mod approvals;
pub mod audit;
pub mod health;
pub mod hidden;
pub mod overview;
pub mod policy;
pub mod trial;

use std::sync::Arc;

use askama::Template;
use http::StatusCode;
use odoo_firewall_rules::{Role, Rules};
use odoo_firewall_store::Store;

use super::access::Viewer;
use super::form::Form;
use super::reply::{self, Frame, Problem, Reply};
use super::viewer_mask::ViewerMask;
use crate::call::AppState;

/// One request of someone who is signed in.
pub struct PageContext<'a> {
    app: &'a AppState,
    store: &'a Store,
    rules: Arc<Rules>,
    pub frame: Frame,
    pub form: Form,
}

impl<'a> PageContext<'a> {
    pub async fn new(
        app: &'a AppState,
        rules: Arc<Rules>,
        viewer: Viewer,
        path: &str,
        form: Form,
    ) -> Result<Self, Problem> {
        let frame = Frame { viewer, path: path.to_owned(), waiting: app.store.count_waiting_approvals().await? };
        Ok(Self { app, store: &app.store, rules, frame, form })
    }

    pub fn viewer(&self) -> &Viewer {
        &self.frame.viewer
    }

    fn viewer_mask(&self) -> ViewerMask {
        ViewerMask::new(&self.rules, &self.viewer().login)
    }

    fn page(&self, title: &str, content: &impl Template) -> Reply {
        reply::page(StatusCode::OK, title, Some(&self.frame), content)
    }

    fn role_names(&self) -> Vec<String> {
        self.rules.roles().map(|role| role.name().to_owned()).collect()
    }

    /// The role that the form names, or else the default one.
    fn chosen_role(&self) -> Result<&Arc<Role>, Problem> {
        let role = match self.form.get("role") {
            "" => self.rules.role("default").or_else(|| self.rules.roles().next()),
            name => self.rules.role(name),
        };
        role.ok_or_else(|| Problem::not_found("The policy has no such role."))
    }
}
