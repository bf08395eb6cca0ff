//! The embedded model through its public API. Only `live` downloads anything.

mod arithmetic;
mod batching;
mod chat;
mod constraints;
mod encoder;
mod folders;
mod hub;
mod live;
mod mock_hub;
mod prompts;
mod replies;
mod tiny;
mod tiny_tokenizer;
