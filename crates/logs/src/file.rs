//! Taking a file apart into records, one at a time, so that a file of many episodes may have any size.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

use crate::formats::{Record, Spread, identify};
use crate::{Run, harbor};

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
    /// The format of a file whose episodes are spread over its records, and those records.
    spread: Option<Spread>,
    parts: Vec<Value>,
    records: usize,
    has_said_anything: bool,
}

/// Gives each episode of a log, plain or gzipped, and each damaged place. A file that holds nothing is damaged.
pub fn read_log(path: &Path, give: &mut dyn FnMut(Result<Run, Damage>)) -> std::io::Result<()> {
    read_project_log(path, None, give)
}

/// The same. Of a log that several projects share, it gives only the sessions that ran in `project`.
pub fn read_project_log(
    path: &Path,
    project: Option<&Path>,
    give: &mut dyn FnMut(Result<Run, Damage>),
) -> std::io::Result<()> {
    let trial = harbor::Trial::around(path);
    let mut give = |found: Result<Run, Damage>| match &trial {
        Some(trial) => give(found.map(|run| trial.score(run))),
        None => give(found),
    };
    let mut file = BufReader::new(File::open(path)?);
    if file.fill_buf()?.starts_with(b"SQLite format 3") {
        return crate::agents::opencode::read_database(path, project, &mut |run| give(Ok(run)));
    }
    let is_zipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_zipped {
        Box::new(flate2::bufread::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut input = snaffle_text::decode(bytes);
    let mut head = Vec::new();
    // A cut in the compressed data shows again, with its place, when the reading gets there.
    let _ = input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut head);
    let is_document = is_document(&String::from_utf8_lossy(&head));
    let input = BufReader::new(Cursor::new(head).chain(input));
    let mut reader = Reader {
        give: &mut give,
        path,
        spread: None,
        parts: Vec::new(),
        records: 0,
        has_said_anything: false,
    };
    if is_document {
        reader.read_documents(input);
    } else {
        reader.read_lines(input);
    }
    reader.finish();
    Ok(())
}

/// Whether a file that opens so is one or more JSON values that are not each on a line.
fn is_document(opening: &str) -> bool {
    let mut lines = opening.trim_start().lines();
    let first_line = lines.next().unwrap_or_default().trim();
    let is_whole = |line: &str| serde_json::from_str::<IgnoredAny>(line).is_ok();
    match lines.find(|line| !line.trim().is_empty()) {
        _ if first_line.contains("\"environment_info\"") => true,
        // Lines of JSON may be lists too, and the first line may be damaged.
        Some(second_line)
            if is_whole(first_line)
                || (second_line.starts_with('{') && !first_line.starts_with('[')) =>
        {
            false
        }
        Some(_) => first_line.starts_with(['[', '{']),
        None => first_line.starts_with('[') || first_line.contains('\r'),
    }
}

impl Reader<'_> {
    fn say(&mut self, place: &str, found: Result<Run, String>) {
        self.has_said_anything = true;
        (self.give)(found.map_err(|cause| Damage {
            place: place.to_owned(),
            cause,
        }));
    }

    fn read_lines(&mut self, mut input: impl BufRead) {
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let place = format!("line {number}");
            match input
                .by_ref()
                .take(MAX_RECORD_BYTES)
                .read_until(b'\n', &mut line)
            {
                Ok(0) => return,
                Ok(length) if length as u64 == MAX_RECORD_BYTES => {
                    return self.say(&place, Err(format!("it is over {MAX_RECORD_BYTES} bytes")));
                }
                Ok(_) if line.trim_ascii().is_empty() => {}
                Ok(_) if str::from_utf8(&line).is_err() => {
                    self.say(
                        &place,
                        Err("it is not UTF-8 text; save the file as UTF-8".into()),
                    );
                }
                Ok(_) => match snaffle_wire::parse_json(&line) {
                    Ok(record) => self.take(record, &Value::Null, &place),
                    Err(_) => self.say(
                        &place,
                        Err("it is not whole JSON, or nests over 128 levels".into()),
                    ),
                },
                Err(error) => return self.say(&place, Err(error.to_string())),
            }
        }
    }

    fn read_documents(&mut self, mut input: impl BufRead) {
        loop {
            let read = Document {
                reader: self,
                file: &Value::Null,
            }
            .deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
            if let Err(error) = read {
                return self.say(&format!("line {}", error.line()), Err(error.to_string()));
            }
            while input
                .fill_buf()
                .is_ok_and(|rest| rest.first().is_some_and(u8::is_ascii_whitespace))
            {
                input.consume(1);
            }
            if input.fill_buf().is_ok_and(|rest| rest.is_empty()) {
                return;
            }
        }
    }

    fn take_next(&mut self, record: Value, file: &Value) {
        self.records += 1;
        self.take(record, file, &format!("record {}", self.records));
    }

    fn take(&mut self, record: Value, file: &Value, place: &str) {
        // Agents keep adding kinds of lines, some of which look like other formats.
        let is_in_session = self.spread.is_some_and(|spread| spread != Spread::Messages);
        if is_in_session && record["type"].is_string() {
            return self.parts.push(record);
        }
        match identify(&record, file, self.path) {
            Record::Episodes(runs) => {
                for run in runs {
                    self.say(place, run);
                }
            }
            Record::PartOf(spread) => {
                self.spread.get_or_insert(spread);
                self.parts.push(record);
            }
            Record::Index => self.has_said_anything = true,
            // Claude Code may open its log with such lines.
            Record::Unknown
                if record["type"].is_string()
                    && self.spread.is_none()
                    && !self.has_said_anything =>
            {
                self.parts.push(record);
            }
            Record::Unknown => self.say(place, Err("it is in none of the known formats".into())),
        }
    }

    fn finish(&mut self) {
        let parts = std::mem::take(&mut self.parts);
        let runs = match self.spread {
            Some(spread) => spread.read(&parts),
            None if parts.is_empty() => Ok(Vec::new()),
            None => Err(format!(
                "{} of its records are in none of the known formats",
                parts.len()
            )),
        };
        match runs {
            Ok(runs) => {
                for run in runs {
                    self.say("", Ok(run));
                }
            }
            Err(cause) => self.say("the whole file", Err(cause)),
        }
        if !self.has_said_anything {
            self.say("the whole file", Err("it holds no conversation".into()));
        }
    }
}

/// One JSON value: a list of records, a tau2 file that holds such a list, or one record.
struct Document<'d, 'r> {
    reader: &'d mut Reader<'r>,
    file: &'d Value,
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
            self.reader.take_next(record, self.file);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut record = json!({});
        let mut is_holder = false;
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "tasks" => drop(fields.next_value::<IgnoredAny>()?),
                "simulations" => {
                    is_holder = true;
                    fields.next_value_seed(Document {
                        reader: self.reader,
                        file: &record,
                    })?;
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
