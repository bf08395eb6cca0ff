//! How each family writes tool calls.

use super::json;
use crate::model::Architecture;
use crate::request::Call;
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct CallFormat {
    pub opener: &'static str,
    pub closer: &'static str,
    /// Whether one pair of markers holds a list of calls, rather than one call.
    pub is_list: bool,
}

impl CallFormat {
    pub fn of(architecture: Architecture) -> CallFormat {
        let (opener, closer, is_list) = match architecture {
            Architecture::Llama => ("<tool_call>", "</tool_call>", true),
            Architecture::SmolLm3 => ("<tool_call>", "</tool_call>", false),
            Architecture::Granite => ("<|tool_call|>", "", true),
        };
        CallFormat {
            opener,
            closer,
            is_list,
        }
    }

    /// What stands between the markers and the calls.
    pub fn brackets(&self) -> (&'static str, &'static str) {
        if self.is_list {
            ("[", "]")
        } else {
            ("\n", "\n")
        }
    }

    /// Writes past calls as the model would have. `escape` is applied to all but the markers.
    pub fn render(&self, calls: &[Call], escape: impl Fn(&str) -> String) -> String {
        let objects = calls.iter().map(|call| {
            let arguments = call
                .arguments
                .as_ref()
                .map_or_else(String::clone, json::spaced);
            escape(&format!(
                r#"{{"name": {}, "arguments": {arguments}}}"#,
                json::spaced(&call.name)
            ))
        });
        let (open, close) = self.brackets();
        let wrap = |body: String| format!("{}{open}{body}{close}{}", self.opener, self.closer);
        if self.is_list {
            wrap(objects.collect::<Vec<_>>().join(", "))
        } else {
            objects.map(wrap).collect::<Vec<_>>().join("\n")
        }
    }

    /// Takes the well-formed calls out of a reply, and leaves all other text as it is.
    pub fn parse(&self, mut reply: &str) -> (String, Vec<Call>) {
        let mut content = String::new();
        let mut calls = Vec::new();
        while let Some((before, after)) = reply.split_once(self.opener) {
            content += before;
            reply = match self.parse_block(after) {
                Some((found, rest)) => {
                    calls.extend(found);
                    rest
                }
                None => {
                    content += self.opener;
                    after
                }
            };
        }
        content += reply;
        if !calls.is_empty() {
            content.truncate(content.trim_end().len());
        }
        (content, calls)
    }

    fn parse_block<'a>(&self, text: &'a str) -> Option<(Vec<Call>, &'a str)> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let value = values.next()?.ok()?;
        let rest = text[values.byte_offset()..]
            .trim_start()
            .strip_prefix(self.closer)?;
        let objects = if self.is_list {
            value.as_array()?
        } else {
            std::slice::from_ref(&value)
        };
        let calls = objects.iter().map(|object| {
            let arguments = object
                .get("arguments")
                .filter(|arguments| arguments.is_object())?;
            Some(Call {
                name: object["name"].as_str()?.to_owned(),
                arguments: Ok(arguments.clone()),
            })
        });
        Some((
            calls
                .collect::<Option<Vec<_>>>()
                .filter(|calls| !calls.is_empty())?,
            rest,
        ))
    }
}
