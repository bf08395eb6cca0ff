//! The session logs of coding agents. Such a log grows, branches where the user rewinds, and is copied into forks.

pub(crate) mod claude_code;
pub(crate) mod codex;
pub(crate) mod gemini;
pub(crate) mod homes;
pub(crate) mod opencode;
pub(crate) mod pi;
pub(crate) mod qwen;
mod tree;
