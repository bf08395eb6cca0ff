//! Changes that make a request acceptable to a server which has refused it. `signs` says which refusal calls for which.
//!
//! Each is a function of the body, so a conversation that grows is changed in the same way every time, and the server's
//! prefix cache holds. None removes the user's words.
//!
//! | The server refuses | Snaffle |
//! |---|---|
//! | a field, such as `seed`, `store`, `temperature` or a message's `reasoning_content` | leaves it out, unless you set it with a flag or the reply depends on it, as on `response_format`, or on `stop` where there are no tools |
//! | `max_tokens` by that name, or its size | renames it, or lowers it to the model's limit or to what is left of the context |
//! | a reasoning effort | leaves it out, or sends `none` where tools need that |
//! | a forced `tool_choice` | offers only the named tool, and failing that lets the model choose |
//! | the `developer` or `system` role, a late system message | renames it, or joins it to the turn before |
//! | the order of turns | joins turns of one side, and adds a short one of the other side where it is missing |
//! | a call without a result, or a result without a call | moves the result after its call, adds a placeholder, or quotes it in a user's turn |
//! | broken arguments, long ids, empty or null content in the history | wraps, shortens or fills them |
//! | a history without its reasoning or thought signatures | sends them back from the episode, or a placeholder for turns that the model never wrote |
//! | signed thoughts that no longer fit, as after compaction | leaves out those, and keeps earlier and later ones |
//! | images | puts a note in their place |
//! | a tool's schema or long name | shows a plainer one. Calls are still checked against the client's own, and keep its name |
//! | tools | shows them in the prompt |

mod cap;
mod fields;
mod names;
mod pairs;
mod roles;
mod schemas;
mod signs;
mod thoughts;

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;
use snaffle_core::Reply;

pub use cap::{Room, fit_thinking_budget};
pub use names::plain_tool_name;
pub use signs::{Refusal, blames_request, refuses_demand, refuses_tools};

use crate::Protocol;

/// They are applied in this order, whatever the order in which they were learned.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Adaptation {
    /// With a `value`, as JSON, only when the field has that.
    DropField {
        path: String,
        value: Option<String>,
    },
    DropInnerField(String),
    DropEmptyLists,
    RenameCap {
        to: &'static str,
    },
    /// The most tokens that the model may be asked for.
    LimitCap(u64),
    /// The prompt and the cap must fit in the window together.
    FitCap(Room),
    NoEffortWithTools,
    RequireWithoutName,
    NeverForceCall,
    NoImages,
    /// Hashes of the signatures that the server no longer accepts.
    DropThoughts(BTreeSet<u64>),
    ObjectArguments,
    PairResults,
    DeveloperAsSystem,
    SystemFirst,
    SystemAsUser,
    NoEmptyMessages,
    AlternateRoles,
    EndWithUser,
    ContentAsText,
    ContentNeverNull,
    ReturnReasoning,
    SignCalls,
    ShortIds,
    PlainToolNames,
    InlineReferences,
    DropKeyword(String),
    DropSchemaLimits,
    DropStrict,
    PlainSchemas,
    CompleteSchemas,
}

/// What an adaptation may need besides the body.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    pub protocol: Protocol,
    /// The model's earlier replies as it gave them, with the thoughts and signatures that a client may have dropped.
    pub past_replies: &'c [Reply],
}

impl Adaptation {
    pub fn apply(&self, body: &mut Value, context: Context) {
        let protocol = context.protocol;
        match self {
            Self::DropField { path, value } => fields::drop_field(body, path, value.as_deref()),
            Self::DropInnerField(name) => fields::drop_inner_field(body, name),
            Self::DropEmptyLists => fields::drop_empty_lists(body),
            Self::RenameCap { to } => cap::rename(body, to),
            Self::LimitCap(limit) => cap::lower(body, *limit),
            Self::FitCap(room) => cap::fit(body, *room),
            Self::RequireWithoutName => fields::require_without_name(body),
            Self::NeverForceCall => fields::never_force_call(body),
            Self::NoImages => roles::replace_images(body),
            Self::DropThoughts(signatures) => thoughts::drop_signed(body, protocol, signatures),
            Self::PairResults => pairs::pair_results(body, protocol),
            Self::ObjectArguments => pairs::make_arguments_objects(body),
            Self::DeveloperAsSystem => roles::rename_developer(body),
            Self::NoEmptyMessages => roles::fill_empty_messages(body),
            Self::EndWithUser => roles::end_with_user(body),
            Self::PlainToolNames => names::make_tool_names_plain(body),
            Self::InlineReferences => schemas::change_each(body, schemas::inline_references),
            Self::DropKeyword(keyword) => {
                schemas::change_each(body, |schema| schemas::drop_keywords(schema, &[keyword]))
            }
            Self::DropSchemaLimits => schemas::change_each(body, schemas::drop_limits),
            Self::DropStrict => fields::drop_inner_field(body, "strict"),
            Self::PlainSchemas => schemas::change_each(body, schemas::make_plain),
            Self::CompleteSchemas => schemas::change_each(body, schemas::complete),
            // The rest are faults of chat templates, and of Chat Completions servers.
            _ if protocol != Protocol::Chat => {}
            Self::NoEffortWithTools => fields::turn_effort_off_with_tools(body),
            Self::SystemFirst => roles::put_system_first(body),
            Self::SystemAsUser => roles::give_system_to_user(body),
            Self::AlternateRoles => roles::alternate(body),
            Self::ContentAsText => roles::join_text_parts(body),
            Self::ContentNeverNull => roles::replace_null_content(body),
            Self::ReturnReasoning => thoughts::return_reasoning(body, context.past_replies),
            Self::SignCalls => thoughts::sign_calls(body, context.past_replies),
            Self::ShortIds => names::shorten_ids(body),
        }
    }

