//! How fast calls go to Odoo. Hosted Odoo answers HTTP 429 above a rate that it does not state.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A call that would wait longer for its turn is refused.
pub(super) const LONGEST_QUEUE: Duration = Duration::from_secs(10);

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// Each accepted call shortens the gap by this factor, to find the limit again.
const SPEED_UP: f64 = 0.995;
/// After this long without a call, what Odoo accepted before says nothing about its rate.
const IDLE_TIME: Duration = Duration::from_secs(5);

/// A fixed cap on all calls.
pub(super) struct RateLimit {
    gap: Duration,
    next: Mutex<Instant>,
}

impl RateLimit {
    pub fn new(calls_a_second: f64, now: Instant) -> Self {
        Self { gap: Duration::from_secs_f64(calls_a_second.recip()), next: Mutex::new(now) }
    }

    /// How long a call must wait for its turn. The error is how long until the queue has room.
    pub fn reserve(&self, now: Instant) -> Result<Duration, Duration> {
        let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
        let wait = next.saturating_duration_since(now);
        if wait > LONGEST_QUEUE {
            return Err(wait - LONGEST_QUEUE);
        }
        *next = now + wait + self.gap;
        Ok(wait)
    }
}

/// The pace of the firewall's own calls, learnt from which of them Odoo accepts.
pub(super) struct Backoff {
    /// Between the starts of two calls. Zero until Odoo has refused one.
    gap: Duration,
    next: Instant,
    /// Zero unless Odoo refused the last call.
    pause: Duration,
    /// The calls that Odoo has accepted since `counted_from`.
    accepted: u32,
    counted_from: Instant,
    last_answer: Instant,
}

impl Backoff {
    pub fn new(now: Instant) -> Self {
        let zero = Duration::ZERO;
        Self { gap: zero, next: now, pause: zero, accepted: 0, counted_from: now, last_answer: now }
    }

    /// Whether Odoo has ever refused a call. Calls then go one at a time.
    pub fn is_slowed(&self) -> bool {
        !(self.gap.is_zero() && self.pause.is_zero())
    }

    pub fn next_call(&self) -> Instant {
        self.next
    }

    /// From one run of refusals to the end of the next, Odoo has accepted just what its limit allows.
    pub fn accept(&mut self, sent: Instant, now: Instant) {
        if self.pause.is_zero() {
            self.gap = self.gap.mul_f64(SPEED_UP);
            self.forget_if_idle(sent);
        } else if sent >= self.next {
            self.gap = ((sent - self.counted_from) / self.accepted.max(1)).min(LONGEST_GAP);
            (self.pause, self.accepted, self.counted_from) = (Duration::ZERO, 0, sent);
        }
        self.accepted += 1;
        (self.next, self.last_answer) = (self.next.max(sent + self.gap), now);
    }

    pub fn refuse(&mut self, sent: Instant, now: Instant, retry_after: Option<Duration>) {
        if self.pause.is_zero() {
            self.forget_if_idle(sent);
        } else if sent < self.next {
            // It was on its way already when the pause began.
            return;
        }
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        (self.next, self.last_answer) = (now + retry_after.unwrap_or_default().max(self.pause), now);
    }

    fn forget_if_idle(&mut self, sent: Instant) {
        if sent > self.last_answer + self.gap + IDLE_TIME {
            (self.accepted, self.counted_from) = (0, sent);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Makes 900 calls to an Odoo that accepts `most` in any `window`. Gives the rate, and the calls refused.
    fn crawl(most: usize, window: Duration, counts_refused: bool) -> (f64, usize) {
        let start = Instant::now();
        let (mut backoff, mut now, mut recent) = (Backoff::new(start), start, VecDeque::new());
        let (mut accepted, mut refused) = (0, 0);
        while accepted < 900 {
            let sent = now.max(backoff.next_call());
            now = sent + Duration::from_millis(20);
            recent.retain(|at| sent - *at < window);
            let is_accepted = recent.len() < most;
            recent.extend((is_accepted || counts_refused).then_some(sent));
            if is_accepted {
                accepted += 1;
                backoff.accept(sent, now);
            } else {
                refused += 1;
                backoff.refuse(sent, now, None);
            }
        }
        (f64::from(accepted) / (now - start).as_secs_f64(), refused)
    }

    #[test]
    fn after_a_refusal_calls_go_at_near_the_rate_that_odoo_accepts() {
        for (most, seconds) in [(10, 1), (3, 1), (1, 1), (30, 10), (100, 60)] {
            for counts_refused in [false, true] {
                let (rate, refused) = crawl(most, Duration::from_secs(seconds), counts_refused);
                let limit = most as f64 / seconds as f64;
                assert!(
                    rate > 0.7 * limit && refused < 90,
                    "{most} in {seconds} s: {rate} a second, {refused} refused"
                );
            }
        }
    }

    #[test]
    fn a_cap_spaces_calls_out_and_refuses_those_that_would_wait_too_long() {
        let now = Instant::now();
        let cap = RateLimit::new(0.25, now);
        let turns = [(); 4].map(|()| cap.reserve(now).map(|wait| wait.as_secs()).map_err(|wait| wait.as_secs()));
        assert_eq!(turns, [Ok(0), Ok(4), Ok(8), Err(2)]);
        assert_eq!(cap.reserve(now + Duration::from_secs(60)), Ok(Duration::ZERO));
    }
}
