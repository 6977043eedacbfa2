//! What Prometheus reads. A label's values come from the policy or from a fixed list, never from a client.

use std::time::Duration;

use odoo_firewall_rules::Rules;
use prometheus::core::Collector;
use prometheus::{Gauge, Histogram, HistogramOpts, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

const SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

pub struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    own_time: Histogram,
    odoo_time: Histogram,
    closed_models: IntGaugeVec,
    role_usable: IntGaugeVec,
    pub ready: IntGauge,
    pub in_flight: IntGauge,
    pub policy_applied: IntGauge,
    pub store_lag: Gauge,
    pub schema_age: Gauge,
    pub unknown_outcomes: IntGauge,
    pub waiting_approvals: IntGauge,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("odoo_firewall".to_owned()), None)?;
        let count = |name, help| added(&registry, IntGauge::new(name, help));
        let seconds = |name, help| added(&registry, Gauge::new(name, help));
        let times =
            |name, help| added(&registry, Histogram::with_opts(HistogramOpts::new(name, help).buckets(SECONDS.into())));
        let flags = |name, help, labels| added(&registry, IntGaugeVec::new(Opts::new(name, help), labels));
        let calls = IntCounterVec::new(Opts::new("calls_total", "Requests answered"), &["role", "decision"]);
        let metrics = Self {
            calls: added(&registry, calls)?,
            own_time: times("own_seconds", "A request's time in the firewall, its store and queues included")?,
            odoo_time: times("odoo_seconds", "A request's time waiting for Odoo")?,
            closed_models: flags(
                "model_closed",
                "1 for a model that has changed under a role's rules",
                &["role", "model", "reason"][..],
            )?,
            role_usable: flags("role_usable", "0 for a role that names what Odoo no longer has", &["role"][..])?,
            ready: count("ready", "1 when calls can be served")?,
            in_flight: count("requests_in_flight", "Requests being served")?,
            policy_applied: count("policy_applied", "0 when the policy's file differs from the policy in force")?,
            store_lag: seconds("store_lag_seconds", "How long the latest audit entry waited to become durable")?,
            schema_age: seconds("schema_age_seconds", "Time since Odoo last confirmed the schema")?,
            unknown_outcomes: count("unknown_outcomes", "Writes whose outcome a person must settle")?,
            waiting_approvals: count("waiting_approvals", "Calls that wait for an approver")?,
            registry,
        };
        metrics.policy_applied.set(1);
        Ok(metrics)
    }

    pub fn count_call(&self, role: &str, decision: &str, whole: Duration, in_odoo: Duration) {
        self.calls.with_label_values(&[role, decision]).inc();
        self.own_time.observe(whole.saturating_sub(in_odoo).as_secs_f64());
        if !in_odoo.is_zero() {
            self.odoo_time.observe(in_odoo.as_secs_f64());
        }
    }

    pub fn show_drift(&self, rules: &Rules) {
        self.closed_models.reset();
        self.role_usable.reset();
        for role in rules.roles() {
            let is_usable = role.mismatch().is_none();
            self.role_usable.with_label_values(&[role.name()]).set(is_usable.into());
            for (model, reason) in role.closed_models().into_iter().filter(|_| is_usable) {
                self.closed_models.with_label_values(&[role.name(), model, reason]).set(1);
            }
        }
    }

    pub fn text(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn added<M: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<M>) -> prometheus::Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
