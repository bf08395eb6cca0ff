//! A child process that answers one line of JSON with another.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use crate::Fault;
use crate::process::{Tree, last_lines, read_tail};

const MAX_LINE_BYTES: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Peer {
    name: String,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    stderr: Option<JoinHandle<String>>,
    _tree: Tree,
}

impl Peer {
    pub fn spawn(name: &str, command: &mut Command) -> Result<Self, Fault> {
        let program = command.as_std().get_program().display().to_string();
        let fault = |cause: &dyn std::fmt::Display| {
            Fault::new(format!("cannot start {name}: {program}: {cause}"))
        };
        let (tree, pipes) = Tree::spawn(command).map_err(|error| fault(&error))?;
        let stderr = Some(tokio::spawn(read_tail(pipes.stderr)));
        Ok(Self {
            name: name.to_owned(),
            stdin: pipes.stdin,
            stdout: BufReader::new(pipes.stdout),
            stderr,
            _tree: tree,
        })
    }

    /// An answer of `{"error": …}` is a fault.
    pub async fn exchange(&mut self, request: &Value) -> Result<Value, Fault> {
        let mut line = Vec::new();
        let talk = async {
            self.stdin
                .write_all(format!("{request}\n").as_bytes())
                .await?;
            while line.trim_ascii().is_empty() {
                line.clear();
                if (&mut self.stdout)
                    .take(MAX_LINE_BYTES)
                    .read_until(b'\n', &mut line)
                    .await?
                    == 0
                {
                    return Err(std::io::ErrorKind::UnexpectedEof.into());
                }
            }
            std::io::Result::Ok(())
        };
        match tokio::time::timeout(PATIENCE, talk).await {
            Err(_) => return Err(self.fault(format!("gave no answer in {} s", PATIENCE.as_secs()))),
            Ok(Err(_)) => return Err(self.farewell().await),
            Ok(Ok(())) if line.len() as u64 == MAX_LINE_BYTES => {
                return Err(self.fault(format!("wrote a line of over {MAX_LINE_BYTES} bytes")));
            }
            Ok(Ok(())) => {}
        }
        let answer: Value = serde_json::from_slice(&line).map_err(|_| {
            let start: String = String::from_utf8_lossy(&line)
                .trim()
                .chars()
                .take(200)
                .collect();
            self.fault(format!(
                "wrote something other than JSON on stdout: {start}"
            ))
        })?;
        match answer["error"].as_str() {
            Some(error) => Err(self.fault(format!("failed: {error}"))),
            None => Ok(answer),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, request: &Value, answer: Value) -> Result<T, Fault> {
        serde_json::from_value(answer)
            .map_err(|error| self.fault(format!("answered {} wrongly: {error}", request["op"])))
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &Value) -> Result<T, Fault> {
        let answer = self.exchange(request).await?;
        self.read(request, answer)
    }

    fn fault(&self, what: String) -> Fault {
        Fault::new(format!("{} {what}", self.name))
    }

    async fn farewell(&mut self) -> Fault {
        let said = match self.stderr.take() {
            Some(reader) => tokio::time::timeout(Duration::from_secs(2), reader)
                .await
                .ok()
                .and_then(Result::ok),
            None => None,
        };
        self.fault(
            format!(
                "ended without an answer\n{}",
                last_lines(&said.unwrap_or_default())
            )
            .trim_end()
            .to_owned(),
        )
    }
}
