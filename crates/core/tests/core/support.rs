use std::sync::Arc;

use serde_json::{Value, json};
use snaffle_core::{Call, Grant, Harness, Input, Message, Reply, Session, Setup, Step, Tool};

pub fn tools() -> Vec<Tool> {
    let tool = |(name, argument): (&str, &str)| {
        Tool::new(
            name,
            "",
            json!({"type": "object", "properties": {argument: {"type": "string"}}}),
        )
    };
    [
        ("bash", "command"),
        ("edit", "path"),
        ("get", "id"),
        ("cancel", "id"),
        ("submit", "answer"),
    ]
    .map(tool)
    .into()
}

/// A tool whose parameters are all required strings, and which takes no others.
pub fn strict_tool(name: &str, parameters: &[&str]) -> Tool {
    let properties: Value = parameters
        .iter()
        .map(|name| (name.to_string(), json!({"type": "string"})))
        .collect();
    let schema = json!({"type": "object", "properties": properties, "required": parameters, "additionalProperties": false});
    Tool::new(name, "", schema)
}

pub fn harness(rules: &str) -> Arc<Harness> {
    Arc::new(Harness::from_manifest(&format!("format = 1\n{rules}")).unwrap())
}

/// A session that has been given a task.
pub struct Play {
    pub session: Session,
    pub step: Step,
}

impl Play {
    pub fn new(rules: &str) -> Self {
        Self::with(harness(rules), |_| {})
    }

    /// A shipped harness, other tools and another task.
    pub fn shipped(name: &str, tools: Vec<Tool>, task: &str) -> Self {
        Self::on_task(
            Harness::shipped(name).unwrap().into(),
            Setup::new("Be brief.", tools),
            task,
        )
    }

    pub fn on_task(harness: Arc<Harness>, setup: Setup, task: &str) -> Self {
        let mut session = Session::new(harness, setup);
        let step = session
            .advance(Input::Messages(vec![Message::user(task)]))
            .unwrap();
        Self { session, step }
    }

    pub fn granted(rules: &str, grant: Grant) -> Self {
        Self::with(harness(rules), |setup| setup.grants.extend([grant]))
    }

    pub fn with(harness: Arc<Harness>, adjust: impl FnOnce(&mut Setup)) -> Self {
        let mut setup = Setup::new("Be brief.", tools());
        adjust(&mut setup);
        Self::on_task(harness, setup, "Cancel booking B-17.")
    }

    pub fn give(&mut self, input: Input) -> &mut Self {
        self.step = self.session.advance(input).unwrap();
        self
    }

    pub fn say(&mut self, text: &str) -> &mut Self {
        self.give(Input::Reply(Reply::text(text)))
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> &mut Self {
        self.give(Input::Reply(Reply::calls(vec![Call::new(
            format!("c{}", self.session.steps()),
            name,
            arguments,
        )])))
    }

    pub fn result(&mut self, content: &str) -> &mut Self {
        let Step::Execute(reply) = &self.step else {
            panic!("{:?}: {}", self.step, self.seen())
        };
        self.give(Input::Messages(vec![Message::tool(
            &reply.calls[0].id,
            content,
        )]))
    }

    pub fn bash(&mut self, command: &str, result: &str) -> &mut Self {
        self.call("bash", json!({"command": command}))
            .result(result)
    }

    /// The call that is to run, if any.
    pub fn runs(&self) -> Option<String> {
        if let Step::Execute(reply) = &self.step {
            Some(reply.calls[0].to_string())
        } else {
            None
        }
    }

    /// The last thing that the model has been shown.
    pub fn seen(&self) -> String {
        self.session
            .view()
            .messages
            .last()
            .unwrap()
            .to_text()
            .into_owned()
    }

    #[track_caller]
    pub fn is_told(&mut self, words: &str) -> &mut Self {
        assert!(
            matches!(self.step, Step::Ask(_)) && self.seen().contains(words),
            "{:?}: {}",
            self.step,
            self.seen()
        );
        self
    }
}
