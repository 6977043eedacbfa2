use futures_util::future::join_all;

use crate::place::*;

async fn prior(store: &Store, fingerprint: &str) -> Option<Prior> {
    store.prior("bot", &key(fingerprint)).await.unwrap()
}

on_both_engines! {
    async fn a_key_is_in_progress_and_then_gives_the_first_answer(place: Place) {
        let store = place.open().await;
        let pending = start(&store, keyed("bot", "a")).await;
        assert_eq!(prior(&store, "a").await, Some(Prior::InProgress));
        let answer = Some("41".to_owned());
        pending.finish(Conclusion { answer: answer.clone(), ..Conclusion::new(Outcome::Committed, "") }).await.unwrap();
        assert_eq!(prior(&store, "a").await, Some(Prior::Done { entry: 1, answer }));
        assert!(matches!(store.begin(keyed("bot", "b")).await, Ok(Begun::Prior(Prior::Reused(_)))));
        assert_eq!(all(&store).await.len(), 1);
        run(&store, keyed("another login", "b"), Outcome::Committed).await;
    }

    async fn a_write_that_provably_did_not_happen_frees_its_key(place: Place) {
        let store = place.open().await;
        for outcome in [Outcome::Failed, Outcome::NotSent] {
            run(&store, keyed("bot", "a"), outcome).await;
            assert_eq!(prior(&store, "b").await, None);
        }
    }

    async fn one_of_many_racers_gets_the_key(place: Place) {
        let stores = [place.open().await, place.open().await];
        let results = join_all((0..40).map(|n| stores[n % 2].begin(keyed("bot", "a")))).await;
        assert_eq!(results.iter().filter(|begun| matches!(begun, Ok(Begun::Started(_)))).count(), 1);
        assert_eq!(results.iter().filter(|begun| matches!(begun, Ok(Begun::Prior(Prior::InProgress)))).count(), 39);
    }

    async fn a_done_key_expires_but_an_unknown_one_waits_to_be_settled(place: Place) {
        let store = place.open().await;
        let age = "UPDATE idempotency_keys SET at = at - 2592000001";
        run(&store, keyed("bot", "a"), Outcome::Committed).await;
        place.sql(age).await;
        let entry = run(&store, keyed("bot", "b"), Outcome::Unknown).await;
        place.sql(age).await;
        assert_eq!(prior(&store, "b").await, Some(Prior::Unknown { entry, receipted: false }));

        let settling = (0..2).map(|_| store.settle(entry, Conclusion::new(Outcome::Committed, "seen in Odoo"), "ann"));
        assert_eq!(join_all(settling).await.into_iter().filter(|settled| matches!(settled, Ok(true))).count(), 1);
        assert_eq!(prior(&store, "b").await, Some(Prior::Done { entry, answer: None }));
        assert_eq!(store.entry(entry).await.unwrap().unwrap().closed.unwrap().settled_by, "ann");
        verify(&store).await.unwrap();
    }

    async fn a_write_whose_task_ended_early_has_an_unknown_outcome(place: Place) {
        let store = place.open().await;
        drop(start(&store, keyed("bot", "a")).await);
        store.flush().await.unwrap();
        assert_eq!(prior(&store, "a").await, Some(Prior::Unknown { entry: 1, receipted: false }));
    }
}
