//! Loading a model from a folder, sound or not.

use crate::chat::{ask, outcome, with};
use crate::tiny::{Family, Tiny};
use serde_json::{Value, json};
use std::fs;

async fn reply(tiny: &Tiny) -> Value {
    outcome(&tiny.engine().await.chat(&ask("Go.", 12)).await.unwrap())
}

#[tokio::test]
async fn shards_load_as_one_file_does() {
    let tiny = Tiny::random(Family::SmolLm2);
    let expected = reply(&tiny).await;
    let shard_of = |name: &str| {
        if name.contains("mlp") {
            "a.safetensors"
        } else {
            "b.safetensors"
        }
    };
    for shard in ["a.safetensors", "b.safetensors"] {
        tiny.write(shard, tiny.safetensors(|name| shard_of(name) == shard));
    }
    let map: Value = tiny
        .weights
        .keys()
        .map(|name| (format!("{name}.weight"), shard_of(name)))
        .collect();
    tiny.write(
        "model.safetensors.index.json",
        json!({"weight_map": map}).to_string(),
    );
    fs::remove_file(tiny.folder().join("model.safetensors")).unwrap();
    assert_eq!(reply(&tiny).await, expected);
}

#[tokio::test]
async fn quantised_weights_are_kept_and_made_again_if_cut_short() {
    let tiny = Tiny::random(Family::SmolLm2);
    let expected = reply(&tiny).await;
    let mut files = fs::read_dir(tiny.cache().join("quantized"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let file = files
        .find(|path| path.extension().unwrap() != "lock")
        .unwrap();
    let written = || fs::metadata(&file).unwrap().modified().unwrap();
    let first_written = written();
    assert_eq!(
        (reply(&tiny).await, written()),
        (expected.clone(), first_written)
    );

    fs::write(&file, "stump").unwrap();
    assert_eq!(reply(&tiny).await, expected);
}

#[tokio::test]
async fn the_fingerprint_follows_the_files() {
    let tiny = Tiny::random(Family::SmolLm3);
    let first = tiny.engine().await;
    assert_eq!(tiny.engine().await.fingerprint(), first.fingerprint());
    tiny.write("chat_template.jinja", "{{ messages[0].content }}");
    assert_ne!(tiny.engine().await.fingerprint(), first.fingerprint());
}

#[tokio::test]
async fn a_faulty_file_is_named() {
    let sound = Tiny::random(Family::SmolLm2);
    let config = |field, value: Value| {
        with(sound.config.clone(), field, value)
            .to_string()
            .into_bytes()
    };
    let weights = sound.safetensors(|_| true);
    for (file, contents, reason) in [
        ("config.json", b"{".to_vec(), "bad model files: config.json"),
        (
            "config.json",
            config("model_type", json!("qwen3")),
            "use NAME@BASE_URL",
        ),
        (
            "config.json",
            config("rope_scaling", json!({"factor": 8})),
            "`rope_scaling`",
        ),
        (
            "config.json",
            config("num_attention_heads", json!(0)),
            "impossible sizes",
        ),
        (
            "config.json",
            config("intermediate_size", json!(64)),
            "but the config implies",
        ),
        (
            "config.json",
            config("vocab_size", json!(100)),
            "more tokens than the model",
        ),
        (
            "tokenizer.json",
            b"[]".to_vec(),
            "bad model files: tokenizer.json",
        ),
        ("tokenizer_config.json", b"{}".to_vec(), "no chat template"),
        (
            "chat_template.jinja",
            b"{% if".to_vec(),
            "template cannot be read",
        ),
        (
            "model.safetensors",
            b"a pointer to a large file".to_vec(),
            "not a safetensors file",
        ),
        (
            "model.safetensors",
            weights[..weights.len() / 2].to_vec(),
            "is cut short",
        ),
        (
            "model.safetensors",
            sound.safetensors(|name| name != "lm_head"),
            "lm_head.weight is missing",
        ),
        (
            "model.safetensors.index.json",
            br#"{"weight_map": {"a": "../b"}}"#.to_vec(),
            "plain file names",
        ),
    ] {
        let tiny = Tiny::random(Family::SmolLm2);
        tiny.write(file, contents);
        let error = tiny.load(|_| {}).await.unwrap_err().to_string();
        assert!(error.contains(reason), "{file}: {error}");
    }
}
