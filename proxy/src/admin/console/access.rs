//! Who may come in: a login that Odoo confirms and the policy names, with forms that come from the console itself.

use std::net::IpAddr;
use std::time::Duration;

use askama::Template;
use http::header::{COOKIE, HOST, ORIGIN, RETRY_AFTER, SET_COOKIE};
use http::request::Parts;
use http::{Method, StatusCode};
use odoo_firewall_rules::{Code, Rules};
use ring::digest::{SHA256, digest};
use secrecy::ExposeSecret;
use url::form_urlencoded::byte_serialize;

use super::form::Form;
use super::reply::{self, Problem, Reply};
use crate::call::AppState;
use crate::protocol::{Claim, Failure, Proof};

const COOKIE_PREFIX: &str = "firewall_console=";
const SESSION_LIFETIME: Duration = Duration::from_secs(8 * 3600);
const ODOO_PATIENCE: Duration = Duration::from_secs(5);

pub struct Viewer {
    pub login: String,
    pub is_approver: bool,
    /// Goes in each form. Another site cannot read it.
    pub token: String,
}

impl Viewer {
    /// The policy is asked each time, so taking a name out of it ends that person's access.
    pub async fn of(app: &AppState, rules: &Rules, head: &Parts, address: IpAddr) -> Result<Option<Self>, Problem> {
        let Some((cookie, proof)) = cookie(head) else { return Ok(None) };
        let Some(login) = app.store.session_login(cookie).await? else { return Ok(None) };
        if !is_still_accepted(app, head, &proof, &login, address).await? {
            app.store.close_session(cookie).await?;
            return Ok(None);
        }
        let token = app.store.keyed_hash("console form", cookie.as_bytes());
        let is_approver = names(&rules.policy().console.approvers, &login);
        Ok(may_view(rules, &login).then_some(Self { login, is_approver, token }))
    }

    pub fn is(&self, login: &str) -> bool {
        self.login == login
    }

    pub fn require_token(&self, token: &str) -> Result<(), Problem> {
        // Comparing digests takes a time that says nothing about the token.
        let is_ours = digest(&SHA256, token.as_bytes()).as_ref() == digest(&SHA256, self.token.as_bytes()).as_ref();
        is_ours
            .then_some(())
            .ok_or_else(|| Problem::forbidden("This form is out of date. Reload the page and try again."))
    }

    pub fn require_approver(&self) -> Result<(), Problem> {
        let refusal = || Problem::forbidden("Only a login that the policy names in [console] approvers can do this.");
        self.is_approver.then_some(()).ok_or_else(refusal)
    }
}

/// Odoo is asked again for each decision, and now and then for a page. Pages stay readable while it is down.
async fn is_still_accepted(
    app: &AppState,
    head: &Parts,
    proof: &Proof,
    login: &str,
    address: IpAddr,
) -> Result<bool, Problem> {
    let is_decision = head.method == Method::POST && !matches!(head.uri.path(), "/logout" | "/try");
    let confirmed = if is_decision {
        app.identities.log_in(proof, address).await
    } else {
        let asking = tokio::time::timeout(ODOO_PATIENCE, app.identities.identify(proof, address));
        let Ok(confirmed) = asking.await else { return Ok(true) };
        confirmed
    };
    match confirmed {
        Ok(identity) => Ok(identity.login == login && !identity.is_external),
        Err(failure) => match failure.code() {
            Some(Code::Unauthenticated) => Ok(false),
            Some(Code::UpstreamUnavailable) if !is_decision => Ok(true),
            _ => Err(problem_of(&failure)),
        },
    }
}

/// Letter case counts: in Odoo, `Admin` is another user than `admin`, and may be free for anyone to sign up as.
fn names(logins: &[String], login: &str) -> bool {
    logins.iter().any(|named| named.trim() == login)
}

fn may_view(rules: &Rules, login: &str) -> bool {
    let console = &rules.policy().console;
    names(&console.viewers, login) || names(&console.approvers, login)
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The session's name in the store, and the sealed credential that started it.
fn cookie(head: &Parts) -> Option<(&str, Proof)> {
    let pairs = head.headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let value =
        pairs.filter_map(|pair| str::from_utf8(pair).ok()).find_map(|pair| pair.trim().strip_prefix(COOKIE_PREFIX));
    let (session, sealed) = value?.split_once('.')?;
    Some((session, Proof { claim: Claim::Session, secret: sealed.into() }))
}

/// A browser says where a form was. This also guards the sign-in form, which has no session to take a token from.
pub fn require_same_origin(head: &Parts) -> Result<(), Problem> {
    let is_ours = match (header(head, "sec-fetch-site"), header(head, ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(head, HOST.as_str()))
        }
        (None, None) => true,
    };
    is_ours.then_some(()).ok_or_else(|| Problem::forbidden("This form came from another site, so it was ignored."))
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    is_open: bool,
    login: &'a str,
    next: &'a str,
    problem: &'a str,
}

