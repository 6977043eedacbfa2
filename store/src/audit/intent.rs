//! A write's way through the audit: the intent, then the outcome, and a settlement when that is unknown.

use super::clip;
use super::link::{Link, Opened};
use super::writer::{Beginning, Finishing, Job, Recording, Writer};
use crate::keys::Claim;
use crate::sql::{self, cells};
use crate::{Conclusion, Error, Event, Key, Kind, Leases, Outcome, Prior, Result, Store};

#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub event: Event,
    pub key: Option<Key>,
    /// The id of an approval, which is used up in the same transaction.
    pub approval: Option<String>,
    pub leases: Leases,
}

/// Nothing is recorded unless the write has started.
#[derive(Debug)]
pub enum Begun {
    Started(Pending),
    Prior(Prior),
    ApprovalGone,
    LeaseLost,
}

/// A durable intent. Dropping it records that the outcome is unknown.
#[must_use]
pub struct Pending {
    id: i64,
    opened: Option<Box<Opened>>,
    writer: Writer,
}

impl Pending {
    pub(super) fn new(opened: Opened, writer: Writer) -> Self {
        Self { id: opened.seq, opened: Some(Box::new(opened)), writer }
    }

    pub fn id(&self) -> i64 {
        self.id
    }

    /// After an error the store goes on trying, so the caller may still pass on Odoo's answer.
    pub async fn finish(mut self, conclusion: Conclusion) -> Result<()> {
        let opened = self.opened.take().ok_or(Error::NotAccepting)?;
        let finishing = finishing(*opened, conclusion, "", None)?;
        self.writer.ask(|reply| Job::Finish(Box::new(Finishing { reply: Some(reply), ..finishing }))).await.map(drop)
    }

    pub(super) fn abandon(&mut self, outcome: Outcome, why: &str) {
        let Some(opened) = self.opened.take() else { return };
        if let Ok(finishing) = finishing(*opened, Conclusion::new(outcome, why), "", Some(&[Outcome::Pending])) {
            self.writer.send(Job::Finish(Box::new(finishing)));
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.abandon(Outcome::Unknown, "the call ended before Odoo's answer was saved");
    }
}

impl std::fmt::Debug for Pending {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Pending({})", self.id)
    }
}

fn finishing(
    opened: Opened,
    conclusion: Conclusion,
    settled_by: &str,
    only_from: Option<&'static [Outcome]>,
) -> Result<Finishing> {
    Ok(Finishing {
        draft: opened.closing(&conclusion, settled_by)?,
        opened,
        conclusion,
        only_from,
        reply: None,
        link: None,
    })
}

impl Store {
    /// Records something that is already over. Gives its id once it is durable.
    pub async fn record(&self, event: Event) -> Result<i64> {
        let draft = Link::of(event).draft()?;
        self.0.writer.ask(|reply| Recording::once(draft, reply)).await
    }

    /// The same, but waits out an outage. Calling `record` again after an error could save the event twice.
    pub async fn record_until_saved(&self, event: Event) -> Result<i64> {
        let (reply, answer) = tokio::sync::oneshot::channel();
        self.0.writer.send(Recording::until_saved(Link::of(event).draft()?, Some(reply)));
        answer.await.map_err(|_| Error::NotAccepting)?
    }

    /// Makes a write's intent durable, claims its key, confirms its leases and uses up its approval: all or none.
    pub async fn begin(&self, Intent { mut event, key, approval, leases }: Intent) -> Result<Begun> {
        (event.kind, event.outcome, event.approval) = (Kind::Write, Outcome::Pending, approval.unwrap_or_default());
        event.idempotency_key = key.as_ref().map(|key| key.key.clone()).unwrap_or_default();
        clip::text(&mut event.idempotency_key, clip::LONGEST_MESSAGE);
        let claim = key.filter(|key| !key.key.is_empty()).map(|key| Claim::new(&event.login, key));
        let mut link = Link { server: self.0.server.clone(), ..Link::of(event) };
        let (draft, opened, writer) = (link.draft()?, Opened::new(0, String::new(), &link), self.0.writer.clone());
        self.0.writer.ask(|reply| Job::Begin(Box::new(Beginning { draft, claim, leases, opened, writer, reply }))).await
    }

    /// Gives a write whose outcome is unknown its true one. False when its outcome is not unknown.
    pub async fn settle(&self, entry: i64, conclusion: Conclusion, by: &str) -> Result<bool> {
        let query = "SELECT body, hash FROM audit WHERE seq = ? AND outcome = 'unknown'";
        let found: Option<(String, String)> =
            sql::row(&mut self.database().lookup().await?, query, cells![entry]).await?;
        let Some((body, hash)) = found else { return Ok(false) };
        let opened = Opened::new(entry, hash, &serde_json::from_str(&body)?);
        self.conclude_from(&[Outcome::Unknown], opened, conclusion, by).await
    }

    pub(crate) async fn conclude_from(
        &self,
        outcomes: &'static [Outcome],
        opened: Opened,
        conclusion: Conclusion,
        by: &str,
    ) -> Result<bool> {
        let finishing = finishing(opened, conclusion, by, Some(outcomes))?;
        self.0.writer.ask(|reply| Job::Finish(Box::new(Finishing { reply: Some(reply), ..finishing }))).await
    }
}
