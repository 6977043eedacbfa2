//! The rows of `data/errors.toml`: which of Odoo's errors prove a rollback.

use std::sync::LazyLock;

use regex::RegexSet;
use serde::{Deserialize, Deserializer};

use crate::pattern::Pattern;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Errors {
    before_the_method: Vec<String>,
    in_the_transaction: Vec<String>,
    connection_lost: Vec<String>,
    #[serde(deserialize_with = "compiled")]
    bad_arguments: RegexSet,
    #[serde(deserialize_with = "compiled")]
    bad_result: RegexSet,
    after_the_commit: Vec<String>,
}

fn compiled<'de, D: Deserializer<'de>>(patterns: D) -> Result<RegexSet, D::Error> {
    RegexSet::new(Vec::<String>::deserialize(patterns)?).map_err(serde::de::Error::custom)
}

/// Whether Odoo raises an exception of this class and text only before it commits.
pub fn precedes_commit(class: &str, message: &str, traceback: &str, commits_before_answering: bool) -> bool {
    // With no rows, nothing is proved.
    static ERRORS: LazyLock<Errors> =
        LazyLock::new(|| toml::from_str(include_str!("../data/errors.toml")).unwrap_or_default());
    let is_among = |classes: &[String]| classes.iter().any(|pattern| Pattern::new(pattern).matches(class));
    // A traceback indents its frames, and not the message, which may quote the caller.
    let frames: Vec<_> = traceback.lines().filter(|line| line.starts_with("  ")).collect();
    let ran_late = |name: &String| frames.iter().any(|line| line.contains(name.as_str()));
    if ERRORS.after_the_commit.iter().any(ran_late) || is_among(&ERRORS.connection_lost) {
        return false;
    }
    if frames.is_empty() {
        return is_among(&ERRORS.before_the_method);
    }
    is_among(&ERRORS.before_the_method)
        || is_among(&ERRORS.in_the_transaction)
        || ERRORS.bad_arguments.is_match(message)
        || !commits_before_answering && ERRORS.bad_result.is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAMES: &str = "Traceback:\n  File \"http.py\", line 1, in dispatch\n    any_line()\n";
    const LATE: &str = "Traceback:\n  File \"sql_db.py\", line 1, in commit\n    self.postcommit.run()\n";

    #[test]
    fn only_an_error_of_a_known_kind_with_no_sign_of_a_commit_proves_a_rollback() {
        for (class, message, traceback, commits_first, expected) in [
            ("odoo.exceptions.UserError", "No", FRAMES, true, true),
            ("odoo.exceptions.UserError", "No", LATE, true, false),
            ("odoo.exceptions.UserError", "No", "", true, false),
            ("odoo.exceptions.UserError", "postcommit", &format!("{FRAMES}UserError: postcommit"), true, true),
            ("werkzeug.exceptions.NotFound", "No such model", "", false, true),
            ("werkzeug.exceptions.NotFound", "No", LATE, false, false),
            ("psycopg2.errors.InvalidDatetimeFormat", "Bad date", FRAMES, true, true),
            ("psycopg2.errors.AdminShutdown", "Gone", FRAMES, true, false),
            ("psycopg2.errors.ProtocolViolation", "server conn crashed?", FRAMES, true, false),
            ("psycopg2.OperationalError", "Gone", FRAMES, true, false),
            ("builtins.ValueError", "Wrong value for res.partner.type: 'x'", FRAMES, true, true),
            ("builtins.KeyError", "x", FRAMES, false, false),
            ("builtins.TypeError", "keys must be str, not dict", FRAMES, false, true),
            ("builtins.TypeError", "keys must be str, not dict", FRAMES, true, false),
        ] {
            assert_eq!(precedes_commit(class, message, traceback, commits_first), expected, "{class}: {message}");
        }
    }
}