pub fn sign_in_page(rules: &Rules, form: &Form, problem: Option<Problem>) -> Reply {
    let Problem { status, message } = problem.unwrap_or(Problem::new(StatusCode::OK, ""));
    let content =
        SignIn { is_open: is_open(rules), login: form.get("login"), next: form.get("next"), problem: &message };
    reply::page(status, "Sign in", None, &content)
}

fn is_open(rules: &Rules) -> bool {
    let console = &rules.policy().console;
    !(console.viewers.is_empty() && console.approvers.is_empty())
}

/// A shared link still leads to its page after signing in.
pub fn to_sign_in(head: &Parts) -> Reply {
    match head.uri.path_and_query().map(|wanted| wanted.as_str()) {
        Some(wanted) if wanted != "/" && head.method == Method::GET => {
            reply::redirect(&format!("/login?next={}", byte_serialize(wanted.as_bytes()).collect::<String>()))
        }
        _ => reply::redirect("/login"),
    }
}

pub async fn sign_in(app: &AppState, head: &Parts, form: &Form, address: IpAddr) -> Result<Reply, Problem> {
    let rules = app.rules.current();
    let refuse = |problem| sign_in_page(&rules, form, Some(problem));
    if !is_open(&rules) {
        return Ok(refuse(Problem::forbidden("")));
    }
    let proof = Proof { claim: Claim::Login(form.get("login").trim().to_owned()), secret: form.get("password").into() };
    let confirmed = app.identities.log_in(&proof, address).await;
    let problem = match &confirmed {
        Err(failure) => problem_of(failure),
        // A token is for a program, and a program must not approve.
        Ok(identity) if identity.token.is_some() => Problem::forbidden("A firewall token does not open the console."),
        Ok(identity) if identity.is_external => Problem::forbidden("The console is not open to portal users."),
        Ok(identity) if !may_view(&rules, &identity.login) => Problem::forbidden(
            "The policy does not name this login in [console], where letter case counts. Ask the firewall's operator to add it.",
        ),
        Ok(identity) => {
            let sealed = app.identities.start_session(identity, &proof).map_err(|failure| problem_of(&failure))?;
            let session = app.store.open_session(&identity.login, SESSION_LIFETIME).await?;
            let cookie = format!("{session}.{}", sealed.expose_secret());
            return Ok(with_cookie(reply::redirect(local_path(form.get("next"))), head, &cookie, SESSION_LIFETIME));
        }
    };
    let login = confirmed.as_ref().map_or("", |identity| &identity.login);
    let code = confirmed.as_ref().err().and_then(Failure::code).unwrap_or(Code::Unauthenticated);
    app.store.record_refusal(crate::audit::console_refusal(login, address, code, &problem.message));
    let mut reply = refuse(problem);
    if let Err(Failure { retry_after: Some(seconds), .. }) = confirmed {
        reply.headers_mut().insert(RETRY_AFTER, seconds.into());
    }
    Ok(reply)
}

fn problem_of(failure: &Failure) -> Problem {
    match failure.code() {
        Some(Code::Unauthenticated) => Problem::new(
            StatusCode::UNAUTHORIZED,
            "Odoo did not accept this login and password. With two-factor authentication, use an API key.",
        ),
        Some(Code::RateLimited) => {
            let seconds = failure.retry_after.unwrap_or(1);
            Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("Too many failed attempts. Try again in {seconds} seconds."),
            )
        }
        _ => Problem::new(StatusCode::BAD_GATEWAY, "Odoo could not be asked who you are. Try again shortly."),
    }
}

pub async fn sign_out(app: &AppState, head: &Parts) -> Result<Reply, Problem> {
    if let Some((session, proof)) = cookie(head) {
        app.store.close_session(session).await?;
        app.identities.end_session(&proof).await.map_err(|failure| problem_of(&failure))?;
    }
    Ok(with_cookie(reply::redirect("/login"), head, "", Duration::ZERO))
}

/// Browsers read `//host` and `/\host` as other sites.
fn local_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

fn with_cookie(reply: Reply, head: &Parts, value: &str, lifetime: Duration) -> Reply {
    // The browser's own word holds behind a proxy that ends TLS too.
    let is_https = header(head, ORIGIN.as_str()).is_some_and(|origin| origin.starts_with("https://"));
    let (seconds, secure) = (lifetime.as_secs(), if is_https { "; Secure" } else { "" });
    let cookie = format!("{COOKIE_PREFIX}{value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    reply::with_header(reply, SET_COOKIE, &cookie)
}
