//! A harness, and a session that speaks in Chat Completions messages.

use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::{Value, json};
use snaffle_core::{Enforcement, Input, Message, Reply, Setup, Step, StopReason, View};
use snaffle_wire::{Protocol, Request, chat};

use crate::{error, parse};

#[pyclass(frozen, module = "snaffle")]
pub struct Harness(pub Arc<snaffle_core::Harness>);

#[pymethods]
impl Harness {
    #[new]
    fn new(py: Python<'_>, name_or_folder: std::path::PathBuf) -> PyResult<Self> {
        py.detach(|| snaffle_benchmarks::load_harness(&name_or_folder.to_string_lossy()))
            .map(|harness| Self(Arc::new(harness)))
            .map_err(error)
    }

    #[getter]
    fn version(&self) -> &str {
        self.0.version()
    }
}

#[pyclass(module = "snaffle")]
pub struct Session {
    session: snaffle_core::Session,
    /// The fields that every request to the model carries.
    options: Value,
}

fn read(messages: Value, tools: &Value) -> PyResult<Request> {
    Request::read(
        Protocol::Chat,
        json!({"messages": messages, "tools": tools}),
    )
    .map_err(error)
}

fn as_message(reply: Reply) -> Value {
    chat::encode_request(&View::new("", Vec::new(), vec![Message::Assistant(reply)]))["messages"][0]
        .clone()
}

impl Session {
    fn step(&mut self, py: Python<'_>, input: Input) -> PyResult<String> {
        let step = match py.detach(|| self.session.advance(input)).map_err(error)? {
            Step::Ask(steering) => {
                let mut body = self.options.clone();
                for (name, value) in chat::encode_request(self.session.view()) {
                    body[name] = value;
                }
                Request::read(Protocol::Chat, body.clone())
                    .map_err(error)?
                    .steer(&mut body, &steering, Enforcement::None);
                json!(["ask", body])
            }
            Step::Execute(reply) => json!(["execute", as_message(reply)]),
            Step::Say(reply) => json!(["say", as_message(reply)]),
            Step::Stop(StopReason::Rule { message, .. }) => json!(["stop", message]),
            Step::Stop(_) => json!(["stop", "No steps are left."]),
            Step::Consult(_) => return Err(error("a session has no helper model")),
        };
        Ok(step.to_string())
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(harness: &Harness, setup: &str, tools: &str, options: &str) -> PyResult<Self> {
        let mut setup: Setup = parse(setup)?;
        setup.tools = read(json!([]), &parse(tools)?)?.tools().to_vec();
        Ok(Self {
            session: snaffle_core::Session::new(harness.0.clone(), setup),
            options: Value::Object(parse(options)?),
        })
    }

    fn receive(&mut self, py: Python<'_>, messages: &str) -> PyResult<String> {
        self.step(
            py,
            Input::Messages(
                read(parse(messages)?, &Value::Null)?
                    .messages()
                    .cloned()
                    .collect(),
            ),
        )
    }

    fn reply(&mut self, py: Python<'_>, response: &str) -> PyResult<String> {
        let cap = self.options["max_tokens"]
            .as_u64()
            .and_then(|cap| cap.try_into().ok());
        let mut reply = chat::decode_response(&parse(response)?, cap).map_err(error)?;
        reply.make_ids_unique(self.session.view());
        self.step(py, Input::Reply(reply))
    }

    fn interventions(&self) -> String {
        json!(
            self.session
                .transcript()
                .interventions()
                .collect::<Vec<_>>()
        )
        .to_string()
    }
}
