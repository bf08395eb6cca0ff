use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde_json::json;
use snaffle_core::{Harness, Layer, mechanism_reference};

use crate::support::*;

#[test]
fn the_reference_page_is_current() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/reference/mechanisms.md"
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, mechanism_reference()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == mechanism_reference(),
        "run the tests with UPDATE_DOCS=1"
    );
}

#[test]
fn every_shipped_harness_loads() {
    let versions: BTreeSet<String> = Harness::shipped_names()
        .iter()
        .map(|name| Harness::shipped(name).unwrap().version().to_owned())
        .collect();
    assert_eq!(versions.len(), Harness::shipped_names().len());
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let text = "format = 1\n[[rule]]\nuse = 'gaurd'\n[[rule]]\nuse = 'guard'\nrequire = 'argz.x'\n[[rule]]\nuse = 'stop'\ntool = []";
    let problems = Harness::from_manifest(text).unwrap_err().to_string();
    for expected in [
        "harness.toml:2: unknown mechanism `gaurd`; did you mean `guard`?",
        ":4: rule `guard`: unknown variable `argz`",
        ":7: rule `stop`: unknown key `tool`",
    ] {
        assert!(problems.contains(expected), "{problems}");
    }
    assert!(
        Harness::from_manifest("format = 2\nnew = 1")
            .unwrap_err()
            .to_string()
            .contains("upgrade Snaffle")
    );
}

#[test]
fn a_file_saved_on_windows_has_the_same_version() {
    let text = "format = 1\n[[rule]]\nuse = 'stop'\n";
    let version = |text: &str| Harness::from_manifest(text).unwrap().version().to_owned();
    assert_eq!(
        version(text),
        version(&format!("\u{feff}{}", text.replace('\n', "\r\n")))
    );
}

#[test]
fn the_fitting_skill_is_shown_as_turns_unless_it_calls_a_tool_that_the_agent_lacks() {
    let skill = |name: &str, about: &str, tool: &str| {
        let text = format!(
            "---\nname: {name}\ndescription: {about}\n---\nDo {name}.\n```example\nuser: Hi\ncall: {tool} {{}}\nresult: ok\nassistant: Done.\n```\n"
        );
        (format!("skills/{name}/SKILL.md"), text)
    };
    let files = [
        ("harness.toml".into(), "format = 1".into()),
        skill("a", "cancel a booking", "fax"),
        skill("b", "cancelling things", "get"),
        skill("c", "weather", "get"),
    ];
    let mut play = Play::with(
        Harness::from_files(BTreeMap::from(files)).unwrap().into(),
        |_| {},
    );
    play.is_told("[harness note] Do b.");
    assert_eq!(
        (
            play.session.view().messages.len(),
            play.session.transcript().client_view().messages.len()
        ),
        (5, 1)
    );
}

const TWO_GUARDS: &str = "[[rule]]\nid = 'a'\nuse = 'guard'\ntools = ['cancel']\nrequire = 'false'\n[[rule]]\nid = 'b'\nuse = 'guard'\ntools = ['bash']\nrequire = 'false'\n";

#[test]
fn a_switch_turns_a_rule_off_for_one_model() {
    let rules = harness(&format!(
        "{TWO_GUARDS}[[switch]]\nrules = ['a']\nmodels = ['small*']\nmode = 'off'"
    ));
    let runs = |model: &str| {
        Play::with(rules.clone(), |setup| setup.model = model.into())
            .call("cancel", json!({}))
            .runs()
            .is_some()
    };
    assert_eq!((runs("small-1"), runs("large")), (true, false));
}

#[test]
fn a_rule_can_be_deleted_from_the_text() {
    let whole = harness(TWO_GUARDS);
    let rest = whole.without(&["a"]).unwrap();
    assert_eq!(
        (
            rest.parts().collect::<Vec<_>>(),
            rest.changed_layers(&whole)
        ),
        (vec![("b", Layer::Realization)], vec![Layer::Realization])
    );
}

