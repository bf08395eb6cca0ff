//! The engine against a textbook decoder that has no quantisation, pages or batches.

use crate::chat::{ask, content};
use crate::tiny::{
    FAMILIES, HEAD_SIZE, HEADS, KV_HEADS, LAYERS, Matrix, Tiny, families_and_kernels,
};
use tokenizers::Tokenizer;

/// What quantisation may move a logit by. The logits span more than ten times this.
const TOLERANCE: f32 = 0.5;

#[tokio::test]
async fn the_chosen_token_is_the_textbook_decoders_best() {
    for (family, avx512) in families_and_kernels() {
        let tiny = Tiny::random(family).with_avx512(avx512);
        let engine = tiny.engine().await;
        let tokenizer = Tokenizer::from_file(tiny.folder().join("tokenizer.json")).unwrap();
        for number in 0..12 {
            let request = ask(
                &format!("{} is the number. ", number * 7919).repeat(1 + number % 5),
                1,
            );
            let prompt = tokenizer
                .encode(engine.render_prompt(&request).unwrap(), false)
                .unwrap();
            let logits = textbook_logits(&tiny, prompt.get_ids());
            let best = logits.iter().copied().fold(f32::MIN, f32::max);
            let near_best = tiny
                .token_texts
                .iter()
                .zip(logits)
                .filter(|(_, logit)| *logit > best - TOLERANCE);
            let near_best: Vec<_> = near_best
                .map(|(text, _)| {
                    if text.starts_with("<|") {
                        ""
                    } else {
                        text.as_str()
                    }
                })
                .collect();
            let response = engine.chat(&request).await.unwrap();
            assert!(
                near_best.contains(&content(&response)),
                "{family:?}: {response} is not in {near_best:?}"
            );
        }
    }
}

#[tokio::test]
async fn replies_from_whole_bytes_have_their_own_fingerprint() {
    let tiny = Tiny::random(FAMILIES[0]).with_avx512(false);
    let portable = tiny.engine().await.fingerprint().to_owned();
    assert!(
        portable.ends_with(".q6k.1.r1"),
        "stored replies would be lost: {portable}"
    );
    let has = |flag| std::fs::read_to_string("/proc/cpuinfo").is_ok_and(|info| info.contains(flag));
    let (ending, untested) = match (has("avx512_vnni"), has("avx512_bf16")) {
        (true, true) => (".q8.1.bf16.r1", "whole bytes with the portable attention"),
        (true, false) => (".q8.1.r1", "bfloat16 attention"),
        (false, _) => (".q6k.1.r1", "whole bytes"),
    };
    eprintln!("NOT TESTED on this processor: {untested}");
    let allowed = tiny
        .with_avx512(true)
        .engine()
        .await
        .fingerprint()
        .to_owned();
    assert!(allowed.ends_with(ending), "{allowed}");
}

#[tokio::test]
async fn candle_starts_no_spinning_threads() {
    let tiny = Tiny::random(FAMILIES[0]);
    tiny.engine().await.chat(&ask("hello", 2)).await.unwrap();
    let workers = candle_core::utils::barrier_pool().n_workers();
    assert!(
        workers == 0 || std::env::var_os("CANDLE_NUM_THREADS").is_some(),
        "{workers} workers"
    );
}

fn textbook_logits(tiny: &Tiny, tokens: &[u32]) -> Vec<f32> {
    let setting = |name: &str, default: f32| {
        tiny.config[name]
            .as_f64()
            .map_or(default, |value| value as f32)
    };
    let residual = setting("residual_multiplier", 1.0);
    let scale = setting("attention_multiplier", (HEAD_SIZE as f32).powf(-0.5));
    let mut states: Matrix = vec![vec![0.0; tiny.weights["model.norm"][0].len()]; tokens.len()];
    for (state, &token) in states.iter_mut().zip(tokens) {
        add(
            state,
            &tiny.weights["model.embed_tokens"][token as usize],
            setting("embedding_multiplier", 1.0),
        );
    }
    for layer in 0..LAYERS {
        let weight = |name: &str| &tiny.weights[&format!("model.layers.{layer}.{name}")];
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (position, state) in states.iter_mut().enumerate() {
            let input = norm(state, weight("input_layernorm"));
            let [mut query, mut key, value] = ["q", "k", "v"]
                .map(|name| times(weight(&format!("self_attn.{name}_proj")), &input));
            if tiny.config["no_rope_layers"][layer] != 0 {
                rotate(&mut query, position, setting("rope_theta", 0.0));
                rotate(&mut key, position, setting("rope_theta", 0.0));
            }
            keys.push(key);
            values.push(value);
            add(
                state,
                &times(
                    weight("self_attn.o_proj"),
                    &attend(&query, &keys, &values, scale),
                ),
                residual,
            );

            let input = norm(state, weight("post_attention_layernorm"));
            let pairs = times(weight("mlp.gate_proj"), &input)
                .into_iter()
                .zip(times(weight("mlp.up_proj"), &input));
            let gated: Vec<_> = pairs
                .map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up)
                .collect();
            add(state, &times(weight("mlp.down_proj"), &gated), residual);
        }
    }
    times(
        &tiny.weights["lm_head"],
        &norm(&states[tokens.len() - 1], &tiny.weights["model.norm"]),
    )
}

fn attend(query: &[f32], keys: &[Vec<f32>], values: &[Vec<f32>], scale: f32) -> Vec<f32> {
    let mut mixed = vec![0.0; query.len()];
    for (head, (query, out)) in query
        .chunks(HEAD_SIZE)
        .zip(mixed.chunks_mut(HEAD_SIZE))
        .enumerate()
    {
        let start = head / (HEADS / KV_HEADS) * HEAD_SIZE;
        let weights: Vec<_> = keys
            .iter()
            .map(|key| (dot(query, &key[start..]) * scale).exp())
            .collect();
        let total: f32 = weights.iter().sum();
        for (weight, value) in weights.iter().zip(values) {
            add(out, &value[start..], weight / total);
        }
    }
    mixed
}

fn rotate(heads: &mut [f32], position: usize, theta: f32) {
    for head in heads.chunks_mut(HEAD_SIZE) {
        let (low, high) = head.split_at_mut(HEAD_SIZE / 2);
        for (pair, (a, b)) in low.iter_mut().zip(high).enumerate() {
            let (sin, cos) =
                (position as f32 / theta.powf(2.0 * pair as f32 / HEAD_SIZE as f32)).sin_cos();
            (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
        }
    }
}

fn norm(state: &[f32], weights: &[Vec<f32>]) -> Vec<f32> {
    let size = (dot(state, state) / state.len() as f32 + 1e-5).sqrt();
    state
        .iter()
        .zip(&weights[0])
        .map(|(value, weight)| value / size * weight)
        .collect()
}

fn times(matrix: &[Vec<f32>], input: &[f32]) -> Vec<f32> {
    matrix.iter().map(|row| dot(row, input)).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sums: &mut [f32], values: &[f32], factor: f32) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| *sum += value * factor);
}
