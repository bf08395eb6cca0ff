//! OpenTelemetry traces in OTLP's JSON form, with the GenAI conventions' names. They hold no message text.

use std::ops::Range;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use snaffle_core::{Event, Transcript};

const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;

fn attributes(pairs: Value) -> Value {
    let attribute = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Bool(flag) => json!({"boolValue": flag}),
            Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
            Value::Number(number) => json!({"intValue": number.to_string()}),
            text => json!({"stringValue": text}),
        };
        Some(json!({"key": key, "value": value}))
    };
    pairs
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(attribute)
        .collect()
}

/// The conventions require a provider. The store has only the model's name, which tells that of a hosted model.
fn provider_of(model: &str) -> &'static str {
    const BY_PREFIX: [(&str, &str); 7] = [
        ("claude-", "anthropic"),
        ("gpt-4", "openai"),
        ("gpt-5", "openai"),
        ("gemini-", "gcp.gemini"),
        ("deepseek-", "deepseek"),
        ("mistral-", "mistral_ai"),
        ("grok-", "x_ai"),
    ];
    BY_PREFIX
        .iter()
        .find(|(prefix, _)| model.starts_with(prefix))
        .map_or("unknown", |(_, provider)| provider)
}

/// One conversation as a trace. Only its start and end are known, in seconds, so its steps are spread evenly between.
pub fn to_otlp(
    id: &str,
    model: &str,
    transcript: &Transcript,
    reward: Option<f64>,
    time: Range<i64>,
) -> Value {
    let hash = |salt: &str| {
        format!(
            "{:x}",
            Sha256::digest(format!("{id} {model} {} {salt}", time.start))
        )
    };
    let events = transcript.events();
    let at = |place: usize| {
        let length = i128::from(time.end - time.start).max(1) * 1_000_000_000;
        (i128::from(time.start) * 1_000_000_000
            + length * place as i128 / events.len().max(1) as i128)
            .to_string()
    };
    let span = |salt: &str, name: String, kind: u8, places: Range<usize>, pairs: Value| {
        let parent = if salt.is_empty() {
            String::new()
        } else {
            hash("")[..16].to_owned()
        };
        json!({
            "traceId": &hash("trace")[..32], "spanId": &hash(salt)[..16], "parentSpanId": parent, "name": name, "kind": kind,
            "startTimeUnixNano": at(places.start), "endTimeUnixNano": at(places.end), "attributes": attributes(pairs),
        })
    };
    let about = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.provider.name": provider_of(model), "gen_ai.conversation.id": id, "gen_ai.request.model": model, "gen_ai.evaluation.score.value": reward});
    let mut spans = vec![span(
        "",
        "invoke_agent".into(),
        INTERNAL,
        0..events.len(),
        about,
    )];
    let mut marks = Vec::new();
    for (place, event) in events.iter().enumerate() {
        match event {
            Event::Generated { reply, .. } => {
                let pairs = json!({
                    "gen_ai.operation.name": "chat",
                    "gen_ai.provider.name": provider_of(model),
                    "gen_ai.request.model": model,
                    "gen_ai.usage.input_tokens": reply.usage.input,
                    "gen_ai.usage.output_tokens": reply.usage.output,
                    "gen_ai.usage.cache_read.input_tokens": reply.usage.cache_read,
                    "gen_ai.usage.cache_creation.input_tokens": reply.usage.cache_write,
                });
                spans.push(span(
                    &place.to_string(),
                    format!("chat {model}"),
                    CLIENT,
                    place..place + 1,
                    pairs,
                ));
            }
            Event::Intervention(done) => {
                let pairs = json!({"snaffle.rule": done.rule, "snaffle.layer": done.layer, "snaffle.effect": done.effect, "snaffle.applied": done.applied});
                marks.push(
                    json!({"timeUnixNano": at(place), "name": "snaffle.intervention", "attributes": attributes(pairs)}),
                );
            }
            _ => {}
        }
        for (number, call) in event
            .handed_reply()
            .into_iter()
            .flat_map(|reply| &reply.calls)
            .enumerate()
        {
            let pairs = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": call.name, "gen_ai.tool.call.id": call.id});
            spans.push(span(
                &format!("{place} {number}"),
                format!("execute_tool {}", call.name),
                INTERNAL,
                place + 1..events.len().min(place + 2),
                pairs,
            ));
        }
    }
    spans[0]["events"] = marks.into();
    json!({"resourceSpans": [{"resource": {"attributes": attributes(json!({"service.name": "snaffle"}))}, "scopeSpans": [{"scope": {"name": "snaffle"}, "spans": spans}]}]})
}
