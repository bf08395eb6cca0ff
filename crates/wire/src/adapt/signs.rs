//! The table of servers' refusals and their remedies. To teach Snaffle another server, add its words to a row.
//!
//! Signs are matched in lower case, with quotation marks taken out.

use serde_json::Value;

use super::Adaptation::{self, *};
use super::{cap, fields, schemas, thoughts};
use crate::{ApiError, ErrorKind, Protocol};

/// A request that a server has turned down.
#[derive(Clone, Copy)]
pub struct Refusal<'r> {
    pub status: u16,
    pub error: &'r ApiError,
    pub protocol: Protocol,
    pub sent: &'r Value,
}

enum Remedy {
    /// To be tried in this order.
    Fixed(&'static [Adaptation]),
    /// It depends on a name or a figure in the refusal.
    Read(fn(&Refusal) -> Vec<Adaptation>),
}

struct Row {
    signs: &'static [&'static str],
    remedy: Remedy,
}

const fn fixed(signs: &'static [&'static str], adaptations: &'static [Adaptation]) -> Row {
    Row {
        signs,
        remedy: Remedy::Fixed(adaptations),
    }
}

const fn read(signs: &'static [&'static str], read: fn(&Refusal) -> Vec<Adaptation>) -> Row {
    Row {
        signs,
        remedy: Remedy::Read(read),
    }
}

const UNSUPPORTED: &[&str] = &[
    "unsupported",
    "not support",
    "doesnt support",
    "not permitted",
    "not allowed",
    "not enabled",
    "not available",
    "extra_forbidden",
    "unrecognized",
    "unknown name",
    "unknown field",
    "unknown parameter",
    "unknown_parameter",
    "unexpected keyword",
    "unexpected field",
    "additional properties",
    "deprecated",
    "cannot both be",
    "only the default",
];

/// The most particular come first.
static TABLE: &[Row] = &[
    read(
        &[
            "max_tokens",
            "max_completion_tokens",
            "max_output_tokens",
            "max_new_tokens",
        ],
        cap::remedies,
    ),
    read(
        &[
            "maxoutputtokens",
            "max tokens",
            "maximum tokens",
            "output tokens",
            "completion tokens",
        ],
        cap::remedies,
    ),
    read(
        &[
            "reasoning_effort",
            "reasoning effort",
            "effort",
            "thinking",
            "think value",
        ],
        fields::effort_remedies,
    ),
    read(
        &[
            "bound to a different",
            "invalid signature",
            "encrypted_content",
            "encrypted content",
        ],
        thoughts::remedies,
    ),
    read(
        &["thinking block", "thinking.signature"],
        thoughts::remedies,
    ),
    fixed(
        &["thought_signature", "thought signature"],
        &[SignCalls, ReturnReasoning],
    ),
    read(UNSUPPORTED, fields::remedies),
    fixed(
        &[
            "reasoning_content",
            "reasoning_details",
            "reasoning details",
            "passed back",
        ],
        &[ReturnReasoning],
    ),
    fixed(
        &["tool_choice", "tool choice", "forced tool", "forces tool"],
        &[RequireWithoutName, NeverForceCall],
    ),
    fixed(
        &[
            "image input",
            "support image",
            "support vision",
            "support multimodal",
            "support multi-modal",
            "images are not supported",
            "image is not supported",
            "image_url is only supported",
            "image_url is not supported",
            "variant image_url",
            "not a multimodal model",
            "not a vision model",
            "vision is not",
            "multimodal is not",
            "at most 0 image",
            "mmproj",
            "only text content",
            "only supports text",
        ],
        &[NoImages],
    ),
    fixed(
        &[
            "must be a string",
            "should be a valid string",
            "expected a string",
        ],
        &[ContentAsText, ContentNeverNull],
    ),
    fixed(
        &["can only concatenate str"],
        &[ContentAsText, ContentNeverNull],
    ),
    fixed(
        &[
            "length of 9",
            "9 digits",
            "length 9",
            "tool call id was",
            "tool call ids should",
        ],
        &[ShortIds],
    ),
    fixed(
        &["].id: string too long", "tool_call_id: string too long"],
        &[ShortIds],
    ),
    fixed(
        &[
            "function.name",
            "].name",
            "function name",
            "tool name",
            "64 characters",
        ],
        &[PlainToolNames],
    ),
    fixed(
        &[
            "arguments",
            "valid json",
            "expecting value",
            "unterminated string",
            "from a mapping",
        ],
        &[ObjectArguments],
    ),
    fixed(
        &[
            "tool_call_id",
            "tool_use_id",
            "tool_result",
            "tool call id",
            "role tool",
            "tool role",
            "tool message",
            "function response",
            "function calls and responses",
            "no tool output found",
            "no tool call found",
            "tool call result",
        ],
        &[PairResults],
    ),
    fixed(
        &[
            "no previous assistant message",
            "content is required",
            "got null",
            "nonetype",
        ],
        &[ContentNeverNull],
    ),
    fixed(
        &[
            "content or tool_calls",
            "non-empty",
            "not be empty",
            "cannot be empty",
            "is empty",
        ],
        &[NoEmptyMessages],
    ),
    fixed(
        &[
            "empty array",
            "too short",
            "at least 1 item",
            "minimum number of items",
        ],
        &[DropEmptyLists],
    ),
    fixed(
        &[
            "developer",
            "message role",
            "unknown role",
            "invalid role",
            "unsupported role",
        ],
        &[DeveloperAsSystem],
    ),
    fixed(
        &[
            "system role not",
            "system role is not",
            "support system",
            "instruction is not enabled",
            "only user and",
        ],
        &[SystemAsUser],
    ),
    fixed(
        &["system message", "role system", "system role"],
        &[DeveloperAsSystem, SystemFirst],
    ),
    fixed(
        &["last role", "last message", "end with a user", "prefill"],
        &[EndWithUser],
    ),
    fixed(
        &[
            "alternate",
            "after role",
            "successive",
            "consecutive",
            "no user query",
            "immediately after a user",
        ],
        &[DeveloperAsSystem, SystemFirst, PairResults, AlternateRoles],
    ),
    fixed(
        &["$ref", "$defs", "resolving ref", "reference"],
        &[InlineReferences],
    ),
    fixed(
        &[
            "items",
            "missing properties",
            "properties: should be non-empty",
        ],
        &[CompleteSchemas],
    ),
    read(
        &[
            "unknown name",
            "not permitted",
            "not supported",
            "unsupported",
        ],
        schemas::remedies,
    ),
    fixed(
        &["strict", "invalid_function_parameters"],
        &[CompleteSchemas, DropStrict],
    ),
    fixed(
        &[
            "grammar",
            "samplers",
            "schema",
            "pattern",
            "regex",
            "repetitions",
            "function_declarations",
            ".parameters",
        ],
        &[
            DropSchemaLimits,
            InlineReferences,
            CompleteSchemas,
            DropStrict,
            PlainSchemas,
        ],
    ),
    // A chat template's author words its errors freely, so each usual fault is tried that the conversation has.
    fixed(
        &["template", "jinja", "role", "messages"],
        &[
            ObjectArguments,
            PairResults,
            DeveloperAsSystem,
            NoEmptyMessages,
            SystemFirst,
            AlternateRoles,
            ContentNeverNull,
            ContentAsText,
        ],
    ),
];

