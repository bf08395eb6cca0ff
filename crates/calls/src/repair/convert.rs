//! Conversions of a single value that lose nothing and guess nothing.

use serde_json::Value;

use crate::node::{Loss, Node};
use crate::schema::has_type;
use crate::{lenient, names};

/// Floats are exact integers only below this.
const EXACT_FLOAT: f64 = (1u64 << 53) as f64;

/// The same value as one of `types`.
pub fn to_type(value: &Value, types: &[&str], loss: &mut Loss) -> Option<Value> {
    let direct = match value {
        Value::String(text) => decoded(text, types, loss),
        Value::Number(number)
            if types.contains(&"string") && !(number.is_f64() && loss.spelling) =>
        {
            Some(number.to_string().into())
        }
        Value::Bool(flag) if types.contains(&"string") => Some(flag.to_string().into()),
        Value::Array(items) => names::only(items.iter())
            .filter(|item| has_type(item, types))
            .cloned(),
        _ => None,
    };
    direct.or_else(|| {
        (types.contains(&"array") && is_one_item(value)).then(|| Value::Array(vec![value.clone()]))
    })
}

fn decoded(text: &str, types: &[&str], loss: &mut Loss) -> Option<Value> {
    let node = match text.trim() {
        word if word.eq_ignore_ascii_case("true") => Node::Bool(true),
        word if word.eq_ignore_ascii_case("false") => Node::Bool(false),
        // The lenient reader would take `(5)` and skip comments.
        text if !text.starts_with(['[', '{']) && text.contains(['(', '/', '#', '\\']) => {
            return None;
        }
        text => lenient::whole(text).ok()?,
    };
    let value = node.into_value(loss);
    if value.is_object() && !types.contains(&"object") && types.contains(&"array") {
        return Some(Value::Array(vec![value]));
    }
    if !has_type(&value, types) {
        return None;
    }
    match value.as_f64() {
        Some(whole) if value.is_f64() && !types.contains(&"number") => {
            (whole.abs() < EXACT_FLOAT).then(|| (whole as i64).into())
        }
        _ => Some(value),
    }
}

/// False for text that may be several items, a broken list or no item at all.
fn is_one_item(value: &Value) -> bool {
    match value {
        Value::Null | Value::Array(_) => false,
        Value::String(text) => {
            let text = text.trim();
            !matches!(text, "" | "null" | "None")
                && !text.starts_with(['[', '{', '('])
                && !text.contains([',', ';', '\n'])
        }
        _ => true,
    }
}

pub fn is_option(value: &Value, options: &[Value]) -> bool {
    let same_number =
        |option: &Value| (option.is_f64() || value.is_f64()) && option.as_f64() == value.as_f64();
    options
        .iter()
        .any(|option| option == value || same_number(option))
}

/// The one option that differs from `value` only by case, separators or quoting.
pub fn to_option(value: &Value, options: &[Value]) -> Option<Value> {
    let spelling = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), |text| text.trim().to_owned())
    };
    // Null means "no value", never the option "null".
    if value.is_null() {
        return None;
    }
    let given = spelling(value);
    let folded = names::fold(&given);
    let exact = names::only(options.iter().filter(|option| spelling(option) == given));
    exact
        .or_else(|| {
            names::only(
                options
                    .iter()
                    .filter(|option| names::fold(&spelling(option)) == folded),
            )
        })
        .cloned()
}
