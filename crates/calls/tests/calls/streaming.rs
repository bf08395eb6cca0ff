//! What a stream releases is never taken back.

use proptest::prelude::*;
use snaffle_calls::{Holdback, Rescue, Toolset};

use crate::formats::forms;
use crate::support::{fragments, seeded, tools};

fn assert_every_split_is_safe(tools: &Toolset, content: &str) {
    let kept = match tools.rescue(content, None, false) {
        Rescue::Calls { text, .. } => text,
        _ => content.to_owned(),
    };
    let (mut holdback, mut released) = (Holdback::new(), 0);
    for end in (0..=content.len()).filter(|&end| content.is_char_boundary(end)) {
        let safe = tools.safe_prefix(&content[..end]);
        assert_eq!(
            safe,
            holdback.safe_prefix(tools, &content[..end]),
            "{content:?} at {end}"
        );
        assert!(released <= safe && safe <= end, "{content:?} at {end}");
        assert!(kept.starts_with(&content[..safe]), "{content:?} at {end}");
        released = safe;
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn released_text_is_always_kept(content in fragments()) {
        assert_every_split_is_safe(&tools(), &content);
    }
}

#[test]
fn no_form_leaks_into_the_stream() {
    for form in forms() {
        assert_every_split_is_safe(&tools(), &format!("Voilà, let me look.\n{form}"));
    }
}

#[test]
fn prose_code_and_data_are_released_at_once() {
    for content in [
        "If a < b, see [the guide](x) or <b>ask</b>.",
        "Use `<tool_call>` tags.",
        "<think>Which train?",
        "```rust\nfn main() {\n    ping();",
        "```json\n{\"name\": \"site\", \"private\": true,",
        "```json\n[{\"id\": 4, \"type\": \"cat\", \"age\": 2},",
    ] {
        assert_eq!(tools().safe_prefix(content), content.len(), "{content}");
    }
}

#[test]
fn a_long_reply_streams_with_little_delay() {
    let content = "Some prose, a [link] and `code`.\n```js\nlet a = {b: 1};\n```\n".repeat(2000);
    let (tools, mut holdback) = (tools(), Holdback::new());
    for end in (0..content.len()).step_by(3) {
        assert!(end - holdback.safe_prefix(&tools, &content[..end]) < 16);
    }
}
