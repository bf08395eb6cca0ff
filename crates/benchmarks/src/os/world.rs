//! The benchmark's protocol for one episode.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use regex::Regex;
use snaffle_core::{Call, Reply, Tool};
use snaffle_runner::{Briefing, Fault, Feedback, Score, World};

use super::sandbox::{Ran, System};
use super::tasks::{Case, Check, Goal, Script};
use crate::agentbench::{first_argument, reply, tool};

const BASH: &str = "bash_action";
const ANSWER: &str = "answer_action";
const FINISH: &str = "finish_action";
pub(super) const SYSTEM: &str = "\
You work in the shell of a Linux system, to answer a question or make a change. In each turn, call exactly one tool.
Call bash_action to run a script. It must not wait for input. Long output is cut, so ask only for what you need.
Call answer_action with the answer to a question: the number or the word alone, not a sentence.
Call finish_action when a change has been made.";

const MAX_TURNS: u32 = 8;
const MAX_OUTPUT_CHARS: usize = 800;
const KEPT_OUTPUT_CHARS: usize = 780;
const NO_CALL: &str = "No executable tool calls found. Please call a tool instead";
const INVALID_CALL: &str = "Invalid function call. Please call a tool instead";

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool(
            BASH,
            "Runs a bash script on the system, and gives its output.",
            "script",
            "The script to run.",
        ),
        tool(
            FINISH,
            "Ends the task, once the work is done.",
            "thought",
            "Why the task is done.",
        ),
        tool(
            ANSWER,
            "Gives the answer to the question, and ends the task.",
            "answer",
            "The answer.",
        ),
    ]
}

pub(super) struct OsWorld {
    case: Arc<Case>,
    system: System,
    answer: Option<String>,
    has_shown_example: bool,
}

impl OsWorld {
    pub(super) async fn start(case: Arc<Case>, system: System) -> Result<Self, Fault> {
        let mut world = Self {
            case: case.clone(),
            system,
            answer: None,
            has_shown_example: false,
        };
        for script in &case.init {
            if !world.run(script, &[]).await?.ok {
                return Err(Fault::new("the task's own set-up script failed"));
            }
        }
        if let Some(script) = &case.start {
            world.system.type_in(&script.code).await?;
        }
        Ok(world)
    }

    async fn run(&mut self, script: &Script, arguments: &[String]) -> Result<Ran, Fault> {
        let mut command = if script.is_python {
            vec!["python3", "-c", &script.code]
        } else {
            vec!["bash", "-c", &script.code, "--"]
        };
        command.extend(arguments.iter().map(String::as_str));
        self.system.run(&command).await
    }

    /// Each check gets the answer and the output of those before it.
    async fn passes(&mut self, checks: &[Check], answer: String) -> Result<bool, Fault> {
        let case = self.case.clone();
        let mut arguments = vec![answer];
        for check in checks {
            let ran = match (check, &case.example, arguments.as_slice()) {
                (Check::Run(script), ..) | (Check::Example, Some(script), _) => {
                    self.run(script, &arguments).await?
                }
                (Check::Compare(comparator), _, [given, expected, ..]) => Ran {
                    ok: comparator.accepts(given, expected),
                    output: String::new(),
                },
                _ => {
                    return Err(Fault::new(
                        "the task's check has no solution to compare with",
                    ));
                }
            };
            if !ran.ok {
                return Ok(false);
            }
            arguments.push(ran.output);
        }
        Ok(true)
    }
}

fn observation(output: &str) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b\[[0-9;?]*[a-zA-Z]|\x1b\][^\x07]*\x07|\x07").expect("a valid pattern")
    });
    let text = ESCAPES.replace_all(output, "");
    match text.trim_end() {
        "" => "The output of the OS is empty.".to_owned(),
        text if text.chars().nth(MAX_OUTPUT_CHARS).is_none() => {
            format!("The output of the OS:\n\n{text}")
        }
        text => {
            let kept: String = text.chars().take(KEPT_OUTPUT_CHARS).collect();
            format!("The output of the OS:\n\n{kept}\n[truncated because the output is too long]")
        }
    }
}

#[async_trait]
impl World for OsWorld {
    fn briefing(&self) -> Briefing {
        let request = format!(
            "Now, I will start a new problem in a new OS. My problem is:\n\n{}",
            self.case.description
        );
        Briefing {
            first_call_only: true,
            ..Briefing::new(SYSTEM, tools(), request, MAX_TURNS)
        }
    }

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault> {
        match (call.name.as_str(), first_argument(call)) {
            (BASH, Some(script)) => Ok(Feedback::more(observation(
                &self.system.type_in(&script).await?.output,
            ))),
            (ANSWER | FINISH, answer) if call.arguments.value().is_some() => {
                self.answer = Some(answer.unwrap_or_default());
                Ok(Feedback::last("The task is over."))
            }
            _ => Ok(Feedback::more(INVALID_CALL)),
        }
    }

    async fn hear(&mut self, _text: &str) -> Result<Option<String>, Fault> {
        Ok(Some(NO_CALL.to_owned()))
    }

    async fn demonstrate(&mut self) -> Result<Option<Reply>, Fault> {
        let case = self.case.clone();
        let Some(example) = &case.example else {
            return Ok(None);
        };
        if !std::mem::replace(&mut self.has_shown_example, true) {
            let quoted = shlex::try_quote(&example.code).map_err(Fault::new)?;
            let script = if example.is_python {
                format!("python3 -c {quoted}")
            } else {
                example.code.clone()
            };
            return Ok(Some(reply(BASH, "script", &script)));
        }
        Ok(Some(match &case.goal {
            Goal::Answer { text, .. } => reply(ANSWER, "answer", text),
            Goal::Checks(checks)
                if checks
                    .iter()
                    .all(|check| matches!(check, Check::Run(script) if !script.is_python)) =>
            {
                reply(FINISH, "thought", "The change is made.")
            }
            _ => reply(
                ANSWER,
                "answer",
                self.run(example, &[]).await?.output.trim(),
            ),
        }))
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        let Some(answer) = self.answer.take() else {
            return Ok(Score::default());
        };
        let given = |trim: &bool| if *trim { answer.trim() } else { &answer };
        let solved = match &self.case.clone().goal {
            Goal::Answer { text, trim } => given(trim) == text,
            Goal::Pattern { regex, trim } => {
                Regex::new(regex).map_err(Fault::new)?.is_match(given(trim))
            }
            Goal::Checks(checks) => self.passes(checks, answer).await?,
        };
        Ok(Score::new(f64::from(solved), false))
    }
}