    pub fn needs_past_replies(&self) -> bool {
        matches!(self, Self::ReturnReasoning | Self::SignCalls)
    }
}

/// The adaptations that one model on one server needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adaptations(BTreeSet<Adaptation>);

/// A client can make a server name any number of fields and signatures.
const MAX_ADAPTATIONS: usize = 96;
const MAX_SIGNATURES: usize = 16_384;

impl Adaptations {
    /// A newer figure or name replaces an older one, and signatures add up.
    pub fn insert(&mut self, mut new: Adaptation) {
        use Adaptation::{DropThoughts, FitCap, LimitCap, RenameCap};
        self.0.retain(|old| match (old, &mut new) {
            (DropThoughts(older), DropThoughts(newer)) => {
                if older.len() < MAX_SIGNATURES {
                    newer.extend(older);
                }
                false
            }
            (LimitCap(_), LimitCap(_))
            | (FitCap(_), FitCap(_))
            | (RenameCap { .. }, RenameCap { .. }) => false,
            _ => true,
        });
        if self.0.len() < MAX_ADAPTATIONS {
            self.0.insert(new);
        }
    }

    pub fn remove(&mut self, adaptation: &Adaptation) {
        self.0.remove(adaptation);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Adaptation> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, adaptation: &Adaptation) -> bool {
        self.0.contains(adaptation)
    }

    /// The body as the server is to get it, if that differs.
    pub fn applied_to(&self, body: &Value, context: Context) -> Option<Value> {
        if self.is_empty() {
            return None;
        }
        let mut adapted = body.clone();
        for adaptation in &self.0 {
            adaptation.apply(&mut adapted, context);
        }
        (adapted != *body).then_some(adapted)
    }
}

/// In words that follow "Snaffle".
impl fmt::Display for Adaptation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::DropField { path, value: None } => return write!(f, "leaves out `{path}`"),
            Self::DropField {
                path,
                value: Some(value),
            } => return write!(f, "leaves out `{path}` when it is {value}"),
            Self::DropInnerField(name) => {
                return write!(f, "leaves `{name}` out of messages and tools");
            }
            Self::RenameCap { to } => return write!(f, "sends the cap on a reply as {to}"),
            Self::LimitCap(limit) => {
                return write!(f, "asks for replies of at most {limit} tokens");
            }
            Self::FitCap(Room { window, .. }) => {
                return write!(
                    f,
                    "lowers the cap on a reply to what is left of a context of {window} tokens"
                );
            }
            Self::DropKeyword(keyword) => {
                return write!(f, "leaves `{keyword}` out of tools' schemas");
            }
            Self::DropEmptyLists => "leaves out empty lists of tools and calls",
            Self::NoEffortWithTools => {
                "turns reasoning off in requests with tools; --upstream-api responses keeps it"
            }
            Self::RequireWithoutName => "demands a named tool by offering only that one",
            Self::NeverForceCall => "leaves the choice of a call to the model",
            Self::NoImages => "puts a note in place of each image",
            Self::DropThoughts(_) => {
                "leaves out signed thoughts that no longer fit the conversation"
            }
            Self::ObjectArguments => "wraps past arguments that are no JSON object",
            Self::PairResults => {
                "puts each result right after its call, and quotes one that has none"
            }
            Self::DeveloperAsSystem => "sends developer messages as system messages",
            Self::SystemFirst => {
                "sends one system message, and joins later ones to the turn before them"
            }
            Self::SystemAsUser => "sends the system text as the user's",
            Self::NoEmptyMessages => "puts a placeholder in empty messages",
            Self::AlternateRoles => "makes the user's and the model's turns alternate",
            Self::EndWithUser => "asks the model to go on when the last turn is its own",
            Self::ContentAsText => "sends lists of text as plain text",
            Self::ContentNeverNull => "sends empty text in place of null",
            Self::ReturnReasoning => "sends the model's reasoning back with its replies",
            Self::SignCalls => "sends a thought signature with past calls",
            Self::ShortIds => "sends calls' ids as nine letters or digits",
            Self::PlainToolNames => "shortens tools' names to 64 plain characters",
            Self::InlineReferences => "writes out the references in tools' schemas",
            Self::DropSchemaLimits => "leaves bounds, patterns and formats out of tools' schemas",
            Self::DropStrict => "does not ask for strict tools",
            Self::PlainSchemas => "reduces tools' schemas to types, names and descriptions",
            Self::CompleteSchemas => {
                "gives every array its items and every object its properties in tools' schemas"
            }
        };
        f.write_str(words)
    }
}

/// A list in a body, to change in place. It is empty if there is none.
fn items<'v>(holder: &'v mut Value, field: &str) -> &'v mut [Value] {
    holder
        .get_mut(field)
        .and_then(Value::as_array_mut)
        .map_or(&mut [], Vec::as_mut_slice)
}

/// The messages or input items, in any protocol.
fn conversation(body: &mut Value) -> &mut [Value] {
    items(
        body,
        if body["input"].is_array() {
            "input"
        } else {
            "messages"
        },
    )
}

/// Replaces a list by what `rewrite` makes of it.
fn rewrite(holder: &mut Value, field: &str, rewrite: impl FnOnce(Vec<Value>) -> Vec<Value>) {
    if let Some(Value::Array(list)) = holder.get_mut(field) {
        *list = rewrite(std::mem::take(list));
    }
}

/// FNV-1a, which is the same in every build, so that a restarted proxy sends the same prompts.
fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
