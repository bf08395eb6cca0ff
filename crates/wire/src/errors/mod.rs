//! What an error body means, across servers that word it differently.

mod overflow;
mod unparsed;

use serde_json::Value;

pub use overflow::Sizes;

use crate::json::list;

/// Some servers repeat the whole request in an error. What they make of it comes first.
const MAX_WORDS_BYTES: usize = 8192;

/// The errors that a client must tell apart whatever their HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    ContextFull,
    /// The server could not parse what the model wrote.
    Unparsed,
    UnknownModel,
    OutOfQuota,
    Other,
}

/// A server's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApiError {
    pub kind: ErrorKind,
    pub message: String,
    /// What the model wrote, if the server could not parse that and quotes it.
    pub generation: Option<String>,
    /// All that the error says, in lower case and without quotation marks, for matching.
    pub(crate) words: String,
}

impl ApiError {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        let message = message.to_string();
        Self {
            kind,
            words: plain_words(&message),
            message,
            generation: None,
        }
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }
}

const UNKNOWN_MODEL: [&str; 4] = [
    "model_not_found",
    "invalid model",
    "unknown model",
    "model not exist",
];

/// Reads any error body, JSON or not.
pub fn decode_error(body: &str) -> ApiError {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini puts its error in a list.
    let outer = list(&parsed).first().unwrap_or(&parsed);
    let inner = reported_error(outer).unwrap_or(outer);
    let message = [&inner["message"], inner, &inner["detail"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(body);
    let mut message = message.trim().to_owned();
    // OpenRouter's own message says only that the provider has failed.
    if let Some(original) = inner["metadata"]["raw"].as_str() {
        message = format!("{message}: {}", decode_error(original).message);
    }

    let mut said = String::new();
    match inner {
        Value::Null => said.push_str(body),
        _ => collect_words(inner, &mut said),
    }
    let mut error = ApiError {
        kind: ErrorKind::Other,
        message,
        generation: None,
        words: plain_words(&said),
    };
    // Such a message quotes the model, whose words could pass for another kind of error.
    error.kind = if unparsed::is_reported(&error) {
        error.generation = unparsed::generation(inner, &error.message);
        ErrorKind::Unparsed
    } else if overflow::is_reported(&error) {
        ErrorKind::ContextFull
    } else if error.says(&UNKNOWN_MODEL)
        || (error.says(&["model"]) && error.says(&["not found", "does not exist"]))
    {
        ErrorKind::UnknownModel
    } else if error.says(&["insufficient_quota"]) {
        ErrorKind::OutOfQuota
    } else {
        ErrorKind::Other
    };
    error
}

/// The error in a response or in an event of a stream. Gateways send a provider's failure under a status of 200.
pub fn reported_error(body: &Value) -> Option<&Value> {
    let choice = &body["choices"][0];
    let is_set =
        |error: &&Value| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty());
    let error = [&body["error"], &choice["error"]].into_iter().find(is_set);
    let is_error =
        choice["finish_reason"] == "error" || body["object"] == "error" || body["type"] == "error";
    error.or(is_error.then_some(body))
}

/// The HTTP status that an error inside a response stands for.
pub fn reported_status(body: &Value) -> u16 {
    let code = reported_error(body).and_then(|error| error["code"].as_u64());
    code.filter(|code| (400..600).contains(code))
        .map_or(502, |code| code as u16)
}

fn collect_words(value: &Value, words: &mut String) {
    match value {
        Value::String(text) => words.extend([text, " "]),
        Value::Array(items) => {
            for item in items.iter() {
                collect_words(item, words);
            }
        }
        Value::Object(fields) => {
            // A validator's `input` is the part of the request that it refuses, with the user's text in it.
            for (name, field) in fields.iter().filter(|(name, _)| *name != "input") {
                match field {
                    Value::Number(number) if name != "code" => {
                        words.push_str(&format!("{name} {number} "))
                    }
                    other => collect_words(other, words),
                }
            }
        }
        _ => {}
    }
}

fn plain_words(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_WORDS_BYTES)]
        .to_lowercase()
        .replace(['`', '"', '\'', '\\'], "")
}
