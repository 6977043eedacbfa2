//! The first page: traffic, budgets, refusals, what waits, and health.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use odoo_firewall_store::{CallCount, CountBy, Usage};

use super::approvals::Request;
use super::{PageContext, Problem, Reply, health};
use crate::admin::console::event_view::Detail;
use crate::admin::console::words::{count, sentence};

const SPANS: [Span; 3] = [
    Span { days: 1, name: "24 hours", hours_per_bar: 1, step: "an hour" },
    Span { days: 7, name: "7 days", hours_per_bar: 6, step: "in 6 hours" },
    Span { days: 30, name: "30 days", hours_per_bar: 24, step: "a day" },
];
const LOGINS_SHOWN: usize = 8;
const ITEMS_SHOWN: usize = 4;

#[derive(Clone, Copy)]
struct Span {
    days: i64,
    name: &'static str,
    hours_per_bar: i64,
    step: &'static str,
}

struct Chart {
    title: &'static str,
    total: i64,
    peak: i64,
    bars: Vec<Bar>,
}

/// Sizes are percentages of the chart.
struct Bar {
    x: f64,
    width: f64,
    height: f64,
    start: DateTime<Utc>,
    calls: i64,
}

#[derive(Default)]
struct Login {
    name: String,
    role: String,
    calls: i64,
    writes: i64,
    refusals: i64,
    budgets: Vec<Budget>,
}

struct Budget {
    unit: &'static str,
    used: i64,
    limit: i64,
}

struct Refusal {
    reason: String,
    calls: i64,
    of: i64,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    span: Span,
    unsettled: i64,
    charts: [Chart; 3],
    health: [health::Part; 3],
    logins: Vec<Login>,
    waiting: Vec<Request>,
    refusals: Vec<Refusal>,
}

pub async fn show(context: &PageContext<'_>, health: &health::Health) -> Result<Reply, Problem> {
    let [day, ..] = SPANS;
    let span = SPANS.into_iter().find(|span| context.form.get("days").parse() == Ok(span.days)).unwrap_or(day);
    let hour = TimeDelta::hours(1);
    let since = Utc::now().duration_trunc(hour).unwrap_or_default() + hour - TimeDelta::days(span.days);
    let store = context.store;
    let figures = async {
        tokio::try_join!(
            store.call_counts(since, CountBy::Hour),
            store.call_counts(since, CountBy::Login),
            store.add_usage(&[]),
            store.approval_ids(true, ITEMS_SHOWN),
            store.count_unknown_outcomes(),
        )
    };
    let (figures, health) = tokio::join!(figures, health.parts(context));
    let (hours, logins, usage, waiting, unsettled) = figures?;
    let chart =
        |title, counts: fn(&CallCount) -> bool| chart(title, span, since, hours.iter().filter(|count| counts(count)));
    let overview = Overview {
        span,
        unsettled,
        charts: [chart("Calls", |_| true), chart("Writes", is_write), chart("Refusals", is_refusal)],
        health,
        logins: busiest(context, &logins, &usage),
        waiting: Request::all(context, &waiting, Detail::First(0)).await?,
        refusals: commonest(&hours),
    };
    Ok(context.page("Overview", &overview))
}

fn is_write(count: &CallCount) -> bool {
    count.decision == "write"
}

fn is_refusal(count: &CallCount) -> bool {
    !is_write(count) && count.decision != "read"
}

fn chart<'a>(
    title: &'static str,
    span: Span,
    since: DateTime<Utc>,
    counts: impl Iterator<Item = &'a CallCount>,
) -> Chart {
    let mut sums: BTreeMap<i64, i64> = (0..span.days * 24 / span.hours_per_bar).map(|bar| (bar, 0)).collect();
    for count in counts {
        sums.entry((count.hour - since).num_hours() / span.hours_per_bar).and_modify(|sum| *sum += count.calls);
    }
    let (peak, slot) = (sums.values().copied().max().unwrap_or(0), 100.0 / sums.len() as f64);
    let bar = |(&position, &calls): (&i64, &i64)| Bar {
        x: slot * (position as f64 + 0.14),
        width: slot * 0.72,
        height: (100.0 * calls as f64 / peak.max(1) as f64).max(2.5),
        start: since + TimeDelta::hours(position * span.hours_per_bar),
        calls,
    };
    Chart { title, total: sums.values().sum(), peak, bars: sums.iter().map(bar).collect() }
}

fn busiest(context: &PageContext, counts: &[CallCount], usage: &[Usage]) -> Vec<Login> {
    let mut by_name = BTreeMap::<&str, Login>::new();
    for count in counts.iter().filter(|count| !count.login.is_empty()) {
        let login = by_name.entry(&count.login).or_default();
        login.calls += count.calls;
        login.writes += if is_write(count) { count.calls } else { 0 };
        login.refusals += if is_refusal(count) { count.calls } else { 0 };
    }
    let mut logins: Vec<_> = by_name.into_iter().collect();
    logins.sort_by_key(|(_, login)| Reverse(login.calls));
    let complete = |(name, login): (&str, Login)| {
        let role = context.rules.role_for(name);
        let used = usage.iter().find(|used| used.login == name).cloned().unwrap_or_default();
        let limits = role.map(|role| role.limits()).into_iter();
        let budgets = limits
            .flat_map(|limits| {
                [("rows", used.rows, limits.rows_per_hour), ("writes", used.writes, limits.writes_per_hour)]
            })
            .filter_map(|(unit, used, limit)| Some(Budget { unit, used, limit: i64::try_from(limit?).ok()? }));
        let role = role.map_or("no role", |role| role.name()).to_owned();
        Login { name: name.to_owned(), role, budgets: budgets.collect(), ..login }
    };
    logins.into_iter().take(LOGINS_SHOWN).map(complete).collect()
}

fn commonest(counts: &[CallCount]) -> Vec<Refusal> {
    let mut by_code = BTreeMap::<&str, i64>::new();
    for count in counts.iter().filter(|count| is_refusal(count)) {
        *by_code.entry(&count.decision).or_default() += count.calls;
    }
    let of = by_code.values().sum();
    let mut refusals: Vec<_> =
        by_code.into_iter().map(|(code, calls)| Refusal { reason: sentence(code), calls, of }).collect();
    refusals.sort_by_key(|refusal| Reverse(refusal.calls));
    refusals.truncate(ITEMS_SHOWN);
    refusals
}
