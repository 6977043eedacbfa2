//! The answer to a batch.

use std::sync::Arc;

use bytes::Bytes;
use odoo_firewall_net::fairness::Shares;
use odoo_firewall_net::{MIB, memory};
use odoo_firewall_rules::{Code, Permit};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::call::RequestContext;
use crate::odoo::{Fault, Reply};
use crate::protocol::{Answer, Failure};

/// The most that the results of one batch may hold together.
const MOST_BYTES: usize = 32 * MIB;
const ALL_BATCHES: usize = 2 * MOST_BYTES;
const SMALL_RESULT: usize = 16 * 1024;

/// The bytes that large results may hold in all batches together, until their clients have them.
pub struct Room {
    all: Arc<Semaphore>,
    /// One user takes at most half.
    shares: Shares,
}

impl Default for Room {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(ALL_BATCHES)), shares: Shares::new(MOST_BYTES) }
    }
}

#[derive(Default)]
pub struct Report {
    uid: i64,
    steps: Vec<Result<Answer, Failure>>,
    bytes: usize,
    shares: Vec<OwnedSemaphorePermit>,
}

#[derive(Serialize)]
struct Body<'a> {
    results: Vec<Option<&'a RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<Vec<Option<Value>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    has_more: Option<Vec<bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden_fields: Option<Vec<&'a [String]>>,
}

impl Report {
    pub fn for_user(uid: i64) -> Self {
        Self { uid, ..Self::default() }
    }

    /// Takes a step's outcome. The result of a read that would not fit becomes an error.
    pub fn push(&mut self, room: &Room, is_write: bool, step: Result<Answer, Failure>) {
        let step = step.and_then(|answer| {
            if answer.json.len() > SMALL_RESULT {
                self.make_room(room, is_write, answer.json.len())?;
            }
            self.bytes += answer.json.len();
            // A copy frees the reply's share of the memory for replies, for which the next step may wait.
            Ok(Answer { json: Bytes::copy_from_slice(&answer.json), ..answer })
        });
        self.steps.push(step);
    }

    /// It never waits: two batches could each hold what the other needs to go on.
    fn make_room(&mut self, room: &Room, is_write: bool, bytes: usize) -> Result<(), Failure> {
        let over = |what, limit| format!("This step ran, but {what} are over {} MiB.", limit / MIB);
        if self.bytes + bytes > MOST_BYTES {
            let message = over("the batch's results", MOST_BYTES) + " Read less at a time.";
            return Err(Failure::refused(Code::TooLarge, message));
        }
        let take = |room: Arc<Semaphore>| room.try_acquire_many_owned(bytes as u32).ok();
        let share = take(room.shares.of(self.uid)).and_then(|own| Some([own, take(Arc::clone(&room.all))?]));
        // Told to try again, the client of a write would repeat it.
        if share.is_none() && !is_write {
            let message = over("the results of running batches", MOST_BYTES) + " Read it again.";
            return Err(Failure::rate_limited(message, 5));
        }
        self.shares.extend(share.into_iter().flatten());
        Ok(())
    }

    /// An atomic batch has errors only for results that could not be given although its writes stand.
    pub fn answer(self, atomic: bool) -> Answer {
        let steps = || self.steps.iter().map(|step| step.as_ref().ok());
        let answers = || steps().flatten();
        let errors = self.steps.iter().map(|step| step.as_ref().err().map(Failure::summary));
        let has_more = answers().any(|answer| answer.has_more);
        let hidden = steps().map(|answer| answer.map(|answer| answer.hidden_fields.as_slice()).unwrap_or_default());
        let body = Body {
            results: steps().map(|answer| serde_json::from_slice(&answer?.json).ok()).collect(),
            errors: (!atomic || self.steps.iter().any(Result::is_err)).then(|| errors.collect()),
            has_more: has_more.then(|| steps().map(|answer| answer.is_some_and(|answer| answer.has_more)).collect()),
            hidden_fields: hidden.clone().any(|fields| !fields.is_empty()).then(|| hidden.collect()),
        };
        let (rows, replayed) = (answers().map(|answer| answer.rows).sum(), answers().any(|answer| answer.replayed));
        let answer = Answer::of(&body);
        Answer { json: memory::holding(answer.json, self.shares), rows, replayed, ..answer }
    }
}

/// `load` reports its failure as a result. In a batch that is the step's error.
pub async fn not_loaded(request: &RequestContext, permit: Option<&Permit>, report: &Value) -> Failure {
    let shown = match permit {
        Some(permit) => request.filter(permit, Reply::new(report.to_string())).await.ok(),
        None => None,
    };
    let shown: Value = shown.and_then(|answer| serde_json::from_slice(&answer.json).ok()).unwrap_or_default();
    let messages = shown.get("messages").and_then(Value::as_array).into_iter().flatten();
    let texts: Vec<&str> = messages.filter_map(|message| message.get("message")?.as_str()).collect();
    let fault = Fault::named(Fault::USER_ERROR.into(), format!("Odoo loaded no rows. {}", texts.join(" ")));
    Failure { recorded: true, ..fault.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_results_hold_their_room_until_the_answer_is_dropped_and_small_ones_and_writes_always_fit() {
        let (room, large) = (Room::default(), Answer::of(&"x".repeat(MOST_BYTES - 2)));
        let batch = |uid, is_write| {
            let mut report = Report::for_user(uid);
            report.push(&room, is_write, Ok(Answer { json: large.json.clone(), ..Answer::of(&()) }));
            report.push(&room, false, Ok(Answer::of(&7)));
            report.answer(true).json
        };
        let (first, refused, _others) = (batch(1, false), batch(1, false), batch(2, false));
        for refused in [refused, batch(3, false)] {
            let refused: Value = serde_json::from_slice(&refused).unwrap();
            assert_eq!((&refused["errors"][0]["code"], &refused["results"][1]), (&"rate_limited".into(), &7.into()));
        }
        assert!(batch(1, true).len() > MOST_BYTES);
        drop(first);
        assert!(batch(3, false).len() > MOST_BYTES);
    }
}
