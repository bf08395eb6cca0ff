//! What the targets share.

use std::sync::LazyLock;

use serde_json::json;
use snaffle_calls::Toolset;

pub static TOOLS: LazyLock<Toolset> = LazyLock::new(|| {
    let seat = json!({"type": "object", "properties": {"row": {"type": "integer"}}, "additionalProperties": false});
    let book = json!({"type": "object", "required": ["train"], "properties": {
        "train": {"type": "string"},
        "price": {"type": ["number", "null"]},
        "class": {"enum": ["first", "second"]},
        "quiet": {"type": "boolean"},
        "seats": {"type": "array", "items": seat},
    }});
    let shell =
        json!({"type": "object", "required": ["cmd"], "properties": {"cmd": {"type": "string"}}});
    Toolset::new(
        [("book", book), ("shell", shell), ("ping", json!({}))]
            .map(|(name, schema)| (name.into(), schema)),
    )
});
