//! XML tags and special tokens, reduced to one spelling so that one table covers every family.

mod spelling;

use crate::cursor::Cursor;

/// `<｜tool▁call▁begin｜>`, `<|tool_call_begin|>` and `<ns:toolCallBegin>` are all `toolcallbegin`.
#[derive(Debug, Clone)]
pub struct Tag<'a> {
    pub kind: String,
    /// The name as written, without its namespace.
    pub written: &'a str,
    /// From `<function=NAME>` or `<invoke name="NAME">`.
    pub label: Option<&'a str>,
    /// Whether the label came after `=`, as Qwen writes it.
    pub inline_label: bool,
    /// DSML's `string="true"`.
    pub is_string: Option<bool>,
    pub has_other_attributes: bool,
    pub closing: bool,
    pub self_closing: bool,
    /// Whether it is written as a special token, such as `<|end|>`, which no prose or document holds.
    pub is_special: bool,
    end: usize,
}

/// Tags that announce calls, with the name under which their format is reported.
const OPENERS: &[(&str, &str)] = &[
    ("toolcall", "hermes"),
    ("toolcalls", "tool_calls"),
    ("tooluse", "tool_use"),
    ("toolrequest", "tool_request"),
    ("toolcode", "tool_code"),
    ("functioncall", "function_call"),
    ("functioncalls", "function_call"),
    ("pythontag", "llama"),
    ("pythonstart", "llama"),
    ("toolcallsbegin", "deepseek"),
    ("toolcallbegin", "deepseek"),
    ("toolcallssectionbegin", "kimi"),
    ("toolcallsectionbegin", "kimi"),
    ("toolcallstart", "lfm"),
    ("startfunctioncall", "gemma"),
    ("startaction", "command_r"),
    ("actionstart", "internlm"),
    ("toolsprefix", "apertus"),
    ("contentinvoketooljson", "inkling"),
];
const CLOSERS: &[&str] = &[
    "toolcallend",
    "toolcallsend",
    "toolcallssectionend",
    "toolcallsectionend",
    "pythonend",
    "endfunctioncall",
    "endaction",
    "actionend",
    "toolssuffix",
    "endtoolrequest",
    "call",
    "end",
    "eom",
    "eot",
    "eomid",
    "eotid",
    "imend",
    "endoftext",
    "endofturn",
    "endofturntoken",
    "endofsentence",
    "assistantend",
    "eos",
    "calls",
    "endmessage",
];
const SEPARATORS: &[&str] = &[
    "toolsep",
    "args",
    "toolcallargumentbegin",
    "message",
    "constrain",
];
const FUNCTIONS: &[&str] = &[
    "function",
    "invoke",
    "tool",
    "toolcall",
    "functioncall",
    "tooluse",
];
const PARAMETERS: &[&str] = &["parameter", "param", "arg", "argument"];
const THOUGHTS: &[&str] = &[
    "think",
    "thinking",
    "thought",
    "reasoning",
    "scratchpad",
    "thinkfast",
    "thinkfaster",
];
const FEEDBACK: &[&str] = &[
    "toolresponse",
    "toolresult",
    "toolresults",
    "tooloutput",
    "tooloutputsbegin",
    "functionresults",
    "functionresponse",
    "startfunctionresponse",
    "observation",
];
const QUOTATIONS: &[&str] = &[
    "example",
    "examples",
    "code",
    "pre",
    "blockquote",
    "quote",
    "document",
];
impl<'a> Tag<'a> {
    pub fn peek(cursor: Cursor<'a>) -> Option<Tag<'a>> {
        spelling::read(cursor)
    }

    /// Consumes the next tag, and the space before it, if it is a wanted one.
    pub fn eat_if(cursor: &mut Cursor<'a>, wanted: impl Fn(&Tag<'a>) -> bool) -> Option<Tag<'a>> {
        let tag = Tag::peek(cursor.after_space()).filter(wanted)?;
        tag.pass(cursor);
        Some(tag)
    }

    pub fn pass(&self, cursor: &mut Cursor) {
        cursor.at = self.end;
    }

    fn named(written: &'a str) -> Tag<'a> {
        Tag {
            kind: written
                .chars()
                .filter(|c| c.is_alphanumeric())
                .map(|c| c.to_ascii_lowercase())
                .collect(),
            written,
            label: None,
            inline_label: false,
            is_string: None,
            has_other_attributes: false,
            closing: false,
            self_closing: false,
            is_special: false,
            end: 0,
        }
    }

    fn among(&self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind.as_str())
    }

    pub fn opens(&self, kinds: &[&str]) -> bool {
        !self.closing && self.among(kinds)
    }

    pub fn closes(&self, opener: &Tag) -> bool {
        self.closing && self.kind == opener.kind
    }

    /// The format that this tag announces, if it announces calls.
    pub fn format(&self) -> Option<&'static str> {
        if self.written == "TOOL_CALLS" {
            return Some("mistral");
        }
        let listed = OPENERS
            .iter()
            .find(|(kind, _)| *kind == self.kind)
            .map(|(_, format)| *format);
        // A family may put its own name first: `<longcat_tool_call>`, `<dots_function_call>`.
        let is_branded = || {
            ["_tool_call", "_tool_calls", "_function_call"]
                .iter()
                .any(|end| self.written.ends_with(end))
        };
        listed.or_else(|| (!self.is_special && is_branded()).then_some("branded"))
    }

    pub fn is_opener(&self) -> bool {
        !self.closing && self.label.is_none() && self.format().is_some()
    }

    pub fn is_closer(&self) -> bool {
        if self.closing {
            self.format().is_some()
                || self.among(FUNCTIONS)
                || self.among(&["s", "tools", "arguments"])
        } else {
            self.among(CLOSERS)
        }
    }

    pub fn is_separator(&self) -> bool {
        self.opens(SEPARATORS)
    }

    /// A token of the chat template, which carries no value.
    pub fn is_framing(&self) -> bool {
        self.is_opener() || self.is_closer() || self.is_separator()
    }

    pub fn is_function(&self) -> bool {
        self.label.is_some() && self.opens(FUNCTIONS)
    }

    pub fn is_parameter(&self) -> bool {
        self.label.is_some() && self.opens(PARAMETERS)
    }

    pub fn starts_thought(&self) -> bool {
        self.opens(THOUGHTS)
            || self.opens(&[
                "startthinking",
                "innerprefix",
                "contentthinking",
                "beginofthought",
                "thinkstart",
            ])
    }

    pub fn ends_thought(&self) -> bool {
        self.closing && self.among(THOUGHTS)
            || self.opens(&["endthinking", "innersuffix", "endofthought", "thinkend"])
    }

    /// The start of a tool's result, which in a reply can only be invented or quoted.
    pub fn is_feedback(&self) -> bool {
        self.opens(FEEDBACK)
    }

    pub fn is_quotation(&self) -> bool {
        !self.self_closing && (self.opens(QUOTATIONS) || self.is_feedback())
    }
}
