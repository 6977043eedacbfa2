//! A search of the audit, as people type it.

use anyhow::{Context, anyhow, ensure};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use odoo_firewall_store::Filter;

const TIME_FORMATS: [&str; 4] = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"];

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Search {
    /// From this time on: 2027-01-31, 2027-01-31T14:00 (UTC unless an offset follows), or an age such as 30m, 12h, 7d
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Before this time. A date alone includes that day
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Calls of this Odoo login
    // FIREWALL_LOGIN is the firewall's own login, and must not narrow a search unasked.
    #[arg(long, env = "FIREWALL_AUDIT_LOGIN")]
    pub login: Option<String>,
    /// Calls that touch this model, in nested writes too
    #[arg(long)]
    pub model: Option<String>,
    /// Calls that touch this record of --model
    #[arg(long, value_name = "ID")]
    pub record: Option<String>,
    /// committed, failed, not_sent, unknown, pending, refused, held, replayed or done
    #[arg(long)]
    pub outcome: Option<String>,
}

impl Search {
    pub fn filter(&self) -> anyhow::Result<Filter> {
        let model = given(&self.model).map(str::to_owned);
        let record = given(&self.record).map(|id| {
            ensure!(model.is_some(), "a record needs its model too, such as res.partner");
            id.parse().ok().filter(|id| *id > 0).with_context(|| format!("{id:?} is not a record's id, such as 42"))
        });
        let end = |text| Ok::<_, anyhow::Error>(moment(text)? + TimeDelta::days(day(text).is_some().into()));
        Ok(Filter {
            since: given(&self.since).map(moment).transpose()?,
            until: given(&self.until).map(end).transpose()?,
            login: given(&self.login).map(str::to_owned),
            record: record.transpose()?,
            outcome: given(&self.outcome).map(str::parse).transpose().map_err(|why: String| anyhow!(why))?,
            model,
        })
    }
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub fn moment(text: &str) -> anyhow::Result<DateTime<Utc>> {
    let text = text.trim();
    let with_offset =
        || text.parse().ok().or_else(|| Some(DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z").ok()?.to_utc()));
    let plain = || TIME_FORMATS.iter().find_map(|format| NaiveDateTime::parse_from_str(text, format).ok());
    let found = with_offset().or_else(|| Some(plain().or_else(|| day(text))?.and_utc())).or_else(|| ago(text));
    found.with_context(|| {
        format!("{text:?} is not a time; write 2027-01-31, 2027-01-31T14:00 or an age such as 12h or 7d")
    })
}

fn day(text: &str) -> Option<NaiveDateTime> {
    let is_plain = text.starts_with(|first: char| first.is_ascii_digit());
    Some(text.parse::<NaiveDate>().ok().filter(|_| is_plain)?.and_time(NaiveTime::MIN))
}

fn ago(text: &str) -> Option<DateTime<Utc>> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    let (count, unit) = units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(*suffix)?, unit)))?;
    Utc::now().checked_sub_signed(TimeDelta::try_seconds(i64::from(count.parse::<u32>().ok()?) * unit)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        for (text, expected) in [
            ("2027-01-31", "2027-01-31 00:00:00 UTC"),
            (" 2027-01-31T14:05 ", "2027-01-31 14:05:00 UTC"),
            ("2027-01-31 14:05:09", "2027-01-31 14:05:09 UTC"),
            ("2027-01-31T14:05+02:00", "2027-01-31 12:05:00 UTC"),
            ("2027-01-31T14:05:09.250Z", "2027-01-31 14:05:09.250 UTC"),
        ] {
            assert_eq!(moment(text).unwrap().to_string(), expected);
        }
        let earlier = moment("36h").unwrap();
        assert_eq!((Utc::now() - earlier).num_hours(), 36);
        for text in ["yesterday", "31/01/2027", "-3d", "4294967295w", "+262142-12-31", "d"] {
            assert!(moment(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_date_as_the_end_includes_that_day() {
        let filter = Search { until: Some("2027-01-31".into()), ..Search::default() }.filter().unwrap();
        assert_eq!(filter.until, moment("2027-02-01").ok());
    }
}
