use chrono::Utc;

use crate::place::*;

async fn three_writes(store: &Store) {
    for id in 1..=3 {
        run(store, plain(write("bot", "res.partner", &[id])), Outcome::Committed).await;
    }
}

fn finding<T: std::fmt::Debug>(result: Result<T>) -> Finding {
    match result {
        Err(Error::Tampered(finding)) => finding,
        other => panic!("no finding: {other:?}"),
    }
}

const SAVE: &str = "CREATE TABLE a AS SELECT * FROM audit; CREATE TABLE m AS SELECT * FROM mentions; \
    CREATE TABLE h AS SELECT * FROM head";
const RESTORE: &str = "DELETE FROM audit; DELETE FROM mentions; DELETE FROM head; INSERT INTO audit SELECT * FROM a; \
    INSERT INTO mentions SELECT * FROM m; INSERT INTO head SELECT * FROM h";

on_both_engines! {
    async fn every_kind_of_change_is_found_at_its_entry(place: Place) {
        let store = place.open().await;
        three_writes(&store).await;
        place.sql(SAVE).await;
        for (change, expected) in [
            ("UPDATE audit SET body = replace(body, 'New', 'Old') WHERE seq >= 3", Finding::Changed(3)),
            ("UPDATE audit SET body = 'no json' WHERE seq = 3", Finding::Changed(3)),
            ("UPDATE audit SET at = at - 1 WHERE seq = 4", Finding::Changed(4)),
            ("UPDATE audit SET login = 'other' WHERE seq = 3", Finding::Changed(3)),
            ("UPDATE audit SET outcome = 'failed' WHERE seq = 3", Finding::Changed(3)),
            ("UPDATE audit SET outcome = 'pending', closed_by = 0 WHERE seq = 3", Finding::Changed(3)),
            ("UPDATE audit SET closed_by = 6 WHERE seq = 3", Finding::Changed(3)),
            ("UPDATE audit SET seq = 9 WHERE seq = 3; UPDATE audit SET seq = 3 WHERE seq = 5; \
              UPDATE audit SET seq = 5 WHERE seq = 9", Finding::Changed(3)),
            ("DELETE FROM audit WHERE seq = 1", Finding::Missing(1)),
            ("DELETE FROM audit WHERE seq = 4", Finding::Missing(4)),
            ("DELETE FROM audit WHERE seq >= 5", Finding::Missing(5)),
            ("DELETE FROM audit", Finding::Missing(1)),
            ("INSERT INTO audit SELECT -1, at, login, outcome, 0, body, hash FROM a WHERE seq = 1", Finding::Changed(-1)),
            ("DELETE FROM mentions WHERE record = 2", Finding::Changed(3)),
            ("UPDATE mentions SET record = 8 WHERE record = 3", Finding::Changed(5)),
            ("UPDATE mentions SET outcome = 'failed' WHERE link = 3 AND record = 0", Finding::Changed(3)),
            ("UPDATE head SET seq = 4; DELETE FROM audit WHERE seq > 4", Finding::HeadChanged),
            ("DELETE FROM head", Finding::HeadChanged),
        ] {
            verify(&store).await.unwrap();
            place.sql(change).await;
            assert_eq!(finding(verify(&store).await), expected, "{change}");
            place.sql(RESTORE).await;
        }
    }

    async fn a_store_put_back_to_an_earlier_state_shows_against_a_kept_head(place: Place) {
        let store = place.open().await;
        three_writes(&store).await;
        place.sql(SAVE).await;
        three_writes(&store).await;
        let kept: Anchor = verify(&store).await.unwrap().head.to_string().parse().unwrap();
        store.verify(Some(&kept), |_, _| {}).await.unwrap();
        place.sql(RESTORE).await;
        assert_eq!(finding(store.verify(Some(&kept), |_, _| {}).await), Finding::TailCut { end: 6, anchor: 12 });
        three_writes(&store).await;
        assert_eq!(finding(store.verify(Some(&kept), |_, _| {}).await), Finding::AnchorDiffers(12));
    }

    async fn a_key_seals_the_chain_and_is_needed_from_then_on(place: Place) {
        let unkeyed = place.open().await;
        three_writes(&unkeyed).await;
        let checker = place.open_with(Access::Existing, Some("key")).await.unwrap();
        assert_eq!(finding(verify(&checker).await), Finding::NotKeyed);

        three_writes(&place.open_with(Access::Create, Some("key")).await.unwrap()).await;
        assert_eq!(verify(&checker).await.unwrap().keyed_from, Some(7));
        assert!(matches!(verify(&unkeyed).await, Err(Error::KeyMissing)));
        assert!(matches!(unkeyed.record(Event::default()).await, Err(Error::KeyMissing)));
        assert_eq!(finding(place.open_with(Access::Serve, Some("other")).await.map(drop)), Finding::WrongKey);
    }

    async fn pruning_keeps_unknown_outcomes_and_the_rest_verifies(place: Place) {
        let store = place.open_with(Access::Create, Some("key")).await.unwrap();
        let slow = start(&store, plain(write("bot", "res.partner", &[9]))).await;
        three_writes(&store).await;
        let unknown = run(&store, keyed("bot", "a"), Outcome::Unknown).await;
        slow.finish(Conclusion::new(Outcome::Committed, "")).await.unwrap();
        let tomorrow = Utc::now() + MINUTE * 1440;

        let pruned = store.prune(tomorrow, "ann", |_, _| {}).await.unwrap();
        assert_eq!(pruned, Pruned { links: 7, stopped_at: Some(unknown) });
        assert_eq!(verify(&store).await.unwrap().pruned_through, 7);
        let left: Vec<_> = all(&store).await.into_iter().map(|entry| (entry.event.kind, entry.event.login)).collect();
        assert_eq!(left, [(Kind::Write, "bot".into()), (Kind::Audit, "ann".into())]);

        place.sql("DELETE FROM audit WHERE seq = 8").await;
        assert_eq!(finding(store.prune(tomorrow, "ann", |_, _| {}).await), Finding::Missing(8));
    }
}
