//! What the templates of a launch profile can name.

use std::collections::BTreeMap;

use minijinja::value::Serde;
use minijinja::{Environment, Error, UndefinedBehavior, Value};

use super::Situation;

/// The most that an agent is told to keep free for a reply.
const MAX_REPLY_TOKENS: u64 = 32_000;

pub(super) struct Scope {
    environment: Environment<'static>,
    variables: BTreeMap<String, Value>,
}

impl Scope {
    /// `arguments` are those that the user gives the agent.
    pub fn new(situation: &Situation, arguments: &[String]) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        // An error would otherwise quote the variables, keys among them.
        environment.set_debug(false);
        let (host, port) = host_and_port(&situation.upstream);
        let upstream = (host.clone(), port.clone());
        environment.add_function("is_upstream", move |url: Value| {
            url.as_str()
                .is_some_and(|url| host_and_port(url) == upstream)
        });
        let arguments = arguments.to_vec();
        environment.add_function("has_flag", move |flag: String| {
            arguments
                .iter()
                .any(|argument| argument.split('=').next() == Some(flag.as_str()))
        });

        let mut scope = Self {
            environment,
            variables: BTreeMap::new(),
        };
        let fields = serde_json::to_value(situation).unwrap_or_default();
        for (name, value) in fields.as_object().into_iter().flatten() {
            scope.define(name, Serde(value).into());
        }
        scope.define("upstream_address", format!("{host}:{port}").into());
        scope.define("upstream_host", host.into());
        scope.define(
            "reply_tokens",
            situation
                .window
                .map(|window| MAX_REPLY_TOKENS.min(window / 8))
                .into(),
        );
        scope
    }

    pub fn define(&mut self, name: &str, value: Value) {
        self.variables.insert(name.to_owned(), value);
    }

    pub fn evaluate(&self, expression: &str) -> Result<Value, Error> {
        self.environment
            .compile_expression_owned(expression.to_owned())?
            .eval(Value::from_pairs(self.variables.clone()))
    }

    pub fn text(&self, template: &str) -> Result<String, Error> {
        self.environment
            .render_str(template, Value::from_pairs(self.variables.clone()))
    }

    /// A template that is a single expression keeps that expression's type.
    pub fn json(&self, template: &str) -> Result<serde_json::Value, Error> {
        match template
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
        {
            Some(expression) if !expression.contains("{{") => {
                Ok(serde_json::to_value(self.evaluate(expression)?).unwrap_or_default())
            }
            _ => Ok(self.text(template)?.into()),
        }
    }
}

fn host_and_port(url: &str) -> (String, String) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority
        .rsplit('@')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (
            address.as_str(),
            if scheme == "https" { "443" } else { "80" },
        ),
    };
    (
        if host == "localhost" {
            "127.0.0.1"
        } else {
            host
        }
        .to_owned(),
        port.to_owned(),
    )
}
