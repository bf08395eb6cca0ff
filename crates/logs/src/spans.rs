//! OpenTelemetry spans with the GenAI conventions. Each model call repeats the conversation so far.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use snaffle_core::{Message, Usage, View};

use crate::messages::{read_conversation, read_tools, text_of};
use crate::run::read_reward;
use crate::{Run, SessionName, count, first, list, name, string};

struct Span {
    trace: String,
    /// Digits or a date, either of which sorts as text.
    start: String,
    attributes: Value,
}

/// One agent's calls, each of which extends the last.
struct Thread {
    view: View,
    model: Value,
}

/// OTLP's JSON, or a span as an SDK prints it.
pub(crate) fn holds_spans(record: &Value) -> bool {
    let has_trace = record.get("traceId").is_some() || record["context"].get("trace_id").is_some();
    record.get("resourceSpans").is_some() || (has_trace && record.get("attributes").is_some())
}

pub(crate) fn read(records: &[Value]) -> Result<Vec<Run>, String> {
    let mut spans: Vec<Span> = records.iter().flat_map(spans_in).map(read_span).collect();
    spans.sort_by(|a, b| (a.start.len(), &a.start).cmp(&(b.start.len(), &b.start)));
    // A conversation may take several traces, and only some spans of each may name it.
    let conversation_of_trace: BTreeMap<&str, String> = spans
        .iter()
        .filter_map(|span| {
            Some((
                span.trace.as_str(),
                name(&span.attributes["gen_ai.conversation.id"])?,
            ))
        })
        .collect();
    let mut conversations: BTreeMap<String, Vec<&Span>> = BTreeMap::new();
    for span in &spans {
        let named = name(&span.attributes["gen_ai.conversation.id"]);
        let id = named
            .or(conversation_of_trace.get(span.trace.as_str()).cloned())
            .unwrap_or(span.trace.clone());
        conversations.entry(id).or_default().push(span);
    }
    let mut runs = Vec::new();
    for (id, spans) in conversations {
        runs.extend(read_conversation_of(&id, &spans)?);
    }
    if runs.is_empty() {
        return Err(
            "its spans hold no `gen_ai.input.messages`; have the instrumentation capture content"
                .into(),
        );
    }
    Ok(runs)
}

fn read_conversation_of(id: &str, spans: &[&Span]) -> Result<Vec<Run>, String> {
    let mut calls: Vec<&Span> = spans
        .iter()
        .copied()
        .filter(|span| !messages_of(span, "input").is_empty())
        .collect();
    // An agent's span sums up the model calls under it.
    let is_agents =
        |span: &&Span| string(&span.attributes["gen_ai.operation.name"]).starts_with("invoke_");
    if !calls.iter().all(is_agents) {
        calls.retain(|span| !is_agents(span));
    }
    let mut threads: Vec<Thread> = Vec::new();
    for span in calls {
        add_call(&mut threads, span)?;
    }
    let reward = spans
        .iter()
        .rev()
        .find_map(|span| read_reward(&span.attributes["gen_ai.evaluation.score.value"]));
    let explanations = spans
        .iter()
        .filter_map(|span| name(&span.attributes["gen_ai.evaluation.explanation"]));
    let feedback: Vec<String> = explanations.collect();
    let mut runs = Vec::new();
    for (number, Thread { view, model }) in threads.into_iter().enumerate() {
        let mut run = Run::new("opentelemetry", &json!(view.messages), view.clone());
        run = run.scored(&id.into(), &model, &Value::Null);
        let name = format!("opentelemetry {} {id} {number}", spans[0].trace);
        run.session = Some(SessionName {
            name,
            revision: spans.len() as u64,
        });
        if number == 0 {
            run.reward = reward;
            run.feedback.clone_from(&feedback);
        }
        runs.push(run);
    }
    Ok(runs)
}

