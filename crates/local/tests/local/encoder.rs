//! The sentence encoder, on a tiny BERT with made-up weights.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{D, Device, Tensor};
use serde_json::json;
use snaffle_local::{Encoder, Options};

const HIDDEN: usize = 12;
const HEADS: usize = 3;
const WIDE: usize = 20;
const WORDS: [&str; 6] = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "blue"];

type Weights = HashMap<String, Tensor>;

fn write_model(folder: &Path) -> Weights {
    let mut weights = Weights::new();
    let mut add = |name: String, shape: &[usize]| {
        let seed = weights.len() as f32;
        let numbers = (0..shape.iter().product::<usize>())
            .map(|place| (seed + 0.7 * (place * place) as f32).sin() / 2.0);
        weights.insert(
            name,
            Tensor::from_iter(numbers, &Device::Cpu)
                .unwrap()
                .reshape(shape)
                .unwrap(),
        );
    };
    for (name, rows) in [("word", WORDS.len()), ("position", 64), ("token_type", 2)] {
        add(
            format!("embeddings.{name}_embeddings.weight"),
            &[rows, HIDDEN],
        );
    }
    for name in [
        "embeddings",
        "encoder.layer.0.attention.output",
        "encoder.layer.0.output",
    ] {
        add(format!("{name}.LayerNorm.weight"), &[HIDDEN]);
        add(format!("{name}.LayerNorm.bias"), &[HIDDEN]);
    }
    let square = [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
    ];
    let others = [
        ("intermediate.dense", [WIDE, HIDDEN]),
        ("output.dense", [HIDDEN, WIDE]),
    ];
    for (name, shape) in square
        .map(|name| (name, [HIDDEN, HIDDEN]))
        .into_iter()
        .chain(others)
    {
        add(format!("encoder.layer.0.{name}.weight"), &shape);
        add(format!("encoder.layer.0.{name}.bias"), &shape[..1]);
    }
    candle_core::safetensors::save(&weights, folder.join("model.safetensors")).unwrap();
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": HIDDEN, "intermediate_size": WIDE,
        "num_attention_heads": HEADS, "num_hidden_layers": 1, "max_position_embeddings": 64,
        "vocab_size": WORDS.len(), "layer_norm_eps": 1e-12,
    });
    let vocabulary: HashMap<&str, usize> = WORDS.into_iter().zip(0..).collect();
    let tokenizer = json!({
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
    });
    std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
    std::fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    weights
}

/// BERT as its paper has it, for one sequence, in candle's own operations.
fn reference(weights: &Weights, tokens: &[u32]) -> candle_core::Result<Vec<f32>> {
    let count = tokens.len();
    let linear = |name: &str, input: &Tensor| {
        let name = format!("encoder.layer.0.{name}");
        input
            .matmul(&weights[&format!("{name}.weight")].t()?)?
            .broadcast_add(&weights[&format!("{name}.bias")])
    };
    let norm = |name: &str, input: Tensor| {
        let centred = input.broadcast_sub(&input.mean_keepdim(1)?)?;
        let standard = centred.broadcast_div(&centred.sqr()?.mean_keepdim(1)?.sqrt()?)?;
        let scaled = standard.broadcast_mul(&weights[&format!("{name}.LayerNorm.weight")])?;
        scaled.broadcast_add(&weights[&format!("{name}.LayerNorm.bias")])
    };
    let words = weights["embeddings.word_embeddings.weight"]
        .embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
    let placed = (words + weights["embeddings.position_embeddings.weight"].narrow(0, 0, count)?)?;
    let input = norm(
        "embeddings",
        placed.broadcast_add(&weights["embeddings.token_type_embeddings.weight"].get(0)?)?,
    )?;
    let heads = |name: &str| {
        linear(name, &input)?
            .reshape((count, HEADS, HIDDEN / HEADS))?
            .transpose(0, 1)?
            .contiguous()
    };
    let scores = heads("attention.self.query")?.matmul(&heads("attention.self.key")?.t()?)?;
    let scores = (scores / ((HIDDEN / HEADS) as f64).sqrt())?.exp()?;
    let mixed = scores
        .broadcast_div(&scores.sum_keepdim(D::Minus1)?)?
        .matmul(&heads("attention.self.value")?)?;
    let attended = linear(
        "attention.output.dense",
        &mixed.transpose(0, 1)?.reshape((count, HIDDEN))?,
    )?;
    let middle = norm("encoder.layer.0.attention.output", (attended + &input)?)?;
    let narrowed = linear(
        "output.dense",
        &linear("intermediate.dense", &middle)?.gelu_erf()?,
    )?;
    let mean = norm("encoder.layer.0.output", (narrowed + middle)?)?.mean(0)?;
    mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?
        .to_vec1()
}

#[tokio::test]
async fn each_text_of_a_batch_gets_the_vector_of_a_plain_bert() {
    let folder = tempfile::tempdir().unwrap();
    let weights = write_model(folder.path());
    let encoder = Encoder::load(folder.path().to_str().unwrap(), &Options::default())
        .await
        .unwrap();
    let vectors = encoder
        .encode(&["red green", "", &"blue ".repeat(100)], 40)
        .unwrap();
    let cut_short = [vec![1], vec![5; 38], vec![2]].concat();
    assert_eq!(vectors.len(), 3);
    for (vector, tokens) in vectors.iter().zip([&[1, 3, 4, 2][..], &[1, 2], &cut_short]) {
        for (found, expected) in vector.iter().zip(reference(&weights, tokens).unwrap()) {
            assert!(
                (found - expected).abs() < 1e-3,
                "{tokens:?}: {found} is not {expected}"
            );
        }
    }
}

#[tokio::test]
async fn another_kind_of_model_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("config.json"),
        r#"{"model_type": "llama"}"#,
    )
    .unwrap();
    let error = Encoder::load(folder.path().to_str().unwrap(), &Options::default())
        .await
        .err()
        .unwrap();
    assert!(error.to_string().contains("must be a BERT"), "{error}");
}
