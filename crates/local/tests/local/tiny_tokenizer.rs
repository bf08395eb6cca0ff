//! A byte-level tokenizer with a few merges, and a chat template in the manner of each family.

use crate::tiny::Family;
use serde_json::{Map, Value, json};

/// Some cross the borders of JSON's parts, as real tokens do.
const MERGES: [(&str, &str); 9] = [
    ("\"", ":"),
    ("\"", ","),
    ("\"", "}"),
    ("\"}", "}"),
    ("{", "\""),
    ("t", "h"),
    ("th", "e"),
    ("e", "r"),
    ("1", "0"),
];

const PLAIN_TEMPLATE: &str = "\
{% for message in messages %}
<|open|>{{ message['role'] }}
{{ message['content'] }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}
<|open|>assistant
{% endif %}";

/// Uses Python's string methods and training tags, and drops a late system message.
const SMOLLM3_TEMPLATE: &str = "\
<|open|>system
Date: {{ strftime_now('%d %B %Y') }}
{% if messages[0].role == 'system' %}
{{ messages[0].content.rstrip() }}
{% endif %}
{% for tool in xml_tools %}
Tool: {{ tool | string }}
{% endfor %}
{{ eos_token }}
{% for message in messages if message.role != 'system' %}
<|open|>{{ 'user' if message.role == 'tool' else message.role }}
{% generation %}
{{ message.content }}{{ eos_token }}
{% endgeneration %}
{% endfor %}
<|open|>assistant
{% if not enable_thinking %}
(no thinking)
{% endif %}";

const GRANITE_TEMPLATE: &str = "\
{% if available_tools %}
<|open|>available_tools: {{ available_tools | tojson(indent=1) }}{{ eos_token }}
{% endif %}
{% for message in messages %}
<|open|>{{ message.role }}: {{ message.content }}{{ eos_token }}
{% endfor %}
<|open|>assistant:";

pub const END: &str = "<|end|>";

pub fn template(family: Family) -> &'static str {
    match family {
        Family::SmolLm2 => PLAIN_TEMPLATE,
        Family::SmolLm3 => SMOLLM3_TEMPLATE,
        Family::Granite => GRANITE_TEMPLATE,
    }
}

/// Every token's text, by id, and `tokenizer.json`. The first 256 tokens are the bytes.
pub fn build(family: Family, extra_tokens: &[&str]) -> (Vec<String>, Value) {
    let mut stand_ins = '\u{100}'..;
    let spell = |byte: u8| match byte {
        33..=126 | 161..=172 | 174..=255 => char::from(byte).to_string(),
        _ => stand_ins.next().unwrap().to_string(),
    };
    let merged = MERGES.map(|(left, right)| format!("{left}{right}"));
    let spellings = (0..=255).map(spell).chain(merged.clone());
    let vocab: Map<_, _> = spellings
        .zip(0..)
        .map(|(text, id)| (text, json!(id)))
        .collect();
    let mut texts: Vec<_> = (0..=255)
        .map(|byte| String::from_utf8_lossy(&[byte]).into_owned())
        .chain(merged)
        .collect();

    let markers: &[&str] = match family {
        Family::SmolLm2 => &[],
        Family::SmolLm3 => &["<tool_call>", "</tool_call>"],
        Family::Granite => &["<|tool_call|>"],
    };
    let mut added = Vec::new();
    for &text in ["<|open|>", END].iter().chain(markers).chain(extra_tokens) {
        if !texts.iter().any(|known| known == text) {
            added.push(json!({
                "id": texts.len(), "content": text, "special": text.starts_with("<|"),
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            }));
            texts.push(text.to_owned());
        }
    }
    let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false});
    let tokenizer = json!({
        "version": "1.0", "added_tokens": added, "pre_tokenizer": byte_level, "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": MERGES},
    });
    (texts, tokenizer)
}
