//! Odoo's versions, and the ranges of them that a fact holds for.

use std::fmt;
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Odoo Online runs the minor versions, such as saas~19.2, between two yearly releases.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// The oldest version that the shipped data covers.
    pub const OLDEST: Self = Self::new(14, 0);
    /// The newest version that the shipped data covers.
    pub const NEWEST: Self = Self::new(20, 0);
    /// The first version with `/json/2`.
    pub const FIRST_WITH_JSON2: Self = Self::new(19, 0);
    const NEWEST_RUN: Self = Self::new(19, 0);

    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    pub fn is_covered(self) -> bool {
        (Self::OLDEST..=Self::NEWEST).contains(&self)
    }

    /// Whether the tests have run on it. The data for any other comes from reading Odoo's source.
    pub fn was_run(self) -> bool {
        self.minor == 0 && (Self::OLDEST..=Self::NEWEST_RUN).contains(&self)
    }
}

impl From<u32> for Version {
    fn from(major: u32) -> Self {
        Self::new(major, 0)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            0 => write!(f, "{}", self.major),
            minor => write!(f, "saas~{}.{minor}", self.major),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected a version of Odoo, such as 19, 19.2 or saas~19.2")]
pub struct NotAVersion;

impl FromStr for Version {
    type Err = NotAVersion;

    fn from_str(text: &str) -> Result<Self, NotAVersion> {
        let text = text.trim().to_lowercase();
        let number = text.strip_prefix("saas").map_or(text.as_str(), |rest| rest.trim_start_matches(['~', '-']));
        let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
        major.parse().ok().zip(minor.parse().ok()).map(|(major, minor)| Self { major, minor }).ok_or(NotAVersion)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            number => number.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}

/// The first and the last version that a fact holds for. A last one without a minor part covers all of its minors.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Versions(Version, Version);

impl Default for Versions {
    fn default() -> Self {
        Self(0.into(), u32::MAX.into())
    }
}

impl Versions {
    pub fn include(self, version: Version) -> bool {
        let Self(first, last) = self;
        first <= version && (version <= last || last == version.major.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_as_people_and_odoo_write_it() {
        for (text, shown) in [("19", "19"), ("19.0", "19"), (" 19.2", "saas~19.2"), ("SaaS~19.2", "saas~19.2")] {
            assert_eq!(text.parse::<Version>().unwrap().to_string(), shown);
        }
        assert!(["", "saas", "19.x", "19.0.1", "-1"].iter().all(|text| text.parse::<Version>().is_err()));
    }

    #[test]
    fn a_range_ends_after_the_minor_versions_unless_it_names_one() {
        for (range, inside, outside) in [
            ("[14, 19]", ["14", "19.5"], ["13.4", "20"]),
            ("[19.2, 99]", ["19.2", "20"], ["19", "19.1"]),
            ("[18, \"saas~19.1\"]", ["18.4", "19.1"], ["17.4", "19.2"]),
        ] {
            let range: Versions = serde_json::from_str(range).unwrap();
            assert!(inside.iter().all(|version| range.include(version.parse().unwrap())), "{range:?}");
            assert!(!outside.iter().any(|version| range.include(version.parse().unwrap())), "{range:?}");
        }
    }
}
