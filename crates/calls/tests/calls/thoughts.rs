//! Thoughts in the text of a reply.

use proptest::prelude::*;
use snaffle_calls::{LeadingThought, Split, without_thoughts};

use crate::support::{fragments, seeded};

const THOUGHTS: [&str; 9] = [
    "<think>Hm.</think>\n\n",
    "\n<thought>Hm.</thought>",
    "[THINK]Hm.[/THINK]",
    "<seed:think>Hm.</seed:think>",
    "<think:opensource>Hm.</think:opensource>",
    "◁think▷Hm.◁/think▷",
    "<|channel>thoughtHm.<channel|>",
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|open|>think<|sep|>Hm.<|close|>think<|sep|><|open|>response<|sep|>",
];

fn streamed(text: &str) -> Split {
    let (mut splitter, mut all) = (LeadingThought::default(), Split::default());
    for letter in text.chars() {
        let more = splitter.push(&letter.to_string());
        all.thought += &more.thought;
        all.answer += &more.answer;
    }
    all
}

#[test]
fn a_leading_thought_is_split_off_whole_or_streamed() {
    for thought in THOUGHTS {
        let text = format!("{thought}Noon.");
        let expected = Split {
            thought: "Hm.".into(),
            answer: "Noon.".into(),
        };
        assert_eq!(
            (LeadingThought::split(&text), streamed(&text)),
            (expected.clone(), expected),
            "{text}"
        );
        assert_eq!(without_thoughts(&text), "Noon.");
    }
}

#[test]
fn tags_that_are_talked_about_stay_and_an_unfinished_thought_is_no_answer() {
    let talk = " Wrap it in `<think>` and `</think>`.";
    assert_eq!(
        (
            LeadingThought::split(talk).answer.as_str(),
            without_thoughts(talk)
        ),
        (talk, talk)
    );
    assert_eq!(
        (
            without_thoughts("<think>Perhaps"),
            without_thoughts("Perhaps.</think>No.")
        ),
        ("", "No.")
    );
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_stream_never_gives_what_the_whole_reply_would_not(text in fragments()) {
        let (whole, streamed) = (LeadingThought::split(&text), streamed(&text));
        prop_assert!(whole.thought.starts_with(&streamed.thought) && whole.answer.starts_with(&streamed.answer));
    }
}
