//! The worker processes.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use snaffle_core::ScriptEngine;

use crate::Job;

const DEADLINE: Duration = Duration::from_secs(2);
/// Starting is not the script's fault, and can be slow on a busy machine.
const START_DEADLINE: Duration = Duration::from_secs(30);
const MAX_IDLE: usize = 8;

struct Worker {
    process: Child,
    lines: Receiver<String>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) struct Pool {
    program: PathBuf,
    arguments: Vec<String>,
    idle: Mutex<Vec<Worker>>,
}

impl Pool {
    pub fn new(program: PathBuf, arguments: Vec<String>) -> Self {
        Self {
            program,
            arguments,
            idle: Mutex::default(),
        }
    }

    fn start(&self) -> Result<Worker, String> {
        let mut command = Command::new(&self.program);
        // It gets no keys, and Ctrl-C is its parent's to handle.
        command
            .args(&self.arguments)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut process = command
            .spawn()
            .map_err(|error| format!("the script worker cannot start: {error}"))?;
        let (sender, lines) = channel();
        let output = process.stdout.take().map(BufReader::new);
        std::thread::spawn(move || {
            output
                .into_iter()
                .flat_map(BufRead::lines)
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let worker = Worker { process, lines };
        worker
            .lines
            .recv_timeout(START_DEADLINE)
            .map_err(|_| "the script worker did not start")?;
        Ok(worker)
    }

    fn run<T: DeserializeOwned>(&self, job: &Job) -> Result<T, String> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let waiting = idle()
            .pop()
            .and_then(|mut worker| matches!(worker.process.try_wait(), Ok(None)).then_some(worker));
        let mut worker = waiting.map_or_else(|| self.start(), Ok)?;
        // A worker that cannot be written to has died, which the read reports.
        let _ = worker
            .process
            .stdin
            .as_mut()
            .map(|input| input.write_all(format!("{}\n", json!(job)).as_bytes()));
        let line = worker
            .lines
            .recv_timeout(DEADLINE)
            .map_err(|error| match error {
                RecvTimeoutError::Timeout => {
                    format!("it was stopped after {} seconds", DEADLINE.as_secs())
                }
                RecvTimeoutError::Disconnected => "it crashed its worker".to_owned(),
            })?;
        let mut idle = idle();
        if idle.len() < MAX_IDLE {
            idle.push(worker);
        }
        serde_json::from_str::<Result<T, String>>(&line).map_err(|error| error.to_string())?
    }
}

impl ScriptEngine for Pool {
    fn exports(&self, source: &str) -> Result<Vec<String>, String> {
        self.run(&Job {
            source: source.to_owned(),
            call: None,
        })
    }

    fn call(
        &self,
        source: &str,
        function: &str,
        context: &Value,
        state: &Value,
    ) -> Result<(Value, Value), String> {
        self.run(&Job {
            source: source.to_owned(),
            call: Some((function.to_owned(), context.clone(), state.clone())),
        })
    }
}
