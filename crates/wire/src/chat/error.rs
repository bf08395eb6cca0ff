//! What an error body means, across servers that word it differently.

use serde_json::Value;

/// The errors that a client must tell apart whatever their HTTP status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    ContextFull,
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
}

impl ApiError {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }
}

const CONTEXT_FULL: [&str; 8] = [
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum model length",
    "context length is only",
    "exceeds the context window",
    "exceeds the available context size",
    "prompt is too long",
];
const UNKNOWN_MODEL: [&str; 4] = ["model_not_found", "invalid model", "unknown model", "model not exist"];

/// Reads any error body, JSON or not.
pub fn decode_error(body: &str) -> ApiError {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let error = parsed.get("error").unwrap_or(&parsed);
    let message = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);

    let said = format!("{} {} {message}", error["code"], error["type"]).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let kind = if says(&CONTEXT_FULL) {
        ErrorKind::ContextFull
    } else if says(&UNKNOWN_MODEL) || (says(&["model"]) && says(&["not found", "does not exist"])) {
        ErrorKind::UnknownModel
    } else if says(&["insufficient_quota"]) {
        ErrorKind::OutOfQuota
    } else {
        ErrorKind::Other
    };
    ApiError { kind, message: message.trim().to_owned() }
}
