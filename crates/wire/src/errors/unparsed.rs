//! Errors by which a server says that it could not parse what the model wrote.

use serde_json::Value;

use super::ApiError;

const SIGNS: [&str; 20] = [
    // Ollama
    "error parsing tool call",
    "xml syntax error on line",
    "tool call parsing failed",
    "invalid tool call arguments for",
    // llama-server
    "failed to parse tool call",
    "failed to parse input at pos",
    "produced output that does not match",
    "invalid diff:",
    "unexpected empty grammar stack",
    // Groq
    "tool_use_failed",
    "output_parse_failed",
    "failed to call a function",
    "tool call validation failed",
    // vLLM and SGLang, with gpt-oss
    "unexpected tokens remaining in message header",
    "while expecting start token",
    "harmonyerror",
    // LM Studio, Cerebras, Gemini and Bedrock
    "failed to generate a tool call",
    "failed to generate tool_calls",
    "malformed_function_call",
    "invalid sequence as part of tooluse",
];

pub(super) fn is_reported(error: &ApiError) -> bool {
    error.says(&SIGNS)
}

/// The model's own text, in each of the ways that servers quote it.
pub(super) fn generation(error: &Value, message: &str) -> Option<String> {
    let from_ollama = || Some(message.split_once("raw='")?.1.rsplit_once("', err=")?.0);
    let from_llama_server = || Some(message.split_once("input at pos ")?.1.split_once(": ")?.1);
    let from_lm_studio = || Some(message.split_once("Model Output:")?.1.trim());
    let from_groq = error["failed_generation"].as_str();
    from_groq
        .or_else(from_ollama)
        .or_else(from_llama_server)
        .or_else(from_lm_studio)
        .map(str::to_owned)
}
