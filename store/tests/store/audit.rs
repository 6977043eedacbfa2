use std::time::Duration;

use futures_util::future::join_all;

use crate::place::*;
use crate::stream::Reader;

on_both_engines! {
    async fn a_write_is_one_entry_with_its_outcome_and_the_ids_it_created(place: Place) {
        let store = place.open().await;
        let pending = start(&store, plain(write("bot", "res.partner", &[]))).await;
        assert_eq!(all(&place.open().await).await[0].event.outcome, Outcome::Pending);
        let created = vec![Created { write: 0, model: "res.partner".into(), ids: vec![41, 41] }];
        pending.finish(Conclusion { outcome: Outcome::Committed, created, ..Conclusion::default() }).await.unwrap();

        let filter = Filter { model: Some("res.partner".into()), record: Some(41), ..Filter::default() };
        let found = store.entries(&filter, Page::Before(None), 10).await.unwrap();
        assert_eq!((all(&store).await.len(), found.len()), (1, 1));
        assert_eq!((found[0].event.outcome, &found[0].event.ids), (Outcome::Committed, &vec![41]));
        assert_eq!(store.entry(2).await.unwrap().unwrap().id, 1);
        assert_eq!(verify(&store).await.unwrap().head.id, 2);
    }

    async fn filters_combine_and_find_nested_writes(place: Place) {
        let store = place.open().await;
        let mut order = write("ann", "sale.order", &[3]);
        order.writes.extend(write("ann", "sale.order.line", &[9]).writes);
        let first = run(&store, plain(order), Outcome::Committed).await;
        tokio::time::sleep(Duration::from_millis(5)).await;
        let second = run(&store, plain(write("bob", "sale.order", &[4])), Outcome::Failed).await;
        let middle = store.entry(second).await.unwrap().map(|entry| entry.time);
        let text = |text: &str| Some(text.to_owned());
        let any = Filter::default;
        for (filter, expected) in [
            (any(), vec![second, first]),
            (Filter { login: text("ann"), ..any() }, vec![first]),
            (Filter { model: text("sale.order.line"), ..any() }, vec![first]),
            (Filter { model: text("sale.order"), record: Some(4), ..any() }, vec![second]),
            (Filter { model: text("sale.order"), record: Some(9), ..any() }, vec![]),
            (Filter { model: text("sale.order"), login: text("bob"), ..any() }, vec![second]),
            (Filter { model: text("sale.order"), outcome: Some(Outcome::Committed), ..any() }, vec![first]),
            (Filter { model: text("sale.order"), outcome: Some(Outcome::Failed), ..any() }, vec![second]),
            (Filter { outcome: Some(Outcome::Pending), ..any() }, vec![]),
            (Filter { since: middle, ..any() }, vec![second]),
            (Filter { until: middle, ..any() }, vec![first]),
        ] {
            let found = store.entries(&filter, Page::Before(None), 10).await.unwrap();
            assert_eq!(found.iter().map(|entry| entry.id).collect::<Vec<_>>(), expected, "{filter:?}");
        }
        assert_eq!(store.entries(&any(), Page::Before(Some(second)), 10).await.unwrap()[0].id, first);
        assert_eq!(store.entries(&any(), Page::After(first), 10).await.unwrap()[0].id, second);
    }

    async fn two_processes_and_many_writers_make_one_chain(place: Place) {
        let stores = [place.open().await, place.open().await];
        let writes = (0..300).map(|n| run(&stores[n % 2], plain(write("bot", "res.partner", &[7])), Outcome::Committed));
        join_all(writes).await;
        assert_eq!(verify(&stores[0]).await.unwrap().head.id, 600);
        assert_eq!(all(&stores[1]).await.iter().filter(|entry| entry.event.outcome == Outcome::Committed).count(), 300);
    }

    async fn odd_and_huge_texts_are_stored_and_verify(place: Place) {
        let store = place.open().await;
        let noise: String = (0..200).map(|n| store.keyed_hash("noise", &[n])).collect();
        for name in ["nul\0inside", "'; DROP TABLE audit; -- ? $1 {rows}", "日本語\u{202e}", &noise] {
            let mut event = write(name, name, &[-1, 0, i64::MAX]);
            event.writes[0].values.insert("datas".into(), "é".repeat(100_000).into());
            let id = run(&store, plain(event), Outcome::Committed).await;
            let filter = Filter { login: Some(name.into()), model: Some(name.into()), ..Filter::default() };
            let found = store.entries(&filter, Page::Before(None), 5).await.unwrap();
            assert_eq!((found[0].id, found[0].event.login.as_str()), (id, name));
            assert!(found[0].event.writes[0].values["datas"].as_str().unwrap().contains("(200000 bytes, digest"));
        }
        verify(&store).await.unwrap();
    }

    async fn a_flood_of_refusals_is_counted_and_leaves_room_for_other_logins(place: Place) {
        let store = place.open().await;
        for _ in 0..20_000 {
            store.record_refusal(Event { login: "noisy".into(), message: "x".repeat(5000), ..Event::default() });
        }
        store.record_refusal(Event { login: "quiet".into(), ..Event::default() });
        store.flush().await.unwrap();
        let entries = all(&store).await;
        let [noisy @ .., quiet, summary] = entries.as_slice() else { panic!() };
        assert!(noisy.len() < 1100 && noisy[0].event.message.len() < 700);
        assert_eq!((quiet.event.login.as_str(), quiet.event.outcome), ("quiet", Outcome::Refused));
        assert_eq!(summary.event.details["logins"], json!({"noisy": 20_000 - noisy.len()}));
    }

    async fn the_stream_gets_each_link_as_a_line_of_json(place: Place) {
        let reader = Reader::default();
        let options = Options { access: Access::Create, stream: Some(Box::new(reader.clone())), audit_key: None };
        let store = Store::open(&place.location, options).await.unwrap();
        run(&store, plain(write("bot", "res.partner", &[7])), Outcome::Committed).await;
        wait_until("both are printed", async || reader.lines().len() == 2).await;
        let seen: Vec<_> = reader.lines().iter().map(|l| json!([l["id"], l["outcome"], l["login"], l["closes"]])).collect();
        assert_eq!(seen, [json!([1, "pending", "bot", null]), json!([2, "committed", "bot", 1])]);
    }
}
