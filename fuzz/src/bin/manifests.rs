//! Any manifest or skill is refused, or gives a harness that can open an episode.
#![no_main]

use std::sync::Arc;

use snaffle_core::{Harness, Input, Message, Session, Setup};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let skill = [
        ("harness.toml", "format = 1"),
        ("skills/count/SKILL.md", text),
    ];
    let skill = Harness::from_files(
        skill
            .map(|(path, text)| (path.to_owned(), text.to_owned()))
            .into(),
    );
    for harness in [Harness::from_manifest(text), skill].into_iter().flatten() {
        let mut session = Session::new(Arc::new(harness), Setup::new("You count.", Vec::new()));
        assert!(
            session
                .advance(Input::Messages(vec![Message::user("Count the 3 files.")]))
                .is_ok()
        );
    }
});
