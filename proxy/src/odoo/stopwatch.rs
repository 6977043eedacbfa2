//! How long a request has waited for Odoo, over all the calls that it made.

use std::cell::Cell;
use std::time::Duration;

tokio::task_local! {
    static WAITED: Cell<Duration>;
}

/// Runs `work`, and gives the time that it spent in calls to Odoo.
pub async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    WAITED.scope(Cell::default(), async { (work.await, WAITED.with(Cell::get)) }).await
}

pub(super) fn add(time: Duration) {
    // Background work is not timed.
    let _ = WAITED.try_with(|waited| waited.set(waited.get() + time));
}
