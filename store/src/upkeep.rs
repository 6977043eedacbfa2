//! What a server does for its store in the background.

use std::sync::Weak;
use std::time::Duration;

use crate::servers::Roll;
use crate::store::Shared;
use crate::{Result, Store};

pub const TICK: Duration = Duration::from_secs(1);
const TICKS_A_MINUTE: u64 = 60;

pub async fn run(shared: Weak<Shared>) {
    let mut roll = Roll::default();
    let mut was_failing = false;
    for tick in 0.. {
        tokio::time::sleep(TICK).await;
        let Some(store) = shared.upgrade().map(Store) else { return };
        let result = tend(&store, &mut roll, tick % TICKS_A_MINUTE == 0).await;
        match &result {
            Err(error) if !was_failing => tracing::error!(%error, "the store cannot be written; retrying"),
            Ok(()) if was_failing => tracing::info!("the store can be written again"),
            _ => {}
        }
        was_failing = result.is_err();
    }
}

async fn tend(store: &Store, roll: &mut Roll, is_new_minute: bool) -> Result<()> {
    if store.database().is_postgres {
        store.call_roll(roll).await?;
    }
    store.save_counts().await?;
    store.save_observations().await?;
    if is_new_minute {
        store.summarise_refusals();
        store.delete_old_rows().await?;
    }
    Ok(())
}
