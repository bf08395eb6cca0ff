//! What holds for any harness and any model.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;
use snaffle_core::{Harness, Input, Message, Piece, Reply, Session, Setup, Step, Transcript};

use crate::support::*;

fn busy_harness() -> Arc<Harness> {
    let more = "[[rule]]\nuse = 'guard'\nrequire = \"'rm' not in args | string\"\n[[rule]]\nuse = 'delegate_reading'\nover = 2500\n\
                [[rule]]\nuse = 'require_call'\nwhen = 'step is odd'\nretry = 'silent'\n[[rule]]\nuse = 'result_hint'\ntext = '{{ step }}'";
    Harness::shipped("lean")
        .unwrap()
        .extended(more)
        .unwrap()
        .into()
}

fn play(moves: &[u8], observe: bool) -> Play {
    let mut play = Play::with(busy_harness(), |setup| {
        (setup.observe, setup.has_helper) = (observe, true)
    });
    for (turn, choice) in moves.iter().enumerate() {
        match (&play.step, choice) {
            (Step::Consult(_), _) => play.give(Input::Advice(
                Some(Reply::text("Error: some")).filter(|_| choice % 2 == 0),
            )),
            (Step::Execute(_), _) => play.result(&format!(
                "{}\n{}",
                ["Error: some", "fine"][turn % 2],
                "a line\n".repeat(60 * usize::from(*choice))
            )),
            (Step::Ask(_), 0) => play.say("Done."),
            (Step::Ask(_), 1) => play.call("bash", json!({"command": "rm x"})),
            (Step::Ask(_), 2) => play.call("recall", json!({"id": "r1"})),
            (Step::Ask(_), 3) => play.call("edit", json!({"path": "a", "then_run": "make"})),
            (Step::Ask(_), 4) => {
                play.say(r#"<tool_call>{"name": "Get", "arguments": {"id": 7}}</tool_call>"#)
            }
            (Step::Ask(_), _) => play.call("bash", json!({"command": format!("ls {turn}")})),
            _ => play.give(Input::Messages(vec![Message::user("Go on.")])),
        };
    }
    play
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_stored_transcript_resumes_exactly_and_the_outline_rebuilds_the_models_view(moves in prop::collection::vec(0..12u8, 0..70)) {
        let Play { session, step } = play(&moves, false);
        prop_assume!(matches!(step, Step::Ask(_)));
        let stored: Transcript = serde_json::from_str(&serde_json::to_string(session.transcript()).unwrap()).unwrap();
        let mut setup = Setup::new("Be brief.", tools());
        setup.has_helper = true;
        let resumed = Session::resume(busy_harness(), setup, &stored).unwrap();
        prop_assert_eq!((resumed.transcript(), &stored.model_view()), (session.transcript(), session.view()));

        let client = stored.client_view().messages;
        let mut theirs = client.iter().cloned();
        let rebuilt = session.outline(&client.iter().collect::<Vec<_>>(), false).pieces.into_iter().filter_map(|piece| match piece {
            Piece::Own(message) => Some(message.to_text().into_owned()),
            Piece::Kept => theirs.next().map(|message| message.to_text().into_owned()),
            Piece::Shown(text) => theirs.next().map(|_| text),
            Piece::Dropped => theirs.next().and(None),
        });
        prop_assert_eq!(rebuilt.collect::<Vec<_>>(), session.view().messages.iter().map(|message| message.to_text().into_owned()).collect::<Vec<_>>());

        for view in [session.view().messages.clone(), client] {
            prop_assert!(view.iter().enumerate().all(|(place, message)| match message {
                Message::Assistant(reply) => reply.calls.iter().zip(1..).all(|(call, later)| matches!(&view[place + later], Message::Tool { call_id, .. } if *call_id == call.id)),
                _ => true,
            }), "a call has no result");
        }
    }

    #[test]
    fn observing_changes_nothing(moves in prop::collection::vec(0..12u8, 0..50)) {
        let session = play(&moves, true).session;
        prop_assert_eq!(session.view(), &session.transcript().client_view());
        prop_assert!(session.transcript().interventions().all(|done| !done.applied));
    }
}
