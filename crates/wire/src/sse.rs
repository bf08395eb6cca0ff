//! Server-sent events.

use serde_json::Value;

use crate::DecodeError;

/// The most bytes in one event.
pub const MAX_EVENT_BYTES: usize = 32 << 20;

/// Reads the `data` of events from bytes that may be split anywhere. All three protocols repeat the name there.
#[derive(Debug, Default)]
pub struct Decoder {
    line: Vec<u8>,
    data: Option<String>,
    after_return: bool,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<String>, DecodeError> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_a_pair = self.after_return && piece == b"\n";
            self.after_return = piece.ends_with(b"\r");
            if self.line.len() + piece.len() + self.data.as_ref().map_or(0, String::len)
                > MAX_EVENT_BYTES
            {
                return Err(DecodeError(format!(
                    "an event is over {MAX_EVENT_BYTES} bytes"
                )));
            }
            match piece.split_last() {
                _ if ends_a_pair => {}
                Some((b'\n' | b'\r', text)) => {
                    self.line.extend_from_slice(text);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        Ok(events)
    }

    /// The last event, if the server closed without the blank line after it.
    pub fn finish(mut self) -> Option<String> {
        self.end_line().or(self.data)
    }

    fn end_line(&mut self) -> Option<String> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return self.data.take();
        }
        let line = String::from_utf8_lossy(&line);
        let value = line.trim_start_matches('\u{feff}').strip_prefix("data:")?;
        let value = value.strip_prefix(' ').unwrap_or(value);
        match &mut self.data {
            Some(data) => data.extend(["\n", value]),
            None => self.data = Some(value.to_owned()),
        }
        None
    }
}

pub(crate) fn write_data(data: &Value, out: &mut String) {
    out.extend(["data: ", &data.to_string(), "\n\n"]);
}

/// Writes an event that is named by its `type`.
pub(crate) fn write_named(data: &Value, out: &mut String) {
    let name = data["type"]
        .as_str()
        .unwrap_or("message")
        .replace(['\r', '\n'], "");
    out.extend(["event: ", &name, "\n"]);
    write_data(data, out);
}
