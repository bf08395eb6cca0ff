//! Taking a file apart into records, one at a time, so that its size does not matter.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

use crate::{Run, atif, benchmarks, chat, claude_code, codex};

/// The most bytes in one line of a JSON Lines file.
pub const MAX_RECORD_BYTES: u64 = 256 << 20;
const SNIFFED_BYTES: u64 = 256 << 10;

/// A part of a file that could not be read. The rest is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// Such as `line 7` or `record 3`.
    pub place: String,
    pub cause: String,
}

struct Reader<'r> {
    give: &'r mut dyn FnMut(Result<Run, Damage>),
    path: &'r Path,
    /// The lines of a log that is one conversation.
    session: Vec<Value>,
    records: usize,
}

/// Gives each episode of a log, plain or gzipped, and each damaged place.
pub fn read_log(path: &Path, give: &mut dyn FnMut(Result<Run, Damage>)) -> std::io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    let is_zipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let mut input: Box<dyn Read> =
        if is_zipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut head = Vec::new();
    // A cut in the compressed data shows again, with its place, when the reading gets there.
    let _ = input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head);
    if head.starts_with(&[0xff, 0xfe]) || head.starts_with(&[0xfe, 0xff]) {
        return Err(std::io::Error::other("the file is UTF-16; save it as UTF-8"));
    }
    head.drain(..if head.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
    let opening = String::from_utf8_lossy(&head);
    let first_line = opening.trim_start().lines().next().unwrap_or_default().trim();
    let is_document = first_line.starts_with('[') || first_line == "{" || first_line.contains("\"environment_info\"");
    let input = BufReader::new(Cursor::new(head).chain(input));
    let mut reader = Reader { give, path, session: Vec::new(), records: 0 };
    if is_document {
        reader.read_documents(input)
    } else {
        reader.read_lines(input)
    }
    reader.end_session();
    Ok(())
}

impl Reader<'_> {
    fn damage(&mut self, place: String, cause: impl ToString) {
        (self.give)(Err(Damage { place, cause: cause.to_string() }));
    }

    fn read_lines(&mut self, mut input: impl BufRead) {
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let place = format!("line {number}");
            match input.by_ref().take(MAX_RECORD_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return,
                Ok(length) if length as u64 == MAX_RECORD_BYTES => {
                    return self.damage(place, format!("it is over {MAX_RECORD_BYTES} bytes"));
                }
                Ok(_) if line.trim_ascii().is_empty() => {}
                Ok(_) => match snaffle_wire::parse_json(&line) {
                    Ok(record) => self.take(record, &Value::Null, place),
                    Err(_) => self.damage(place, "it is not whole JSON, or nests over 128 levels"),
                },
                Err(error) => return self.damage(place, error),
            }
        }
    }

    fn read_documents(&mut self, mut input: impl BufRead) {
        loop {
            let read = Document { reader: self, info: &Value::Null }
                .deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
            if let Err(error) = read {
                return self.damage(format!("line {}", error.line()), error);
            }
            while input.fill_buf().is_ok_and(|rest| rest.first().is_some_and(u8::is_ascii_whitespace)) {
                input.consume(1);
            }
            if input.fill_buf().is_ok_and(|rest| rest.is_empty()) {
                return;
            }
        }
    }

    fn take_next(&mut self, record: Value, info: &Value) {
        self.records += 1;
        self.take(record, info, format!("record {}", self.records));
    }

    fn take(&mut self, record: Value, info: &Value, place: String) {
        let has = |name: &str| record.get(name).is_some();
        let run = if record["schema_version"].as_str().is_some_and(|version| version.starts_with("ATIF")) {
            atif::read(&record)
        } else if has("traj") {
            benchmarks::tau1(&record)
        } else if has("reward_info") && has("messages") {
            benchmarks::tau2(&record, info)
        } else if has("index") && has("output") {
            benchmarks::agentbench(&record)
        } else if has("trajectory_format") || record["info"].get("mini_version").is_some() {
            benchmarks::mini_swe_agent(&record).map(|run| self.with_indexed_reward(run))
        } else if has("messages") {
            chat::read(&record)
        } else if has("role") || claude_code::is_line(&record) || codex::is_line(&record) {
            return self.session.push(record);
        } else if (has("instance_id") && has("resolved")) || (has("type") && !self.session.is_empty()) {
            return;
        } else {
            Err("it is in none of the known formats".into())
        };
        (self.give)(run.map_err(|cause| Damage { place, cause }));
    }

    /// mini-swe-agent does not know whether it succeeded. An `index.jsonl` beside its files may.
    fn with_indexed_reward(&self, mut run: Run) -> Run {
        let lines = File::open(self.path.with_file_name("index.jsonl"))
            .into_iter()
            .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
        let task = run.task.clone().unwrap_or_default();
        let mut entries =
            lines.filter(|line| line.contains(&task)).filter_map(|line| snaffle_wire::parse_json(line.as_bytes()).ok());
        run.reward = run
            .reward
            .or_else(|| entries.find(|entry| entry["instance_id"] == task)?["resolved"].as_bool().map(f64::from));
        run
    }

    fn end_session(&mut self) {
        let lines = std::mem::take(&mut self.session);
        let runs = match lines.first() {
            None => return,
            Some(first) if codex::is_line(first) => vec![codex::read(&lines)],
            Some(first) if claude_code::is_line(first) => claude_code::read(&lines),
            Some(_) => vec![chat::read(&json!({"messages": lines}))],
        };
        runs.into_iter()
            .for_each(|run| (self.give)(run.map_err(|cause| Damage { place: "the conversation".into(), cause })));
    }
}

/// One JSON value: a list of records, a tau2 file that holds such a list, or one record.
struct Document<'d, 'r> {
    reader: &'d mut Reader<'r>,
    info: &'d Value,
}

impl<'de> DeserializeSeed<'de> for Document<'_, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Document<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while let Some(record) = records.next_element()? {
            self.reader.take_next(record, self.info);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (mut record, mut is_holder) = (json!({}), false);
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "tasks" => drop(fields.next_value::<IgnoredAny>()?),
                "simulations" => {
                    is_holder = true;
                    fields.next_value_seed(Document { reader: self.reader, info: &record["info"] })?;
                }
                _ => record[name] = fields.next_value()?,
            }
        }
        if !is_holder {
            self.reader.take_next(record, &Value::Null);
        }
        Ok(())
    }
}
