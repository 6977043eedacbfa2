//! A cap on the memory of parsed requests. A value of two bytes as text takes a hundred once parsed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::select;
use odoo_firewall_net::fairness::Pressure;
use odoo_firewall_net::memory;
use tokio::sync::Semaphore;

use crate::protocol::Failure;
use crate::protocol::limits::VALUES;

/// Requests with fewer values than this are not counted, so usual calls never wait.
const FEW_VALUES: usize = 500;
/// Requests up to this many values have room of their own, so they do not queue behind huge ones.
const MODEST_VALUES: usize = 12_000;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MODEST_ROOM: usize = VALUES / 4;

pub struct ParsingBudget {
    large: Arc<Semaphore>,
    modest: Arc<Semaphore>,
    pressure: Pressure,
}

impl ParsingBudget {
    /// `pressure` is on while a request waits.
    pub fn new(pressure: Pressure) -> Self {
        Self { large: Arc::new(Semaphore::new(VALUES)), modest: Arc::new(Semaphore::new(MODEST_ROOM)), pressure }
    }

    /// Waits for room to parse `body`. The room stays taken until the bytes that it gives back are dropped.
    /// Also gives the part of the room for its kind that this one can take.
    pub async fn admit(&self, body: Bytes) -> Result<(Bytes, f64), Failure> {
        let values = if body.len() < FEW_VALUES { 0 } else { most_values(&body).min(VALUES) };
        if values < FEW_VALUES {
            return Ok((body, 0.0));
        }
        let from = |room: &Arc<Semaphore>| Arc::clone(room).acquire_many_owned(values as u32);
        let is_modest = values <= MODEST_VALUES;
        let share = async {
            if !is_modest {
                return self.pressure.wait_for(from(&self.large)).await;
            }
            let (modest, large) = (pin!(from(&self.modest)), pin!(from(&self.large)));
            self.pressure.wait_for(select(modest, large)).await.factor_first().0
        };
        let busy = |_| Failure::rate_limited("Other large requests fill the firewall's memory. Try again.", 5);
        let share = Box::pin(tokio::time::timeout(LONGEST_WAIT, share)).await.map_err(busy)?;
        Ok((memory::holding(body, share), values as f64 / if is_modest { MODEST_ROOM } else { VALUES } as f64))
    }
}

/// Each JSON value but the first follows a comma or a bracket, and each XML value has a tag named `value`.
fn most_values(body: &[u8]) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', body).count() + memchr::memmem::find_iter(body, b"value").count()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn requests_full_of_values_take_turns_while_usual_ones_and_long_texts_pass() {
        let budget = ParsingBudget::new(Pressure::default());
        let admit = |body: String| budget.admit(body.into()).now_or_never();
        let first = admit("0,".repeat(VALUES)).unwrap().unwrap();
        assert!(admit("<value/>".repeat(VALUES)).is_none());
        assert!(admit("0,".repeat(1000)).is_some() && admit("text".repeat(VALUES)).is_some());
        drop(first);
        assert!(admit("<value/>".repeat(VALUES)).is_some());
    }
}