fn add_call(threads: &mut Vec<Thread>, span: &Span) -> Result<(), String> {
    let attributes = &span.attributes;
    let mut input = read_conversation(&messages_of(span, "input"))?;
    let mut output = read_conversation(&messages_of(span, "output"))?.messages;
    // Further messages are other choices for the same turn.
    output.truncate(1);
    if let Some(Message::Assistant(reply)) = output.first_mut() {
        let tokens = |names: &[&str]| count(first(attributes, names));
        reply.usage = Usage::new(
            tokens(&["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"]),
            tokens(&[
                "gen_ai.usage.output_tokens",
                "gen_ai.usage.completion_tokens",
            ]),
        );
        reply.usage.cache_read = tokens(&["gen_ai.usage.cache_read.input_tokens"]);
        reply.usage.cache_write = tokens(&[
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_write.input_tokens",
        ]);
    }
    let is_extended = |thread: &&mut Thread| {
        let known = &thread.view.messages;
        known.len() <= input.messages.len()
            && known
                .iter()
                .zip(&input.messages)
                .all(|(a, b)| a.to_text() == b.to_text())
    };
    if let Some(thread) = threads.iter_mut().rev().find(is_extended) {
        let known = thread.view.messages.len();
        thread
            .view
            .messages
            .extend(input.messages.into_iter().skip(known).chain(output));
        return Ok(());
    }
    input.messages.extend(output);
    input.tools = read_tools(&structured(&attributes["gen_ai.tool.definitions"]));
    if input.system.is_empty() {
        input.system = text_of(&structured(&attributes["gen_ai.system_instructions"]));
    }
    threads.push(Thread {
        view: input,
        model: first(
            attributes,
            &["gen_ai.request.model", "gen_ai.response.model"],
        )
        .clone(),
    });
    Ok(())
}

/// `side` is `input` or `output`.
fn messages_of(span: &Span, side: &str) -> Vec<Value> {
    if let Value::Array(messages) = structured(&span.attributes[format!("gen_ai.{side}.messages")])
    {
        return messages;
    }
    // Older instrumentations give each field an attribute, as in `gen_ai.prompt.0.role`.
    let prefix = if side == "input" {
        "gen_ai.prompt"
    } else {
        "gen_ai.completion"
    };
    let field = |path: String| &span.attributes[format!("{prefix}.{path}")];
    let message = |number: usize| {
        let role = field(format!("{number}.role")).as_str()?;
        let call = |place: usize| {
            let part = |part: &str| field(format!("{number}.tool_calls.{place}.{part}"));
            Some(
                json!({"name": part("name").as_str()?, "id": part("id"), "arguments": part("arguments")}),
            )
        };
        Some(json!({
            "role": role,
            "content": field(format!("{number}.content")),
            "tool_call_id": field(format!("{number}.tool_call_id")),
            "tool_calls": (0..).map_while(call).collect::<Value>(),
        }))
    };
    (0..).map_while(message).collect()
}

/// An attribute that holds data may hold it as JSON text.
fn structured(attribute: &Value) -> Value {
    attribute
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_else(|| attribute.clone())
}

fn spans_in(record: &Value) -> Vec<&Value> {
    if record.get("resourceSpans").is_none() {
        return vec![record];
    }
    let scopes = list(&record["resourceSpans"])
        .iter()
        .flat_map(|resource| list(&resource["scopeSpans"]));
    scopes.flat_map(|scope| list(&scope["spans"])).collect()
}

/// The attributes of its events count as its own: messages and evaluations may be in either.
fn read_span(span: &Value) -> Span {
    let mut attributes = Map::new();
    for holder in list(&span["events"]).iter().chain([span]) {
        attributes.extend(read_attributes(&holder["attributes"]));
    }
    Span {
        trace: name(span.get("traceId").unwrap_or(&span["context"]["trace_id"]))
            .unwrap_or_default(),
        start: name(first(span, &["startTimeUnixNano", "start_time"])).unwrap_or_default(),
        attributes: attributes.into(),
    }
}

fn read_attributes(attributes: &Value) -> Map<String, Value> {
    match attributes {
        Value::Object(plain) => plain.clone(),
        pairs => list(pairs)
            .iter()
            .map(|pair| (string(&pair["key"]).to_owned(), read_any(&pair["value"])))
            .collect(),
    }
}

/// OTLP's `AnyValue`, which writes an integer as text.
fn read_any(value: &Value) -> Value {
    if let Some(array) = value.get("arrayValue") {
        list(&array["values"]).iter().map(read_any).collect()
    } else if let Some(object) = value.get("kvlistValue") {
        read_attributes(&object["values"]).into()
    } else if let Some(integer) = value.get("intValue") {
        structured(integer)
    } else {
        first(value, &["stringValue", "doubleValue", "boolValue"]).clone()
    }
}
