//! Numbers, times and names as the pages write them.

use std::borrow::Borrow;

use chrono::{DateTime, Utc};

pub const TIME: &str = "%b %-d, %Y, %H:%M:%S";

/// `1,234,567`.
pub fn count(number: impl Borrow<i64>) -> String {
    with_thousands(&number.borrow().to_string())
}

/// `1,234.50`, with further decimals only when it has them.
pub fn amount(number: f64) -> String {
    let rounded = format!("{number:.6}");
    let (whole, decimals) = rounded.split_once('.').unwrap_or((&rounded, ""));
    format!("{}.{:0<2}", with_thousands(whole), decimals.trim_end_matches('0'))
}

fn with_thousands(whole: &str) -> String {
    let mut grouped = String::new();
    for (position, character) in whole.char_indices() {
        if (whole.len() - position).is_multiple_of(3) && grouped.ends_with(|last: char| last.is_ascii_digit()) {
            grouped.push(',');
        }
        grouped.push(character);
    }
    grouped
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// `field_hidden` becomes `Field hidden`.
pub fn sentence(name: &str) -> String {
    capitalised(&name.replace('_', " "))
}

/// `5 minutes ago`, or `in 2 hours`.
pub fn relative(time: impl Borrow<DateTime<Utc>>) -> String {
    let seconds = (*time.borrow() - Utc::now()).num_seconds();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let Some((length, unit)) = units.into_iter().find(|(length, _)| seconds.abs() >= *length) else {
        return if seconds > 0 { "in under a minute" } else { "just now" }.to_owned();
    };
    let number = (seconds.abs() + length / 2) / length;
    let span = format!("{number} {unit}{}", if number == 1 { "" } else { "s" });
    if seconds > 0 { format!("in {span}") } else { format!("{span} ago") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_amount_keeps_its_sign_and_decimals() {
        for (number, expected) in
            [(0.0, "0.00"), (-123.5, "-123.50"), (1234567.125, "1,234,567.125"), (0.1 + 0.2, "0.30")]
        {
            assert_eq!(super::amount(number), expected);
        }
    }
}
