use std::time::Duration;

use chrono::DateTime;

use crate::place::*;

on_both_engines! {
    async fn leases_are_taken_all_or_none_and_end_with_a_known_outcome(place: Place) {
        let store = place.open().await;
        let take = async |names: &[&str], holder, ttl| {
            store.take_leases(&names.iter().map(|name| name.to_string()).collect::<Vec<_>>(), holder, ttl).await.unwrap()
        };
        assert!(take(&["a", "a"], "first", MINUTE).await);
        assert!(!take(&["b", "a"], "second", MINUTE).await);
        assert!(take(&["b"], "third", Duration::ZERO).await);
        assert!(take(&["b"], "fourth", MINUTE).await);
        store.release_leases("fourth").await.unwrap();

        let event = Event { request_id: "first".into(), ..write("bot", "account.move", &[]) };
        let entry = run(&store, plain(event), Outcome::Unknown).await;
        assert!(!take(&["a"], "second", MINUTE).await);
        store.settle(entry, Conclusion::new(Outcome::Failed, ""), "ann").await.unwrap();
        assert!(take(&["b", "a"], "second", MINUTE).await);
    }

    async fn processes_share_budgets_counts_observations_and_the_secret(place: Place) {
        let stores = [place.open().await, place.open().await];
        for store in &stores {
            store.add_usage(&[Usage { login: "bot".into(), rows: 10, writes: 1 }]).await.unwrap();
            store.count_call("bot", "read");
            store.count_call("bot", "read");
            store.observe("sync", "reads partners".into());
            store.observe("sync", "reads partners".into());
            store.flush().await.unwrap();
        }
        let [first, second] = &stores;
        assert_eq!(first.add_usage(&[]).await.unwrap(), [Usage { login: "bot".into(), rows: 20, writes: 2 }]);
        for by in [CountBy::Hour, CountBy::Login] {
            let counts = first.call_counts(DateTime::UNIX_EPOCH, by).await.unwrap();
            assert_eq!(counts.iter().map(|count| count.calls).sum::<i64>(), 4);
        }
        assert_eq!(first.observations().await.unwrap(), [("sync".into(), "reads partners".into())]);
        assert_eq!(first.keyed_hash("receipt", b"1"), second.keyed_hash("receipt", b"1"));
        assert_ne!(first.secret(), Place::sqlite().open().await.secret());
    }

    async fn a_token_is_found_by_its_hash_and_revoked_once(place: Place) {
        let store = place.open().await;
        let token = Token { id: "t1".into(), hash: "h".into(), login: "bot".into(), uid: 7, ..Token::default() };
        store.add_token(&token, "ann").await.unwrap();
        assert_eq!(store.token_by_hash("h").await.unwrap(), Some(token));
        assert_eq!(store.token_by_hash("other").await.unwrap(), None);
        assert!(store.revoke_token("t1", "ann").await.unwrap());
        assert!(!store.revoke_token("t1", "ann").await.unwrap());
        assert!(store.tokens().await.unwrap()[0].revoked_at.is_some());
        assert_eq!(all(&store).await.len(), 2);
    }

    async fn a_console_session_ends_when_closed_or_expired(place: Place) {
        let store = place.open().await;
        let cookie = store.open_session("ann", MINUTE).await.unwrap();
        assert_eq!(place.open().await.session_login(&cookie).await.unwrap().as_deref(), Some("ann"));
        store.close_session(&cookie).await.unwrap();
        for ended in [cookie, store.open_session("ann", Duration::ZERO).await.unwrap()] {
            assert_eq!(store.session_login(&ended).await.unwrap(), None);
        }
    }

    async fn a_copy_holds_everything_and_never_overwrites_a_store(place: Place) {
        let origin = Place::sqlite();
        let source = origin.open().await;
        run(&source, keyed("bot", "a"), Outcome::Committed).await;
        run(&source, plain(write("bot", "res.partner", &Vec::from_iter(1..1500))), Outcome::Committed).await;
        source.save_schema("print", "{\n}").await.unwrap();
        source.copy_into(&place.open().await, |_| {}).await.unwrap();

        let copy = place.open().await;
        assert_eq!(verify(&copy).await.unwrap(), verify(&source).await.unwrap());
        assert_eq!(copy.prior("bot", &key("a")).await.unwrap(), Some(Prior::Done { entry: 1, answer: None }));
        let schema = copy.schema().await.unwrap().unwrap();
        assert_eq!((schema.fingerprint.as_str(), schema.json.as_str(), copy.secret()), ("print", "{\n}", source.secret()));
        assert!(source.copy_into(&copy, |_| {}).await.unwrap_err().to_string().contains("already holds a store"));
        let back = Place::sqlite();
        copy.copy_into(&back.open().await, |_| {}).await.unwrap();
        assert_eq!(verify(&back.open().await).await.unwrap().head.id, 4);
    }
}
