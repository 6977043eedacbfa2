//! One login's counts. Time is passed in, as seconds since the epoch.

use std::collections::VecDeque;

const MINUTE: i64 = 60;
const HOUR: i64 = 3600;

/// The calls of the last 60 seconds.
#[derive(Default)]
pub(super) struct RecentCalls {
    by_second: VecDeque<(i64, u64)>,
    total: u64,
}

impl RecentCalls {
    /// Counts `count` calls, or says in how many seconds there is room for all of them.
    pub(super) fn admit(&mut self, count: u64, limit: u64, now: i64) -> Result<(), u32> {
        while let Some((_, calls)) = self.by_second.pop_front_if(|(second, _)| now - *second >= MINUTE || *second > now)
        {
            self.total -= calls;
        }
        if self.total + count > limit {
            let mut left = self.total;
            let makes_room = self.by_second.iter().find(|(_, calls)| {
                left -= calls;
                left + count <= limit
            });
            return Err((makes_room.map_or(now, |(second, _)| *second) + MINUTE - now) as u32);
        }
        match self.by_second.back_mut() {
            Some((second, calls)) if *second == now => *calls += count,
            _ => self.by_second.push_back((now, count)),
        }
        self.total += count;
        Ok(())
    }
}

/// What was used in this clock hour, here and on other replicas.
#[derive(Default)]
pub(super) struct HourlyCount {
    hour: i64,
    shared: u64,
    unshared: u64,
}

impl HourlyCount {
    /// Whether `amount` more stays within `limit`. If not, says in how many seconds the hour ends.
    pub(super) fn room_for(&mut self, amount: u64, limit: u64, now: i64) -> Result<(), u32> {
        self.turn_to(now);
        if self.fits(amount, limit) { Ok(()) } else { Err((HOUR - now.rem_euclid(HOUR)) as u32) }
    }

    pub(super) fn fits(&self, amount: u64, limit: u64) -> bool {
        self.shared.saturating_add(self.unshared).saturating_add(amount) <= limit
    }

    pub(super) fn add(&mut self, amount: u64, now: i64) {
        self.turn_to(now);
        self.unshared += amount;
    }

    /// What the store has not been told yet.
    pub(super) fn unshared(&mut self, now: i64) -> u64 {
        self.turn_to(now);
        self.unshared
    }

    /// The store was told of `sent` at the time `then`, and answered with `total`.
    pub(super) fn shared(&mut self, sent: u64, total: u64, then: i64) {
        self.turn_to(then);
        if self.hour == then / HOUR {
            self.unshared = self.unshared.saturating_sub(sent);
            self.shared = total;
        }
    }

    fn turn_to(&mut self, now: i64) {
        if now / HOUR > self.hour {
            *self = Self { hour: now / HOUR, ..Self::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_minute_holds_more_calls_than_the_limit() {
        let mut calls = RecentCalls::default();
        let outcomes = [100, 100, 130, 131, 159, 160, 160, 160].map(|second| calls.admit(1, 3, second));
        assert_eq!(outcomes, [Ok(()), Ok(()), Ok(()), Err(29), Err(1), Ok(()), Ok(()), Err(30)]);
    }

    #[test]
    fn several_calls_are_admitted_together_once_all_fit() {
        let mut calls = RecentCalls::default();
        let asked = [(2, 100), (2, 110), (4, 120), (1, 120), (4, 169), (4, 170)];
        let outcomes = asked.map(|(count, second)| calls.admit(count, 5, second));
        assert_eq!(outcomes, [Ok(()), Ok(()), Err(50), Ok(()), Err(1), Ok(())]);
    }

    #[test]
    fn an_hourly_count_includes_other_replicas_and_starts_again_on_the_hour() {
        let mut rows = HourlyCount::default();
        rows.add(30, 7000);
        let sent = rows.unshared(7000);
        rows.add(10, 7000);
        rows.shared(sent, 80, 7000);
        assert_eq!([10, 11].map(|amount| rows.room_for(amount, 100, 7100)), [Ok(()), Err(100)]);
        assert_eq!(rows.room_for(100, 100, 7200), Ok(()));
        rows.shared(0, 80, 7199);
        assert_eq!(rows.room_for(100, 100, 7200), Ok(()), "a late total of the last hour is ignored");
    }
}
