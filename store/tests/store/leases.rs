use std::time::Duration;

use crate::place::*;

fn guarded(request: &str, names: &[String]) -> Intent {
    let event = Event { request_id: request.into(), ..write("bot", "account.move", &[]) };
    Intent { leases: Leases { names: names.into(), life: MINUTE }, ..plain(event) }
}

on_both_engines! {
    async fn a_server_that_paused_past_its_lease_cannot_write_once_a_rival_has_taken_it(place: Place) {
        let (paused, rival, names) = (place.open().await, place.open().await, ["bill".to_owned()]);
        assert!(paused.take_leases(&names, "paused", Duration::ZERO).await.unwrap());
        assert!(rival.take_leases(&names, "rival", MINUTE).await.unwrap());
        assert!(matches!(paused.begin(guarded("paused", &names)).await, Ok(Begun::LeaseLost)));

        run(&rival, guarded("rival", &names), Outcome::Committed).await;
        assert!(matches!(paused.begin(guarded("paused", &names)).await, Ok(Begun::LeaseLost)));
        assert_eq!(all(&rival).await.len(), 1);
    }

    async fn an_intent_prolongs_a_lease_that_ran_out_unclaimed(place: Place) {
        let (store, names) = (place.open().await, ["bill".to_owned()]);
        assert!(store.take_leases(&names, "slow", Duration::ZERO).await.unwrap());
        assert!(store.take_leases(&["another".into()], "other", MINUTE).await.unwrap());

        let _pending = start(&store, guarded("slow", &names)).await;
        assert!(!store.take_leases(&names, "rival", MINUTE).await.unwrap());
    }

    async fn an_unknown_outcome_ends_a_turn_but_keeps_a_key(place: Place) {
        let (store, names) = (place.open().await, ["key".to_owned(), "record".to_owned()]);
        assert!(store.take_leases(&names[..1], "first", MINUTE).await.unwrap());
        assert!(store.take_leases(&names[1..], &turn_holder("first"), MINUTE).await.unwrap());

        run(&store, guarded("first", &names), Outcome::Unknown).await;
        assert!(!store.take_leases(&names[..1], "second", MINUTE).await.unwrap());
        assert!(store.take_leases(&names[1..], "second", MINUTE).await.unwrap());
    }
}
