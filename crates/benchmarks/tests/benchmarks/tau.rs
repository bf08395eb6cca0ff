//! The shipped tau guards, on invented records.

use serde_json::{Value, json};
use snaffle_benchmarks::shipped_harness;
use snaffle_core::{Call, Input, Message, Reply, Session, Setup, Step, Tool};

struct Play {
    session: Session,
    step: Step,
}

impl Play {
    fn call(&mut self, name: &str, arguments: Value) -> &mut Self {
        let call = Call::new(format!("c{}", self.session.steps()), name, arguments);
        self.step = self
            .session
            .advance(Input::Reply(Reply::calls(vec![call])))
            .unwrap();
        self
    }

    fn result(&mut self, content: &str) {
        let Step::Execute(reply) = &self.step else {
            panic!("{:?}", self.step)
        };
        self.step = self
            .session
            .advance(Input::Messages(vec![Message::tool(
                &reply.calls[0].id,
                content,
            )]))
            .unwrap();
    }

    fn runs(&self) -> Option<String> {
        if let Step::Execute(reply) = &self.step {
            Some(reply.calls[0].to_string())
        } else {
            None
        }
    }
}

fn play(harness: &str, request: &str, tools: &[&str]) -> Play {
    let tools = tools
        .iter()
        .map(|&name| Tool::new(name, "", json!({"type": "object"})))
        .collect();
    let mut session = Session::new(
        shipped_harness(harness).unwrap().into(),
        Setup::new("", tools),
    );
    let step = session
        .advance(Input::Messages(vec![Message::user(request)]))
        .unwrap();
    Play { session, step }
}

#[test]
fn the_airline_guard_judges_by_what_the_agent_has_fetched() {
    let may_cancel = |cabin: &str| {
        let record = json!({"reservation_id": "R1", "cabin": cabin, "created_at": "2024-05-01T00:00:00", "flights": [{"date": "2024-05-20"}]});
        let mut play = play(
            "tau-airline",
            "Cancel R1.",
            &["get_reservation_details", "cancel_reservation"],
        );
        play.call("get_reservation_details", json!({}))
            .result(&record.to_string());
        play.call("cancel_reservation", json!({"reservation_id": "R1"}))
            .runs()
            .is_some()
    };
    assert_eq!(
        (may_cancel("business"), may_cancel("economy")),
        (true, false)
    );
}

#[test]
fn a_change_to_another_line_than_the_callers_is_held_once() {
    let enable_on = |number: &str| {
        let mut play = play(
            "tau-telecom",
            "Hello.",
            &[
                "get_customer_by_phone",
                "get_details_by_id",
                "enable_roaming",
            ],
        );
        play.call("get_customer_by_phone", json!({"phone_number": "555-0102"}))
            .result("{}");
        let line = json!({"line_id": "L1", "phone_number": number});
        play.call("get_details_by_id", json!({"id": "L1"}))
            .result(&line.to_string());
        play.call("enable_roaming", json!({"line_id": "L1"}));
        play
    };
    assert!(enable_on("555-0102").runs().is_some());
    let mut other = enable_on("555-0101");
    let told = other.session.view().messages.last().unwrap().to_text();
    assert!(
        told.contains("That line is 555-0101, but the customer gave 555-0102."),
        "{told}"
    );
    assert!(
        other
            .call("enable_roaming", json!({"line_id": "L1"}))
            .runs()
            .is_some()
    );
}

#[test]
fn a_data_problem_is_transferred_only_on_the_manuals_grounds() {
    let may_transfer = |request: &str, sim: &str, status: &str| {
        let tools = [
            "check_sim_status",
            "get_details_by_id",
            "transfer_to_human_agents",
        ];
        let mut play = play("tau-telecom", request, &tools);
        play.call("check_sim_status", json!({})).result(sim);
        let line = json!({"line_id": "L1", "status": status});
        play.call("get_details_by_id", json!({"id": "L1"}))
            .result(&line.to_string());
        play.call("transfer_to_human_agents", json!({}))
            .runs()
            .is_some()
    };
    assert!(!may_transfer(
        "My mobile data is slow.",
        "It works.",
        "Active"
    ));
    assert!(may_transfer(
        "My mobile data is slow.",
        "It is locked.",
        "Active"
    ));
    assert!(may_transfer(
        "My mobile data is slow.",
        "It works.",
        "Suspended"
    ));
    assert!(may_transfer(
        "My mobile data has gone, and it asks for a PUK.",
        "It works.",
        "Active"
    ));
    assert!(may_transfer("I was billed twice.", "It works.", "Active"));
}

#[test]
fn the_shops_own_country_is_written_as_it_is_stored() {
    for (given, stored) in [
        ("US", "USA"),
        ("United States", "USA"),
        ("Australia", "Australia"),
    ] {
        let mut play = play("tau-retail", "I have moved.", &["modify_user_address"]);
        let call = play
            .call("modify_user_address", json!({"country": given}))
            .runs()
            .unwrap();
        assert!(call.contains(&format!("\"{stored}\"")), "{call}");
    }
}

#[test]
fn every_shipped_harness_loads() {
    for name in snaffle_benchmarks::shipped_harness_names() {
        assert!(shipped_harness(name).is_some(), "{name}");
    }
}
