//! Announces each approval that starts to wait. It says who asks for what, and carries no value of any record.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Uri};
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use odoo_firewall_net::outbound::{Connector, Trust, connector, proxy_for, proxy_login};
use odoo_firewall_store::Approval;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use url::Url;

const ANSWER_TIME: Duration = Duration::from_secs(10);
const SECONDS_BEFORE_EACH_TRY: [u64; 4] = [0, 1, 4, 16];

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Writes")]
pub struct WebhookOptions {
    /// Gets a POST for each approval that starts to wait. Give a secret address through the variable
    #[arg(long, value_name = "URL")]
    approval_webhook: Option<String>,
    /// An HTTP proxy on the way to that address
    #[arg(long, value_name = "URL")]
    webhook_proxy: Option<String>,
}

pub struct Webhook {
    /// Chat services put a secret in it, so it is never logged.
    address: Uri,
    proxy_login: Option<HeaderValue>,
    client: Client<Connector, Full<Bytes>>,
}

impl Webhook {
    pub fn new(options: &WebhookOptions) -> anyhow::Result<Option<Self>> {
        let Some(text) = options.approval_webhook.as_deref().map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--approval-webhook must be a URL that starts with http:// or https://")?;
        ensure!(!url.authority().contains('@'), "--approval-webhook must hold no login; put a secret in its path");
        let proxy = proxy_for(&url, options.webhook_proxy.as_deref().unwrap_or_default().trim(), "");
        let proxy = proxy.context("--webhook-proxy is not usable")?;
        let proxy_login = proxy_login(&url, proxy.as_ref());
        let connector = connector(&url, Trust::System, proxy, ANSWER_TIME)?;
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
        Ok(Some(Self { address: url.as_str().parse()?, proxy_login, client }))
    }

    pub async fn announce_each(self, mut waiting: Receiver<Approval>) {
        loop {
            match waiting.recv().await {
                Ok(approval) => self.announce(&approval).await,
                Err(RecvError::Lagged(missed)) => tracing::warn!(missed, "the webhook fell behind the approvals"),
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn announce(&self, approval: &Approval) {
        let body = Bytes::from(announcement(approval).to_string());
        for seconds in SECONDS_BEFORE_EACH_TRY {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            match self.post(body.clone()).await {
                Ok(()) => return,
                Err(error) => tracing::warn!(approval = approval.id, "the webhook failed: {error:#}"),
            }
        }
    }

    async fn post(&self, body: Bytes) -> anyhow::Result<()> {
        let mut request = Request::post(&self.address).header(CONTENT_TYPE, "application/json");
        if let Some(login) = &self.proxy_login {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let answer = tokio::time::timeout(ANSWER_TIME, self.client.request(request.body(body.into())?));
        let status = answer.await.context("it did not answer")??.status();
        ensure!(status.is_success(), "it answered HTTP {status}");
        Ok(())
    }
}

/// Chat services show `text` and read markup in it, so it holds nothing that a client chose.
fn announcement(Approval { id, event, expires_at, .. }: &Approval) -> Value {
    json!({
        "event": "approval_waiting",
        "text": format!("Odoo Firewall: approval {id} waits for a decision, under the rule {}.", event.rule),
        "id": id,
        "login": event.login,
        "role": event.role,
        "model": event.model,
        "method": event.method,
        "ids": event.ids,
        "request_id": event.request_id,
        "expires_at": expires_at,
    })
}
