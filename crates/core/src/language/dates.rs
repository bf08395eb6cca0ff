//! Dates inside text. A session has no clock, so today's date comes from the prompt or from a result.

use std::sync::LazyLock;

use chrono::NaiveDate;
use minijinja::{Error, ErrorKind, Value};
use regex::Regex;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"[T ](?<hour>\d\d):(?<minute>\d\d)(:(?<second>\d\d)(\.\d+)?)?((?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d))?";
    Regex::new(&format!(r"(?-u)(?<date>\d{{4}}-\d\d-\d\d)({time})?")).expect("the pattern is sound")
});

/// The first ISO date in a text, in seconds. A time with no offset is taken as UTC.
fn moment(text: &str) -> Option<i64> {
    let found = DATE.captures(text)?;
    let number = |name: &str| {
        found
            .name(name)
            .and_then(|digits| digits.as_str().parse::<u32>().ok())
            .unwrap_or(0)
    };
    let date: NaiveDate = found["date"].parse().ok()?;
    let local = date
        .and_hms_opt(number("hour"), number("minute"), number("second"))?
        .and_utc()
        .timestamp();
    let offset = i64::from(3600 * number("hours") + 60 * number("minutes"));
    let is_west = found.name("sign").is_some_and(|sign| sign.as_str() == "-");
    Some(if is_west {
        local + offset
    } else {
        local - offset
    })
}

/// A missing date is an error, so that a guard refuses what it cannot tell.
pub(super) fn seconds_between(from: &Value, to: &Value) -> Result<f64, Error> {
    let read = |value: &Value| {
        moment(&value.to_string()).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidOperation,
                "there is no date as YYYY-MM-DD",
            )
        })
    };
    Ok((read(to)? - read(from)?) as f64)
}
