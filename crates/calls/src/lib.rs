//! Reads, checks and repairs the tool calls of language models.
