//! Script hooks as rules. Running a script takes IO, so the program supplies the engine.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use minijinja::ErrorKind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::facts::{Context, Exchange};
use crate::hook_states::{States, copy_changes};
use crate::language::EvalError;
use crate::mechanisms::{
    Amend, Amendment, Answer, Behaviour, Guidance, Narrowing, Phase, Progress, Realize, Regulate,
    Verdict,
};
use crate::{Call, Reply};

/// Runs ES modules. A call must depend on nothing but its arguments.
pub trait ScriptEngine: Send + Sync {
    /// The names of the functions that a module exports.
    fn exports(&self, source: &str) -> Result<Vec<String>, String>;

    /// Calls `function(context, state)`, and gives its result and the state as it left it.
    fn call(
        &self,
        source: &str,
        function: &str,
        context: &Value,
        state: &Value,
    ) -> Result<(Value, Value), String>;
}

static ENGINE: OnceLock<Box<dyn ScriptEngine>> = OnceLock::new();

/// Lets this process load harnesses that have hooks. Only the first engine counts.
pub fn install_script_engine(engine: impl ScriptEngine + 'static) {
    ENGINE.get_or_init(|| Box::new(engine));
}

/// The `[hooks]` table.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HookSettings {
    /// A `realize` that fails always refuses that one call. With this, any failure in a file makes its `realize` refuse
    /// every later call, and its `regulate` stop the episode.
    fail_closed: bool,
}

/// One exported function.
pub(crate) struct Hook {
    engine: &'static dyn ScriptEngine,
    path: Arc<str>,
    source: Arc<str>,
    function: &'static str,
    fail_closed: bool,
}

/// The behaviour of each function that a file exports, with its id as a rule.
pub(crate) fn load(
    path: &str,
    source: &str,
    settings: HookSettings,
) -> Result<Vec<(String, Behaviour)>, String> {
    type Wrap = fn(Hook) -> Behaviour;
    const FUNCTIONS: [(&str, Wrap); 4] = [
        ("contract", |hook| Behaviour::Contract(Box::new(hook))),
        ("skills", Behaviour::SkillsHook),
        ("realize", |hook| Behaviour::Realization(Box::new(hook))),
        ("regulate", |hook| Behaviour::Regulation(Box::new(hook))),
    ];
    let engine = ENGINE
        .get()
        .ok_or("this program has no script engine; see `snaffle_hooks::install`")?
        .as_ref();
    let exports = engine.exports(source)?;
    let name = path.trim_start_matches("hooks/").trim_end_matches(".js");
    let mut behaviours = Vec::new();
    for (function, wrap) in FUNCTIONS {
        if exports.iter().any(|export| export == function) {
            let hook = Hook {
                engine,
                path: path.into(),
                source: source.into(),
                function,
                fail_closed: settings.fail_closed,
            };
            behaviours.push((format!("hook:{name}.{function}"), wrap(hook)));
        }
    }
    if behaviours.is_empty() {
        return Err("it exports none of `contract`, `skills`, `realize` and `regulate`".into());
    }
    Ok(behaviours)
}

impl Hook {
    /// A function that has failed is not called again in the episode, since a runaway one would cost its deadline each
    /// turn. `realize` is the exception: it is a guard.
    pub fn call<T: DeserializeOwned>(&self, context: &Context) -> Answer<T> {
        let mut states = context.facts.hook_states.lock();
        let key = (self.path.clone(), self.function);
        if states.failed.contains(&key) && (self.function != "realize" || self.fail_closed) {
            return Ok(None);
        }
        // The calls grow with the episode, so they are copied only for a script that names them.
        let mut scope = context.variables();
        scope.retain(|(name, _)| *name != "calls" || self.source.contains("calls"));
        let mut scope =
            serde_json::to_value(minijinja::Value::from_pairs(scope)).unwrap_or_default();
        if matches!(self.function, "contract" | "skills") {
            scope["tools"] = json!(*context.facts.tools);
        }
        let States {
            by_file,
            if_refused,
            ..
        } = &mut *states;
        let state = by_file
            .entry(self.path.clone())
            .or_insert_with(|| json!({}));
        let answer = self
            .engine
            .call(&self.source, self.function, &scope, state)
            .and_then(|(answer, kept)| {
                // A hook that vetoes knows that nothing will run, and may be counting its vetoes.
                if !answer["veto"].is_null() {
                    copy_changes(
                        state,
                        &kept,
                        if_refused
                            .entry(self.path.clone())
                            .or_insert_with(|| json!({})),
                    );
                }
                *state = kept;
                serde_json::from_value(answer)
                    .map_err(|error| format!("it returned something wrong: {error}"))
            });
        answer.map_err(|cause| {
            // Most hooks read `args`, which a reply in words does not have.
            if self.function != "realize" || context.call.is_some() {
                states.failed.insert(key);
            }
            EvalError::new(
                ErrorKind::InvalidOperation,
                format!("{}, in {}: {cause}", self.path, self.function),
            )
        })
    }

