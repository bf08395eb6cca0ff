//! Noticing that a streamed reply has begun to repeat itself exactly, and would do so up to its cap.

use serde_json::Value;

use crate::json::list;

/// A short unit must recur this often. Rules, tables and arrays of zeros are seldom as long.
const SHORT_REPEATS: usize = 500;
/// A longer one must fill this many bytes, and recur at least `LONG_REPEATS` times.
const LONG_BYTES: usize = 12_000;
const LONG_REPEATS: usize = 8;
const MAX_UNIT_BYTES: usize = 4096;
const CHECK_EVERY_BYTES: usize = 96;

/// Watches the text, the thoughts and the arguments of one reply.
pub struct CycleWatch {
    /// How many times the usual length a cycle may reach.
    patience: usize,
    written: Vec<u8>,
    checked: usize,
    has_cycle: bool,
}

impl CycleWatch {
    pub fn new(patience: usize) -> Self {
        Self {
            patience,
            written: Vec::new(),
            checked: 0,
            has_cycle: false,
        }
    }

    pub fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// Takes an event of any protocol.
    pub(crate) fn take(&mut self, event: &Value) {
        let chat = &event["choices"][0]["delta"];
        let other = &event["delta"];
        let thought = if chat["reasoning_content"].is_string() {
            &chat["reasoning_content"]
        } else {
            &chat["reasoning"]
        };
        let texts = [
            &chat["content"],
            thought,
            other,
            &other["text"],
            &other["thinking"],
            &other["partial_json"],
        ];
        let arguments = list(&chat["tool_calls"])
            .iter()
            .map(|call| &call["function"]["arguments"]);
        for text in texts.into_iter().chain(arguments).filter_map(Value::as_str) {
            self.written.extend_from_slice(text.as_bytes());
        }
        if self.written.len() >= self.checked + CHECK_EVERY_BYTES {
            self.checked = self.written.len();
            self.has_cycle |= self.ends_in_cycle();
        }
    }

    fn ends_in_cycle(&self) -> bool {
        let text = &self.written;
        for unit in 1..=MAX_UNIT_BYTES {
            let needed =
                self.patience * (unit * SHORT_REPEATS).min(LONG_BYTES.max(unit * LONG_REPEATS));
            // A longer unit never needs less text.
            let Some(start) = text.len().checked_sub(needed) else {
                return false;
            };
            if text[start] == text[start + unit]
                && text[start..text.len() - unit] == text[start + unit..]
            {
                return true;
            }
        }
        false
    }
}
