//! Reads, checks and repairs the tool calls of language models.
//!
//! Give each structured call of a reply to [`Toolset::repair`]. If the reply has none, try
//! [`Toolset::rescue`] and repair what it finds. One refusal refuses the whole reply.
//!
//! ```
//! use serde_json::json;
//! use snaffle_calls::{Repair, Rescue, Toolset};
//!
//! let schema = json!({"properties": {"id": {"type": "integer"}}, "required": ["id"]});
//! let tools = Toolset::new([("get_order".to_owned(), schema)]);
//!
//! let reply = r#"<tool_call>{"name": "getOrder", "arguments": {"id": "7"}}</tool_call>"#;
//! let Rescue::Calls { calls, .. } = tools.rescue(reply, None, false) else { panic!() };
//! let repair = tools.repair(&calls[0].name, &calls[0].arguments, false);
//! let Repair::Repaired { name, arguments, .. } = repair else { panic!() };
//! assert_eq!((name.as_str(), arguments), ("get_order", json!({"id": 7})));
//! ```
//!
//! `Toolset::safe_prefix` says how much of a streaming reply can be shown. It never shrinks, and what it releases is a
//! prefix of the text that `rescue` keeps. Prose, ordinary code and most JSON data are released within a word. From the
//! first special token, or thing that opens like a call, the rest of the reply is held. It reads the whole text each
//! time, so to ask after every delta keep a `Holdback`, which gives the same answers in one pass.

mod cursor;
mod fault;
mod lenient;
mod limits;
mod names;
mod node;
mod repair;
mod rescue;
mod residue;
mod schema;
mod tag;
mod thought;
mod toolset;

pub use names::only;
pub use repair::Repair;
pub use rescue::{Holdback, RawCall, Rescue};
pub use thought::{LeadingThought, Split, without_thoughts};
pub use toolset::Toolset;
