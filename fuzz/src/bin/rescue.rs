//! Text that a stream has released is never part of a call.
#![no_main]

use snaffle_calls::{Holdback, Rescue};
use snaffle_fuzz::TOOLS;

libfuzzer_sys::fuzz_target!(|content: &str| {
    TOOLS.rescue(content, None, true);
    TOOLS.rescue("", Some(content), false);
    let kept = match TOOLS.rescue(content, None, false) {
        Rescue::Calls { text, .. } => text,
        _ => content.to_owned(),
    };
    let (mut holdback, mut released) = (Holdback::new(), 0);
    for (end, _) in content.char_indices().step_by(1 + content.len() / 16) {
        let safe = holdback.safe_prefix(&TOOLS, &content[..end]);
        assert!(
            released <= safe && kept.starts_with(&content[..safe]),
            "{content:?} at {end}"
        );
        released = safe;
    }
});
