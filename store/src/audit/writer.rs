//! The one task that appends for calls. It commits at once, and whatever queued up during a commit shares the next.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::chain::{Chain, Tail};
use super::intent::{Begun, Pending};
use super::link::{Draft, Opened};
use super::probe;
use crate::keys::{Claim, Claims, Resolutions};
use crate::sql::{self, cells};
use crate::store::locked;
use crate::{Anchor, Conclusion, Error, Leases, Outcome, Result, approvals, leases};

const LARGEST_GROUP: usize = 256;
/// For a caller whose job is behind others, each of which may run into the database's timeout.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// Above what the ration of refusals lets through in hours.
const MOST_RECORDS_RETRIED: usize = 10_000;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub type Reply<T> = oneshot::Sender<Result<T>>;

/// The queue has no bound of its own: each job has a caller who waits, except refusals, which are rationed.
pub enum Job {
    Record(Recording),
    Begin(Box<Beginning>),
    Finish(Box<Finishing>),
    Drain(Reply<()>),
    /// Asks whether an entry could be saved.
    Probe(Reply<()>),
}

pub struct Recording {
    draft: Draft,
    reply: Option<Reply<i64>>,
    is_retried: bool,
    /// The link that it became in the latest try.
    link: Option<Anchor>,
}

impl Recording {
    pub fn once(draft: Draft, reply: Reply<i64>) -> Job {
        Job::Record(Self { draft, reply: Some(reply), is_retried: false, link: None })
    }

    pub fn until_saved(draft: Draft, reply: Option<Reply<i64>>) -> Job {
        Job::Record(Self { draft, reply, is_retried: true, link: None })
    }
}

pub struct Beginning {
    pub draft: Draft,
    pub claim: Option<Claim>,
    pub leases: Leases,
    pub opened: Opened,
    pub writer: Writer,
    pub reply: Reply<Begun>,
}

pub struct Finishing {
    pub opened: Opened,
    pub conclusion: Conclusion,
    pub draft: Draft,
    /// When set, the intent is looked at first, and closed only if it has one of these outcomes.
    pub only_from: Option<&'static [Outcome]>,
    /// Told whether the intent was closed.
    pub reply: Option<Reply<bool>>,
    /// The link that it became in the latest try.
    pub link: Option<Anchor>,
}

#[derive(Clone)]
pub struct Writer {
    queue: mpsc::UnboundedSender<(Instant, Job)>,
    pub latest: Arc<Mutex<LatestCommit>>,
}

#[derive(Default)]
pub struct LatestCommit {
    pub lag: Duration,
    pub failure: Option<Error>,
}

#[derive(Default)]
struct Group {
    records: Vec<Recording>,
    /// Each with the reason why it may not start, if there is one.
    beginnings: Vec<(Box<Beginning>, Option<Begun>)>,
    /// Each with whether it still closes its intent.
    finishings: Vec<(Box<Finishing>, bool)>,
    drains: Vec<Reply<()>>,
    probes: Vec<Reply<()>>,
}

impl Writer {
    pub fn spawn(chain: Arc<Chain>) -> Self {
        let (queue, jobs) = mpsc::unbounded_channel();
        let latest = Arc::default();
        tokio::spawn(run(chain, jobs, Arc::clone(&latest)));
        Self { queue, latest }
    }

    pub fn send(&self, job: Job) {
        // If the task is gone, the job's reply is dropped, which its caller sees.
        let _ = self.queue.send((Instant::now(), job));
    }

    pub async fn ask<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.send(job(reply));
        let answer = tokio::time::timeout(LONGEST_WAIT, answer).await.map_err(|_| Error::Timeout(LONGEST_WAIT))?;
        answer.map_err(|_| Error::NotAccepting)?
    }

    pub async fn drain(&self) -> Result<()> {
        self.ask(Job::Drain).await
    }
}

async fn run(chain: Arc<Chain>, mut queue: mpsc::UnboundedReceiver<(Instant, Job)>, latest: Arc<Mutex<LatestCommit>>) {
    let mut group = Group::default();
    let mut jobs = Vec::new();
    loop {
        let receiving = queue.recv_many(&mut jobs, LARGEST_GROUP);
        let is_closed = if !group.has_entries() {
            receiving.await == 0
        } else {
            tokio::time::timeout(RETRY_PAUSE, receiving).await == Ok(0)
        };
        if is_closed {
            return;
        }
        let oldest = jobs.first().map(|(queued, _)| *queued);
        jobs.drain(..).for_each(|(_, job)| group.add(job));
        let mut result = Ok(());
        if group.has_entries() {
            result = group.commit(&chain).await;
            let lag = oldest.map_or(RETRY_PAUSE, |queued| queued.elapsed());
            *locked(&latest) = LatestCommit { lag, failure: result.clone().err() };
        } else if !group.probes.is_empty() {
            let has_failed = locked(&latest).failure.is_some();
            result = probe::run(&chain, has_failed).await;
            locked(&latest).failure = result.clone().err();
        }
        group = group.answer(&result);
        // Callers who have just been answered may have more. Without their turn they would always miss the next
        // commit, and a crowd would split into two halves with a flush each.
        tokio::task::yield_now().await;
    }
}

impl Group {
    fn add(&mut self, job: Job) {
        match job {
            Job::Record(recording) => self.records.push(recording),
            Job::Begin(beginning) => self.beginnings.push((beginning, None)),
            Job::Finish(finishing) => self.finishings.push((finishing, true)),
            Job::Drain(reply) => self.drains.push(reply),
            Job::Probe(reply) => self.probes.push(reply),
        }
    }

    fn has_entries(&self) -> bool {
        !(self.records.is_empty() && self.beginnings.is_empty() && self.finishings.is_empty())
    }

