//! Every test runs on SQLite, and on the PostgreSQL server that FIREWALL_TEST_POSTGRES names.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing)]

/// Makes a test for each engine out of `async fn name(place: Place)`.
macro_rules! on_both_engines {
    ($(async fn $name:ident($place:ident: Place) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn check($place: &Place) $body

            #[tokio::test]
            async fn on_sqlite() {
                check(&Place::sqlite()).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                let place = Place::postgres().await;
                check(&place).await;
                place.remove().await;
            }
        }
    )*};
}

mod approvals;
mod audit;
mod faults;
mod keys;
mod leases;
mod place;
mod relay;
mod restores;
mod retention;
mod search;
mod shared_state;
mod stream;
mod tampering;
mod timeouts;