/// No server is bound to take these, so they are worth mending whatever its words.
const BREACHES: [Adaptation; 3] = [ObjectArguments, PairResults, NoEmptyMessages];

/// How servers turn down a request for having tools at all.
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "doesnt support tools",
    "does not support tool use",
    "doesnt support tool use",
    "does not support tool call",
    "does not support function call",
    "requires --jinja",
    "enable-auto-tool-choice",
    "that support tool use",
    "tools is not supported",
    "tools are not supported",
    "tool use is not supported",
    "tool calling is not supported",
    "tool calls are not supported",
    "function calling is not supported",
    "function calling is not enabled",
    "function call is not supported",
    "not supported for function calling",
    "argument supplied: tools",
    "unsupported parameter: tools",
];

pub fn refuses_tools(error: &ApiError) -> bool {
    error.says(NO_TOOLS) && !error.says(&["forced tool", "parallel tool"])
}

/// Whether the error may be about a demand for a call, or about a schema to decode to.
pub fn refuses_demand(error: &ApiError) -> bool {
    error.says(&[
        "tool_choice",
        "tool choice",
        "forced tool",
        "forces tool",
        "schema",
        "grammar",
        "format",
        "samplers",
    ])
}

/// Whether sending the same request again would get the same error, although its status promises otherwise.
/// llama-server reports its template's complaints as its own faults, and OpenRouter has no route for what a model lacks.
pub fn blames_request(error: &ApiError) -> bool {
    const SIGNS: [&str; 8] = [
        "jinja",
        "template",
        "grammar",
        "schema",
        "image input",
        "system message",
        "must alternate",
        "message role",
    ];
    refuses_tools(error) || error.says(&SIGNS)
}

impl Refusal<'_> {
    /// The adaptations that may help, the likeliest first. Many will not change the request, and are to be passed over.
    pub fn remedies(&self) -> Vec<Adaptation> {
        let is_about_request = matches!(self.status, 400 | 404 | 413 | 415 | 416 | 422 | 500..=502);
        match self.error.kind {
            _ if !is_about_request => return Vec::new(),
            ErrorKind::ContextFull => return cap::remedies(self),
            // llama-server says the same of a past call as of a new one.
            ErrorKind::Unparsed => return vec![ObjectArguments],
            ErrorKind::OutOfQuota => return Vec::new(),
            ErrorKind::UnknownModel | ErrorKind::Other => {}
        }
        let mut remedies = Vec::new();
        for row in TABLE.iter().filter(|row| self.error.says(row.signs)) {
            match row.remedy {
                Remedy::Fixed(adaptations) => remedies.extend_from_slice(adaptations),
                Remedy::Read(read) => remedies.extend(read(self)),
            }
        }
        if matches!(self.status, 400 | 422) {
            remedies.extend(BREACHES);
        }
        remedies
    }

    /// Whether the error has this name as a word of its own.
    pub(super) fn names(&self, name: &str) -> bool {
        let is_in_name = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
        self.error
            .words
            .split(|letter| !is_in_name(letter))
            .any(|word| word.eq_ignore_ascii_case(name))
    }

    pub(super) fn says_unsupported(&self) -> bool {
        self.error.says(UNSUPPORTED)
    }
}
