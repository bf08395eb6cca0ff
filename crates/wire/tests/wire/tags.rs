use proptest::prelude::*;
use serde_json::json;
use snaffle_wire::tags::{can_be_tagged, new_tag, split_tag, strip_tags};

#[test]
fn a_tag_inside_a_longer_text_is_left_alone() {
    let id = format!("call_1{}", new_tag(7));
    let body = json!([
        format!("see {id}"),
        format!("{id}."),
        json!({"id": id}).to_string(),
        new_tag(7),
        "snfl"
    ]);
    assert!(strip_tags(body.to_string().as_bytes()).is_none());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn stripping_gives_back_the_bytes_that_an_untagged_client_would_send(id in "[a-z0-9_.:|-]{1,40}", text in "[\\PC\"\\\\]{0,20}", random: u128) {
        prop_assert!(can_be_tagged(&id));
        let (tag, body) = (new_tag(random), |id: &str| json!([{"text": text, "id": id}, {"tool_call_id": id}]).to_string());
        let tagged = format!("{id}{tag}");
        prop_assert_eq!(split_tag(&tagged), (id.as_str(), tag.as_str()));
        let (stripped, tags) = strip_tags(body(&tagged).as_bytes()).unwrap();
        prop_assert_eq!((String::from_utf8(stripped).unwrap(), &tags[&id]), (body(&id), &tag));
    }
}