    async fn commit(&mut self, chain: &Chain) -> Result<()> {
        let mut tail = chain.lock().await?;
        let outcomes = self.finishings.iter().filter_map(|(finishing, _)| finishing.link.as_ref());
        let tried = self.records.iter().filter_map(|recording| recording.link.as_ref()).chain(outcomes).collect();
        let saved = tail.saved_among(tried).await?;
        // Outcomes come first, so that a retry in the same group finds its key resolved.
        self.finish(&mut tail, &saved).await?;
        self.begin(&mut tail).await?;
        for Recording { draft, link, .. } in &mut self.records {
            if !link.as_ref().is_some_and(|link| saved.contains(link)) {
                tail.append(draft);
                *link = Some(tail.last_link());
            }
        }
        tail.commit().await
    }

    async fn finish(&mut self, tail: &mut Tail<'_>, saved: &HashSet<Anchor>) -> Result<()> {
        let mut resolutions = Resolutions::default();
        let mut closed = HashSet::new();
        let mut lease_holders = Vec::new();
        // An answer from Odoo outranks a guess about the same write.
        self.finishings.sort_by_key(|(finishing, _)| finishing.only_from.is_some());
        for (finishing, is_closed) in &mut self.finishings {
            let Finishing { opened, conclusion, draft, only_from, link, .. } = &mut **finishing;
            if link.as_ref().is_some_and(|link| saved.contains(link)) {
                continue;
            }
            if let Some(outcomes) = only_from {
                let query = "SELECT outcome FROM audit WHERE seq = ? AND hash = ?";
                let row: Option<(String,)> =
                    sql::row(tail.connection(), query, cells![opened.seq, &*opened.hash]).await?;
                *is_closed =
                    row.and_then(|(outcome,)| outcome.parse().ok()).is_some_and(|outcome| outcomes.contains(&outcome));
            }
            *is_closed = *is_closed && closed.insert(opened.seq);
            if !*is_closed {
                continue;
            }
            tail.append(draft);
            *link = Some(tail.last_link());
            if opened.has_key {
                resolutions.add(opened.seq, conclusion);
            }
            if !opened.heading.request_id.is_empty() {
                lease_holders.extend(leases::ended_by(conclusion.outcome, &opened.heading.request_id));
            }
            if conclusion.outcome == Outcome::NotSent && !opened.approval.is_empty() {
                approvals::give_back(tail.connection(), &opened.approval).await?;
            }
        }
        leases::release(tail.connection(), lease_holders).await?;
        resolutions.save(tail.connection()).await
    }

    async fn begin(&mut self, tail: &mut Tail<'_>) -> Result<()> {
        let wanted = self.beginnings.iter().filter_map(|(beginning, _)| beginning.claim.as_ref()).collect();
        let mut claims = Claims::load(tail.connection(), wanted).await?;
        for (beginning, obstacle) in &mut self.beginnings {
            let Beginning { draft, claim, leases, opened, .. } = &mut **beginning;
            if let Some(prior) = claim.as_ref().and_then(|claim| claims.prior(claim)) {
                *obstacle = Some(Begun::Prior(prior));
            } else if !leases.confirm(tail.connection(), &opened.heading.request_id).await? {
                *obstacle = Some(Begun::LeaseLost);
            } else if !opened.approval.is_empty()
                && !approvals::use_up(tail.connection(), &opened.approval, draft.columns.login.clone()).await?
            {
                *obstacle = Some(Begun::ApprovalGone);
            } else {
                opened.seq = tail.append(draft);
                opened.hash.clone_from(&tail.head.hash);
                if let Some(claim) = claim {
                    claims.claim(claim, opened.seq);
                }
            }
        }
        claims.save(tail.connection()).await
    }

    /// Tells each caller, and gives what must be tried again: an outcome is never dropped.
    fn answer(self, result: &Result<()>) -> Self {
        let mut retries = Self::default();
        let may_pass = result.as_ref().is_err_and(|error| !error.is_about_values());
        for recording in self.records {
            let has_room = recording.reply.is_some() || retries.records.len() < MOST_RECORDS_RETRIED;
            if may_pass && recording.is_retried && has_room {
                retries.records.push(recording);
            } else if let Some(reply) = recording.reply {
                let _ = reply.send(result.clone().map(|()| recording.link.map_or(0, |link| link.id)));
            }
        }
        for (mut finishing, is_closed) in self.finishings {
            let _ = finishing.reply.take().map(|reply| reply.send(result.clone().map(|()| is_closed)));
            if result.is_err() && is_closed {
                // Someone else may close the intent before the next try.
                finishing.only_from.get_or_insert(&[Outcome::Pending, Outcome::Unknown]);
                retries.finishings.push((finishing, true));
            }
        }
        for (beginning, obstacle) in self.beginnings {
            let Beginning { opened, writer, reply, .. } = *beginning;
            let was_appended = opened.seq > 0;
            let unheard = match result {
                Ok(()) => {
                    let begun = obstacle.unwrap_or_else(|| Begun::Started(Pending::new(opened, writer)));
                    match reply.send(Ok(begun)) {
                        Err(Ok(Begun::Started(pending))) => Some(pending),
                        _ => None,
                    }
                }
                Err(error) => {
                    let _ = reply.send(Err(error.clone()));
                    was_appended.then(|| Pending::new(opened, writer))
                }
            };
            if let Some(mut pending) = unheard {
                pending.abandon(Outcome::NotSent, "the call ended before it was sent");
            }
        }
        for reply in self.drains.into_iter().chain(self.probes) {
            let _ = reply.send(result.clone());
        }
        retries
    }
}
