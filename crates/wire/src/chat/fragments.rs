//! Putting calls together from the fragments of a stream, however a server frames them.
//!
//! By the protocol, an index names a call, its id and name come once, and its arguments come in pieces. Servers also
//! give every call one index or none, give every fragment a new index or id, repeat the name, send the arguments so far
//! each time, and send them again whole at the end.

use serde_json::{Value, json};

use crate::json::{merge, remove, set, string};

#[derive(Default)]
pub(super) struct Fragments(Vec<Partial>);

struct Partial {
    index: Value,
    id: String,
    name: String,
    pieces: Vec<String>,
    /// The rest of the call, such as its type and signature.
    fields: Value,
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}')
        && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
}

impl Partial {
    /// The pieces in order, unless those are no JSON and the server has plainly meant something else.
    fn arguments(&self) -> String {
        let joined = self.pieces.concat();
        let [first, .., last] = &self.pieces[..] else {
            return joined;
        };
        if is_whole(&joined) {
            return joined;
        }
        let before_last = &joined[..joined.len() - last.len()];
        let after_first = &joined[first.len()..];
        let is_cumulative = last.starts_with('{')
            && self
                .pieces
                .windows(2)
                .all(|pair| pair[1].starts_with(&pair[0]));
        let parse = |text| serde_json::from_str::<Value>(text).ok();
        let is_sent_again =
            is_whole(last) && (last.starts_with(before_last) || parse(before_last) == parse(last));
        if is_cumulative || is_sent_again {
            last.clone()
        } else if first == "{}" && is_whole(after_first) {
            after_first.to_owned()
        } else if last == "{}" && is_whole(before_last) {
            before_last.to_owned()
        } else {
            joined
        }
    }

    fn is_finished(&self) -> bool {
        self.pieces
            .last()
            .is_some_and(|last| last.trim_end().ends_with('}'))
            && is_whole(&self.arguments())
    }

    /// Whether a fragment in this call's place belongs to it.
    fn goes_on_with(&self, id: &str, name: &str, piece: &str) -> bool {
        let is_same_id = !id.is_empty() && id == self.id;
        let is_new_id = !id.is_empty() && !self.id.is_empty() && !is_same_id;
        if name.is_empty() || self.name.is_empty() {
            // An id alone opens a call whose name is still to come.
            return !(is_new_id && piece.is_empty() && self.is_finished());
        }
        if name != self.name {
            // A name can come in pieces too.
            return self.pieces.is_empty() && !is_new_id;
        }
        if self.is_finished() {
            let arguments = self.arguments();
            let adds_nothing =
                piece.is_empty() || (is_same_id && (piece == arguments || arguments == "{}"));
            return adds_nothing && !is_new_id;
        }
        let is_own_call =
            piece.is_empty() || (is_whole(piece) && !piece.starts_with(&self.arguments()));
        !(is_new_id && is_own_call)
    }
}

impl Fragments {
    pub fn push(&mut self, mut fragment: Value) {
        let index = remove(&mut fragment, "index");
        let id = remove(&mut fragment, "id");
        let (kind, field) = if fragment["custom"].is_object() {
            ("custom", "input")
        } else {
            ("function", "arguments")
        };
        let content = remove(&mut fragment, kind);
        let id = string(&id);
        let name = string(&content["name"]);
        let piece = match &content[field] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            parsed => parsed.to_string(),
        };

        let place = self.place_of(&index, id, name, &piece).unwrap_or_else(|| {
            let fields = json!({"id": null, "type": kind});
            self.0.push(Partial {
                index,
                id: String::new(),
                name: String::new(),
                pieces: Vec::new(),
                fields,
            });
            self.0.len() - 1
        });
        let call = &mut self.0[place];
        if call.id.is_empty() {
            id.clone_into(&mut call.id);
        }
        if name.starts_with(&call.name) {
            name.clone_into(&mut call.name);
        } else {
            call.name.push_str(name);
        }
        if !piece.is_empty() {
            call.pieces.push(piece);
        }
        if fragment["type"] == "" {
            remove(&mut fragment, "type");
        }
        merge(&mut call.fields, &fragment);
    }

    /// The call that a fragment continues.
    fn place_of(&self, index: &Value, id: &str, name: &str, piece: &str) -> Option<usize> {
        let calls = &self.0;
        let has_index = |call: &Partial| index.is_null() || call.index == *index;
        let by_id = calls.iter().rposition(|call| {
            !id.is_empty() && call.id == id && (has_index(call) || !call.is_finished())
        });
        // Arguments without a name cannot open a call while the last is unfinished.
        let is_stray =
            |last: &usize| name.is_empty() && !piece.is_empty() && !calls[*last].is_finished();
        let place = by_id
            .or_else(|| calls.iter().rposition(has_index))
            .or_else(|| calls.len().checked_sub(1).filter(is_stray));
        place.filter(|place| calls[*place].goes_on_with(id, name, piece))
    }

    /// The calls as a whole response has them. One that the server has sent again under the same id counts once.
    pub fn finish(self) -> Vec<Value> {
        let mut calls: Vec<Value> = Vec::new();
        for partial in self
            .0
            .into_iter()
            .filter(|call| !call.name.is_empty() || !call.pieces.is_empty())
        {
            let mut call = partial.fields.clone();
            let id = if partial.id.is_empty() {
                format!("call_{}", calls.len())
            } else {
                partial.id.clone()
            };
            set(&mut call, "id", id);
            if call["type"] == "custom" {
                call["custom"] = json!({"name": partial.name, "input": partial.pieces.concat()});
            } else {
                let arguments = if partial.pieces.is_empty() {
                    "{}".to_owned()
                } else {
                    partial.arguments()
                };
                call["function"] = json!({"name": partial.name, "arguments": arguments});
            }
            if !calls.contains(&call) {
                calls.push(call);
            }
        }
        calls
    }
}
