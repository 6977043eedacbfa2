//! Refusals are rationed, because anyone can cause them. Those over the ration are counted in one entry a minute.

use std::collections::HashMap;
use std::time::Instant;

use serde_json::{Map, Value};

use super::clip;
use super::link::Link;
use super::writer::Recording;
use crate::store::locked;
use crate::{Event, Kind, Outcome, Store};

const ONE_LOGIN: Ration = Ration { burst: 1000.0, per_minute: 6.0 };
const ALL_LOGINS: Ration = Ration { burst: 5000.0, per_minute: 30.0 };
/// Logins beyond this many share the ration of callers who gave none.
const MOST_LOGINS: usize = 2000;
const LOGINS_IN_A_SUMMARY: usize = 10;

struct Ration {
    burst: f64,
    per_minute: f64,
}

#[derive(Default)]
struct Bucket {
    used: f64,
    since: Option<Instant>,
    left_out: u64,
}

impl Bucket {
    fn has_room(&mut self, ration: &Ration, now: Instant) -> bool {
        let minutes = self.since.replace(now).map_or(0.0, |since| (now - since).as_secs_f64() / 60.0);
        self.used = (self.used - minutes * ration.per_minute).max(0.0);
        self.used + 1.0 <= ration.burst
    }
}

#[derive(Default)]
pub struct Allowance {
    all: Bucket,
    logins: HashMap<String, Bucket>,
}

impl Allowance {
    fn admits(&mut self, login: &str) -> bool {
        let now = Instant::now();
        let name = if self.logins.len() < MOST_LOGINS || self.logins.contains_key(login) { login } else { "" };
        let own = self.logins.entry(name.to_owned()).or_default();
        let has_room = own.has_room(&ONE_LOGIN, now) && self.all.has_room(&ALL_LOGINS, now);
        if has_room {
            own.used += 1.0;
            self.all.used += 1.0;
        } else {
            own.left_out += 1;
        }
        has_room
    }

    fn take_summary(&mut self) -> Option<Event> {
        let flooding = self.logins.iter_mut().filter(|(_, bucket)| bucket.left_out > 0);
        let mut counts: Vec<_> =
            flooding.map(|(login, own)| (std::mem::take(&mut own.left_out), login.clone())).collect();
        let now = Instant::now();
        self.logins.retain(|_, bucket| !bucket.has_room(&ONE_LOGIN, now) || bucket.used > 0.0);
        counts.sort_by(|a, b| b.cmp(a));
        let total: u64 = counts.iter().map(|(count, _)| count).sum();
        let logins = counts.into_iter().take(LOGINS_IN_A_SUMMARY).map(|(count, login)| (login, Value::from(count)));
        (total > 0).then(|| Event {
            message: format!("{total} more refusals came too fast to be recorded one by one"),
            details: Map::from_iter([("count".into(), total.into()), ("logins".into(), logins.collect())]),
            ..Event::default()
        })
    }
}

impl Store {
    /// Returns at once: a refusal does not wait for its entry.
    pub fn record_refusal(&self, mut event: Event) {
        clip::refusal(&mut event);
        if locked(&self.0.refusals).admits(&event.login) {
            self.send_refusal(event);
        }
    }

    pub(crate) fn summarise_refusals(&self) {
        let summary = locked(&self.0.refusals).take_summary();
        summary.into_iter().for_each(|event| self.send_refusal(event));
    }

    fn send_refusal(&self, event: Event) {
        if let Ok(draft) = Link::of(Event { kind: Kind::Refusal, outcome: Outcome::Refused, ..event }).draft() {
            self.0.writer.send(Recording::until_saved(draft, None));
        }
    }
}