    /// Like `call`, but under `fail_closed` any failure in the file gives `closed` of the reason.
    fn call_or<T: DeserializeOwned>(
        &self,
        context: &Context,
        closed: fn(String) -> T,
    ) -> Answer<T> {
        let answer = self.call(context);
        let has_failed = || {
            context
                .facts
                .hook_states
                .lock()
                .failed
                .iter()
                .any(|(path, _)| *path == self.path)
        };
        if self.fail_closed && has_failed() {
            let cause = answer
                .err()
                .and_then(|error| error.detail().map(str::to_owned));
            return Ok(Some(closed(format!(
                "A check of the harness failed ({}).",
                cause.as_deref().unwrap_or(&self.path)
            ))));
        }
        answer
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contract {
    system: Option<String>,
    task: Option<String>,
    #[serde(default)]
    tools: BTreeMap<String, String>,
}

impl Amend for Hook {
    fn amend(&self, context: &Context) -> Answer<Amendment> {
        Ok(self.call(context)?.map(
            |Contract {
                 system,
                 task,
                 tools,
             }| {
                let tools = tools
                    .into_iter()
                    .map(|(name, text)| Amendment::Tool { name, text });
                let texts = system
                    .map(Amendment::System)
                    .into_iter()
                    .chain(task.map(Amendment::Task));
                Amendment::Several(texts.chain(tools).collect())
            },
        ))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Realized {
    Veto(String),
    Warn(String),
    Args(serde_json::Map<String, Value>),
}

impl Realize for Hook {
    fn is_policy(&self) -> bool {
        true
    }

    fn phase(&self) -> Phase {
        // Before the guards, so that they judge what a hook has rewritten.
        Phase::Rewrite
    }

    fn judge_text(&self, context: &Context, _: &Reply) -> Answer<Verdict<Reply>> {
        Ok(match self.call(context)? {
            Some(Realized::Veto(reason)) => Some(Verdict::Veto {
                reason,
                narrowing: Narrowing::Anything,
            }),
            _ => None,
        })
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        Ok(self
            .call_or(context, Realized::Veto)?
            .and_then(|answer| match answer {
                Realized::Veto(reason) => Some(Verdict::Veto {
                    reason,
                    narrowing: Narrowing::Anything,
                }),
                Realized::Warn(warning) => Some(Verdict::Warn(warning)),
                Realized::Args(arguments) => {
                    let mended = Call::new(&call.id, &call.name, arguments.into());
                    (mended.arguments != call.arguments).then_some(Verdict::Repair(mended))
                }
            }))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Regulated {
    Note(String),
    Replace(String),
    Stop(String),
    #[serde(skip)]
    Abort(String),
    Force {
        tool: String,
        args: Value,
    },
}

impl Regulate for Hook {
    fn regulate(&self, context: &Context, _: &Exchange, _: Progress) -> Answer<Guidance> {
        Ok(self
            .call_or(context, Regulated::Abort)?
            .map(|answer| match answer {
                Regulated::Note(note) => Guidance::Note(note),
                Regulated::Replace(text) => Guidance::Reshape(text),
                Regulated::Stop(reason) => Guidance::Stop(reason),
                Regulated::Abort(cause) => Guidance::Abort(cause),
                Regulated::Force { tool, args } => {
                    // Without the grant, a note could tell the model its next action, which takes one too.
                    Guidance::Force {
                        call: Call::new(context.facts.call_id(&tool), tool, args),
                        otherwise: String::new(),
                    }
                }
            }))
    }
}
