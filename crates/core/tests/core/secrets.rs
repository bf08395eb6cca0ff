//! Masking. Each key here is invented, and is put together at run time so that scanners leave the file alone.

use proptest::prelude::*;
use serde_json::json;
use snaffle_core::mask_secrets;

use crate::support::*;

const BODY: &str = "Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7";

fn leaks() -> Vec<String> {
    let forms = [
        "sk-@",
        "use sk-ant-api03-@ for it",
        "sk_live_@",
        "ghp_@",
        "github_pat_@",
        "xoxb-12-@",
        "AIza@",
        "hf_@",
        "eyJhbGciOiJIUzI1.eyJ@.@",
        "DB_PASSWORD=@",
        "export GITHUB_TOKEN='@'",
        "aws_secret_access_key = @",
        "password: @",
        "config[\"password\"] = \"two words @\"",
        "{\"apiKey\": \"@\"}",
        "{\"api_key\": [\"sk-@\", \"@\"]}",
        "passwords = [\n  '@',\n  '@',\n]",
        "{\"token\":\"@\"}",
        "token: @",
        "<password>two @</password>",
        "<db:ApiKey kind=\"a\"><![CDATA[@]]></db:ApiKey>",
        "x-api-key: @",
        "Authorization: Basic @",
        "mysql --password @",
        "Server=db;Password=@;",
        "https://example.com/a?key=@&b=1",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n@\n@\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n@\n@",
    ];
    let mut leaks: Vec<String> = forms.iter().map(|form| form.replace('@', BODY)).collect();
    leaks.push(format!("postgres://app:{BODY}@db.internal/shop"));
    leaks.push(format!("redis://:p@{BODY}@cache"));
    leaks
}

#[test]
fn each_known_form_is_masked_on_its_own_and_inside_json() {
    for leak in leaks() {
        let text = format!("first\n{leak}\n. last");
        let nested = json!({"output": text}).to_string();
        for text in [&text, &nested, &json!(nested).to_string()] {
            let masked = mask_secrets(text);
            assert!(
                !masked.contains("Zq7") && masked.contains("first") && masked.contains("last"),
                "{masked}"
            );
        }
        assert!(
            serde_json::from_str::<serde_json::Value>(&mask_secrets(&nested)).is_ok(),
            "{nested}"
        );
    }
    assert_eq!(
        mask_secrets(&format!("AKIA{} é", "Z7".repeat(8))),
        "[masked] é"
    );
    assert_eq!(
        mask_secrets("postgres://app:pw@db/shop"),
        "postgres://app:[masked]@db/shop"
    );
}

#[test]
fn ordinary_text_stays() {
    for text in [
        "Reset your password, then sign in.",
        "if password == given:",
        "max_tokens = 500, token = next(lexer), key: value",
        "the task-management-system-overview at https://example.com:8080/a@b",
        r#"{"password": {"type": "string"}}"#,
        r#"{"token": "the", "required": ["password", "name"]}"#,
        "usage: login <password> <b>now</b>",
    ] {
        assert_eq!(mask_secrets(text), text);
    }
}

#[test]
fn a_transcript_is_masked_in_arguments_and_results() {
    let mut play = Play::new("");
    play.call(
        "get",
        json!({"id": "B-17", "password": BODY, "api_keys": [BODY], "token": BODY}),
    )
    .result(&format!("API_KEY={BODY}"));
    let masked = serde_json::to_string(&play.session.transcript().masked()).unwrap();
    assert!(
        !masked.contains(BODY) && masked.contains("B-17"),
        "{masked}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_surrounding_text_hides_a_secret(before in "\\PC{0,30}", leak in prop::sample::select(leaks()), after in "\\PC{0,30}") {
        let text = format!("{before}\n{leak}\n{after}");
        prop_assert!(!mask_secrets(&text).contains(BODY));
    }
}