#[test]
fn only_the_help_for_a_changed_tool_falls_back_to_observing() {
    let two_aids = &TWO_GUARDS.replace("require =", "exhausted = 'pass'\nrequire =");
    let fired = vec![BTreeSet::from(["a".to_owned()]); 20];
    let fitted = std::sync::Arc::new(harness(two_aids).fitted_to("m", &tools(), &fired).unwrap());
    assert_eq!(
        fitted.unfitted().unwrap().version(),
        harness(two_aids).version()
    );
    let mut changed = tools();
    changed[0].parameters["properties"]["command"]["description"] = json!("reworded");
    changed[3].parameters = json!({"properties": {"ref": {"type": "string"}}});
    let drifts = fitted.drift(&changed);
    assert_eq!(
        (drifts.len(), drifts[0].reason.as_str()),
        (1, "drift: the arguments of cancel changed (`id`, `ref`)")
    );
    let mut play = Play::with(fitted.clone(), |setup| setup.tools = changed);
    play.call("cancel", json!({}))
        .result("ok")
        .call("bash", json!({}))
        .is_told("Not run");

    let rates = |model, fired: fn(&str) -> usize| {
        fitted
            .rate_drift(model, 20, fired)
            .into_iter()
            .map(|drift| (drift.rule, drift.is_quieter))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        rates("m", |rule| if rule == "a" { 2 } else { 18 }),
        [("a".to_owned(), true), ("b".to_owned(), false)]
    );
    assert_eq!(
        (
            rates("m", |rule| if rule == "a" { 18 } else { 1 }),
            rates("other", |_| 10)
        ),
        (vec![], vec![])
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_manifest_loads_or_names_a_line_that_it_has(at in 0.0..1.0f64, cut in 0..40usize, noise in "[\\[\\]\"'=a-z0-9{}\n]{0,4}") {
        let mut text = include_str!("../../harnesses/coding/rules.toml").to_owned();
        let start = (at * text.len() as f64) as usize;
        text.replace_range(start..(start + cut).min(text.len()), &noise);
        for problem in Harness::from_manifest(&format!("format = 1\n{text}")).err().iter().flat_map(|problems| problems.iter()) {
            prop_assert!(!problem.message.is_empty() && problem.line.is_none_or(|line| line <= text.split('\n').count() + 1));
        }
    }
}

#[test]
fn a_harness_extends_shipped_ones_and_may_replace_or_drop_their_rules() {
    let load = |text: &str| snaffle_core::Harness::from_manifest(&format!("format = 1\n{text}"));
    let ids =
        |harness: &snaffle_core::Harness| harness.rules().map(|rule| rule.id).collect::<Vec<_>>();
    let general = snaffle_core::Harness::shipped("general").unwrap();
    assert_eq!(ids(&load("extends = 'general'").unwrap()), ids(&general));

    let both =
        load("extends = ['lean', 'coding']\n[[rule]]\nid = 'cycle'\nuse = 'prompt_note'\ntext = 'Hello.'").unwrap();
    for id in ["call_rescue", "compact", "cycle"] {
        assert_eq!(
            ids(&both).iter().filter(|other| *other == id).count(),
            1,
            "{id}"
        );
    }
    assert!(
        both.rules()
            .any(|rule| rule.id == "cycle" && rule.mechanism == "prompt_note")
    );

    let leaked = r#"<tool_call>{"name": "get", "arguments": {"id": "B-17"}}</tool_call>"#;
    assert!(
        crate::support::Play::with(both.without(&[]).unwrap().into(), |_| {})
            .say(leaked)
            .runs()
            .is_some()
    );
    let without = both.without(&["call_rescue"]).unwrap();
    assert!(
        crate::support::Play::with(without.into(), |_| {})
            .say(leaked)
            .runs()
            .is_none()
    );

    let error = load("extends = 'genral'").unwrap_err().to_string();
    assert!(
        error.contains("harness.toml:2") && error.contains("genral"),
        "{error}"
    );
}
