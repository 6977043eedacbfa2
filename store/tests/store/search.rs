use futures_util::future::join_all;

use crate::place::*;

const LOGINS: [&str; 2] = ["ann", "bob"];
const MODELS: [&str; 3] = ["sale.order", "sale.order.line", "res.partner"];
const OUTCOMES: [Outcome; 5] =
    [Outcome::Committed, Outcome::Failed, Outcome::Unknown, Outcome::Pending, Outcome::Refused];

/// Every page, three entries at a time.
async fn ids_found(store: &Store, filter: &Filter, page_beyond: fn(Option<i64>) -> Page) -> Vec<i64> {
    let (mut ids, mut last) = (Vec::new(), None);
    loop {
        let found = store.page(filter, page_beyond(last), 3).await.unwrap();
        assert!(last.is_none() || !found.entries.is_empty(), "more were promised for {filter:?}");
        ids.extend(found.entries.iter().map(|entry| entry.id));
        last = found.more_beyond;
        if last.is_none() {
            return ids;
        }
    }
}

fn matches(filter: &Filter, event: &Event) -> bool {
    let touches = |model: &String| {
        event
            .writes
            .iter()
            .any(|change| change.model == *model && filter.record.is_none_or(|id| change.ids.contains(&id)))
    };
    filter.login.as_ref().is_none_or(|login| *login == event.login)
        && filter.outcome.is_none_or(|outcome| outcome == event.outcome)
        && filter.model.as_ref().is_none_or(touches)
}

on_both_engines! {
    async fn every_combination_of_filters_finds_just_its_entries_in_both_directions(place: Place) {
        let store = place.open().await;
        let add = async |n: usize| {
            let (mut event, outcome) = (write(LOGINS[n % 2], MODELS[n % 3], &[n as i64 % 4]), OUTCOMES[n % 5]);
            event.writes.extend(write("", MODELS[n % 7 / 3], &[1]).writes);
            match outcome {
                Outcome::Pending => return Some(start(&store, plain(event)).await),
                Outcome::Refused => store.record(Event { outcome, ..event }).await.unwrap(),
                _ => run(&store, plain(event), outcome).await,
            };
            None
        };
        let _in_flight = join_all((0..40).map(add)).await;
        let unknown = all(&store).await.into_iter().find(|entry| entry.event.outcome == Outcome::Unknown).unwrap();
        assert!(store.settle(unknown.id, Conclusion::new(Outcome::Committed, ""), "cy").await.unwrap());
        verify(&store).await.unwrap();

        let entries = all(&store).await;
        for login in [None, Some("ann")] {
            for (model, record) in [(None, None), (Some(MODELS[1]), None), (Some(MODELS[0]), Some(1))] {
                for outcome in OUTCOMES.map(Some).into_iter().chain([None]) {
                    let (login, model) = (login.map(Into::into), model.map(Into::into));
                    let filter = Filter { login, model, record, outcome, ..Filter::default() };
                    let matching = entries.iter().filter(|entry| matches(&filter, &entry.event));
                    let mut expected: Vec<_> = matching.map(|entry| entry.id).collect();
                    assert_eq!(ids_found(&store, &filter, |id| Page::After(id.unwrap_or(0))).await, expected, "{filter:?}");
                    expected.reverse();
                    assert_eq!(ids_found(&store, &filter, Page::Before).await, expected, "{filter:?}");
                }
            }
        }
    }

    async fn a_page_of_large_entries_is_short_and_none_is_skipped(place: Place) {
        let store = place.open().await;
        for fields in [0, 20, 8, 8, 8, 0] {
            let mut event = write("bot", "res.partner", &[7]);
            event.writes[0].values.extend((0..fields).map(|field| (field.to_string(), "x".repeat(60_000).into())));
            store.record(event).await.unwrap();
        }
        let first = store.page(&Filter::default(), Page::After(1), 50).await.unwrap();
        assert_eq!((first.entries.len(), first.more_beyond), (1, Some(2)));
        assert_eq!(ids_found(&store, &Filter::default(), Page::Before).await, [6, 5, 4, 3, 2, 1]);
        assert_eq!(verify(&store).await.unwrap().head.id, 6);
    }
}
