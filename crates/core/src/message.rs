//! The protocol-free vocabulary of a conversation with tools.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool offered to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the arguments.
    pub parameters: Value,
}

impl Tool {
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
        }
    }
}

/// A call's arguments. Broken JSON is kept as written, so that a rule can repair it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arguments {
    Parsed(Value),
    Malformed(String),
}

impl Arguments {
    pub fn parse(text: &str) -> Self {
        serde_json::from_str(text).map_or_else(|_| Self::Malformed(text.to_owned()), Self::Parsed)
    }

    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Parsed(value) => Some(value),
            Self::Malformed(_) => None,
        }
    }

    pub fn to_text(&self) -> String {
        match self {
            Self::Parsed(value) => value.to_string(),
            Self::Malformed(text) => text.clone(),
        }
    }
}

/// A request to run one tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Arguments,
    /// The text that parsed arguments were read from. Parsing hides repeated keys and rounds huge numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    written: Option<String>,
}

impl Call {
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: Arguments::Parsed(arguments),
            written: None,
        }
    }

    /// A call whose arguments are the JSON text that a model wrote, sound or not.
    pub fn from_text(id: impl Into<String>, name: impl Into<String>, text: &str) -> Self {
        let arguments = Arguments::parse(text);
        let written = (arguments.to_text() != text).then(|| text.to_owned());
        Self {
            id: id.into(),
            name: name.into(),
            arguments,
            written,
        }
    }

    /// The arguments exactly as written, unless they have been changed since.
    pub fn arguments_text(&self) -> String {
        match &self.written {
            Some(text) if Arguments::parse(text) == self.arguments => text.clone(),
            _ => self.arguments.to_text(),
        }
    }

    pub fn argument(&self, name: &str) -> Option<&Value> {
        self.arguments.value()?.get(name)
    }

    /// Whether the arguments that the client would get give a key twice. Parsers differ on which value counts.
    pub(crate) fn repeats_a_key(&self) -> bool {
        let written = self.written.as_ref().zip(self.arguments.value());
        written.is_some_and(|(text, value)| {
            has_repeated_keys(text.as_bytes(), value) && *text == self.arguments_text()
        })
    }
}

/// Whether `json` has more keys than `parsed`, which was read from it.
pub fn has_repeated_keys(json: &[u8], parsed: &Value) -> bool {
    // Outside strings, there is one colon for each key.
    let mut keys = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b':' if !is_in_string => keys += 1,
            _ => {}
        }
    }
    keys > count_keys(parsed)
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.arguments.to_text())
    }
}

/// Token counts of one model call, or a sum of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input tokens, those read from or written to a prefix cache included.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    pub fn new(input: u64, output: u64) -> Self {
        Self {
            input,
            output,
            ..Self::default()
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// What each class of token costs, in any one unit. The default is relative to plain input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Default for Prices {
    fn default() -> Self {
        Self {
            input: 1.0,
            output: 5.0,
            cache_read: 0.1,
            cache_write: 1.25,
        }
    }
}

impl Prices {
    pub fn of(&self, usage: Usage) -> f64 {
        let plain = usage
            .input
            .saturating_sub(usage.cache_read)
            .saturating_sub(usage.cache_write);
        plain as f64 * self.input
            + usage.output as f64 * self.output
            + usage.cache_read as f64 * self.cache_read
            + usage.cache_write as f64 * self.cache_write
    }
}

/// One turn of the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reply {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    pub calls: Vec<Call>,
    /// The model hit its token limit before it finished.
    pub cut_off: bool,
    pub usage: Usage,
    /// It holds more than these fields show, such as a refusal, an image or a call of one of the provider's own tools.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_unread: bool,
    /// What a codec must send back untouched, such as signed thinking blocks. The core never reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn calls(calls: Vec<Call>) -> Self {
        Self {
            calls,
            ..Self::default()
        }
    }

    /// Renames calls whose ids `view` has used: some servers number every reply's calls from zero.
    pub fn make_ids_unique(&mut self, view: &View) {
        if self.calls.is_empty() {
            return;
        }
        let answered = view.messages.iter().filter_map(|message| match message {
            Message::Tool { call_id, .. } => Some(call_id.clone()),
            _ => None,
        });
        let mut taken: std::collections::HashSet<String> =
            answered.chain([String::new()]).collect();
        for call in &mut self.calls {
            let mut number = taken.len();
            while !taken.insert(call.id.clone()) {
                // Nine letters or digits suit the strictest servers.
                call.id = format!("call{number:05}");
                number += 1;
            }
        }
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = (!self.text.is_empty()).then(|| self.text.clone());
        let lines: Vec<String> = text
            .into_iter()
            .chain(self.calls.iter().map(Call::to_string))
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

/// A turn of the conversation. The system text and the tools are kept apart from these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    User {
        text: String,
    },
    Assistant(Reply),
    Tool {
        call_id: String,
        content: String,
        /// The client or the environment said that the call failed, whatever the content looks like.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into() }
    }

    pub fn tool(call_id: impl Into<String>, content: impl Into<String>) -> Self {
        Self::Tool {
            call_id: call_id.into(),
            content: content.into(),
            is_error: false,
        }
    }

    /// Sets a result's `is_error`. Other messages stay as they are.
    pub fn with_error(mut self, failed: bool) -> Self {
        if let Self::Tool { is_error, .. } = &mut self {
            *is_error = failed;
        }
        self
    }

    /// What it says, with any calls.
    pub fn to_text(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::User { text } | Self::Tool { content: text, .. } => text.into(),
            Self::Assistant(reply) => reply.to_string().into(),
        }
    }

    /// A guess at its tokens, for any tokenizer: a quarter of its bytes, and a few for its frame.
    pub fn estimate_tokens(&self) -> u64 {
        self.to_text().len() as u64 / 4 + 4
    }
}

/// A whole conversation as one side sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct View {
    pub system: String,
    pub tools: Vec<Tool>,
    pub messages: Vec<Message>,
}

impl View {
    pub fn new(system: impl Into<String>, tools: Vec<Tool>, messages: Vec<Message>) -> Self {
        Self {
            system: system.into(),
            tools,
            messages,
        }
    }

    /// A guess at the tokens of the system text and the tools.
    pub fn estimate_preamble_tokens(&self) -> u64 {
        let tools = self.tools.iter().map(|tool| {
            tool.name.len() + tool.description.len() + tool.parameters.to_string().len()
        });
        (self.system.len() + tools.sum::<usize>()) as u64 / 4
    }
}
