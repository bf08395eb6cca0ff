//! What Snaffle adds to Jinja: regular expressions, and numbers and dates inside text.

use std::cell::RefCell;
use std::collections::HashMap;

use minijinja::{Environment, Error, ErrorKind, Value};

use super::dates::seconds_between;
use super::limits;
use crate::pattern::Pattern;

const CACHED_PATTERNS: usize = 256;

pub(super) fn install(environment: &mut Environment<'static>) {
    environment.add_test("matching", |text: Value, source: &str| {
        with_pattern(source, |pattern| pattern.is_match(&text.to_string()))
    });
    environment.add_filter("capture", |text: Value, source: &str| {
        with_pattern(source, |pattern| {
            pattern
                .extract(&text.to_string())
                .next()
                .map_or(Value::UNDEFINED, Value::from)
        })
    });
    environment.add_filter("findall", |text: Value, source: &str| {
        with_pattern(source, |pattern| {
            Value::from(
                pattern
                    .extract(&text.to_string())
                    .map(Value::from)
                    .collect::<Vec<_>>(),
            )
        })
    });
    environment.add_filter("days_until", |from: Value, to: Value| {
        seconds_between(&from, &to).map(|seconds| seconds / 86_400.0)
    });
    environment.add_filter("hours_until", |from: Value, to: Value| {
        seconds_between(&from, &to).map(|seconds| seconds / 3600.0)
    });
    environment.add_filter(limits::FILTER, limits::present);
    environment.add_filter("number", |text: Value| {
        with_pattern(r"-?[0-9][0-9,]*(?:\.[0-9]+)?", |pattern| {
            let digits = pattern
                .find(&text.to_string())
                .map(|found| found.as_str().replace(',', ""))
                .unwrap_or_default();
            let whole = digits.parse::<i64>().map(Value::from);
            whole
                .or_else(|_| digits.parse::<f64>().map(Value::from))
                .unwrap_or(Value::UNDEFINED)
        })
    });
}

fn with_pattern<T>(source: &str, apply: impl FnOnce(&Pattern) -> T) -> Result<T, Error> {
    thread_local! {
        static CACHE: RefCell<HashMap<String, Pattern>> = RefCell::default();
    }
    CACHE.with_borrow_mut(|cache| {
        if !cache.contains_key(source) {
            let pattern = Pattern::try_from(source.to_owned())
                .map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause))?;
            if cache.len() == CACHED_PATTERNS {
                cache.clear();
            }
            cache.insert(source.to_owned(), pattern);
        }
        Ok(apply(&cache[source]))
    })
}
