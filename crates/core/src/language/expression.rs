use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use minijinja::{Environment, Expression, UndefinedBehavior, Value};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Call;
use crate::facts::Context;

/// The instructions that one evaluation may run.
const FUEL: u64 = 200_000;

/// Every variable that an expression or template may name, with its meaning.
pub(crate) const VARIABLES: [(&str, &str); 24] = [
    ("task", "the first user message"),
    ("user", "the newest user message"),
    ("user_turns", "how many user messages there have been"),
    ("model", "the model's name"),
    (
        "agent",
        "the name that the agent gives in its `x-snaffle-agent` header, if any",
    ),
    ("system", "the agent's own system text"),
    ("step", "the steps spent"),
    (
        "steps_left",
        "the steps that remain, where the limit is known",
    ),
    (
        "called",
        "for each tool, how many of its calls have succeeded",
    ),
    (
        "calls",
        "every call that has run, oldest first, each with the fields of `result`",
    ),
    (
        "said",
        "the model's last words before the newest user message",
    ),
    ("vars", "what `capture` rules have set"),
    ("records", "what `remember` rules have kept, by id"),
    ("tool", "the name of the tool in question"),
    ("args", "the arguments of the call in question"),
    (
        "role",
        "what a coding agent's call does: `read`, `edit`, `write`, `patch`, `run` or `delegate`",
    ),
    (
        "command",
        "the command line of a call that runs one, whatever its argument is called",
    ),
    ("path", "the file of a call that reads, edits or writes one"),
    (
        "edited",
        "whether the agent has changed code since the newest user message",
    ),
    ("text", "the text of the reply in question"),
    (
        "result",
        "the newest tool result: `tool`, `args`, `text`, `json`, `failed` and `empty`",
    ),
    ("fires", "how often this rule has fired"),
    (
        "detail",
        "in a `message`, the text that the mechanism would have used",
    ),
    (
        "value",
        "in `rewrite_argument`, the argument's present value",
    ),
];

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    // A field of a record that was never fetched is undefined, not an error.
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(false);
    super::filters::install(&mut environment);
    environment
});

pub(crate) type EvalError = minijinja::Error;

fn describe(error: &EvalError) -> String {
    error.detail().map_or_else(
        || error.kind().to_string(),
        |detail| format!("{}: {detail}", error.kind()),
    )
}

fn check_names(used: HashSet<String>) -> Result<(), String> {
    let known = |name: &String| {
        VARIABLES.iter().any(|(variable, _)| variable == name)
            || ENVIRONMENT.globals().any(|(global, _)| global == name)
    };
    match used.into_iter().filter(|name| !known(name)).min() {
        Some(name) => Err(format!(
            "unknown variable `{name}`; known are {}",
            VARIABLES.map(|(name, _)| name).join(", ")
        )),
        None => Ok(()),
    }
}

/// A Jinja expression.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Expr {
    source: String,
    compiled: Expression<'static, 'static>,
}

crate::schema::string_schema!(Expr, "expression");

impl TryFrom<String> for Expr {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let compiled = ENVIRONMENT
            .compile_expression_owned(source.clone())
            .map_err(|error| format!("bad expression `{source}`: {}", describe(&error)))?;
        check_names(compiled.undeclared_variables(false))?;
        Ok(Self { source, compiled })
    }
}

impl Expr {
    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn eval(&self, context: &Context) -> Result<Value, EvalError> {
        self.compiled.eval(context.scope())
    }

    pub(crate) fn holds(&self, context: &Context) -> Result<bool, EvalError> {
        Ok(self.eval(context)?.is_true())
    }

    /// The value as JSON, or `None` if it is undefined.
    pub(crate) fn json(&self, context: &Context) -> Result<Option<serde_json::Value>, EvalError> {
        let value = self.eval(context)?;
        Ok(if value.is_undefined() {
            None
        } else {
            serde_json::to_value(&value).ok()
        })
    }

    /// The value as a list of strings; a lone string is a list of one.
    pub(crate) fn strings(&self, context: &Context) -> Result<Vec<String>, EvalError> {
        let value = self.eval(context)?;
        Ok(match value.as_str() {
            Some(text) => vec![text.to_owned()],
            None => value.try_iter()?.map(|item| item.to_string()).collect(),
        })
    }
}

/// A Jinja template.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Template(Box<Environment<'static>>);

crate::schema::string_schema!(Template, "template");

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let bad = |error: EvalError| format!("bad template: {}", describe(&error));
        let mut environment = ENVIRONMENT.clone();
        environment
            .add_template_owned("text", source)
            .map_err(bad)?;
        check_names(
            environment
                .get_template("text")
                .map_err(bad)?
                .undeclared_variables(false),
        )?;
        Ok(Self(Box::new(environment)))
    }
}

impl Template {
    pub(crate) fn render(&self, context: &Context) -> Result<String, EvalError> {
        Ok(self
            .0
            .get_template("text")?
            .render(context.scope())?
            .trim()
            .to_owned())
    }
}

/// A call that a rule makes or substitutes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct CallTemplate {
    tool: String,
    /// An expression for each argument.
    #[serde(default)]
    arguments: BTreeMap<String, Expr>,
}

impl CallTemplate {
    /// The call, or `None` if the tool is not offered or an argument is undefined: a value is never made up.
    pub(crate) fn build(&self, context: &Context) -> Result<Option<Call>, EvalError> {
        if context.facts.tool(&self.tool).is_none() {
            return Ok(None);
        }
        let mut arguments = serde_json::Map::new();
        for (name, expression) in &self.arguments {
            let Some(value) = expression.json(context)? else {
                return Ok(None);
            };
            arguments.insert(name.clone(), value);
        }
        Ok(Some(Call::new(
            context.facts.call_id(&self.tool),
            &self.tool,
            arguments.into(),
        )))
    }
}
