//! Why text could not be read as a call, in words for the model.

use crate::limits;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The text was never meant as a call.
    NotCall,
    CutOff,
    TooLarge,
    TooDeep,
    TooMany,
    Malformed(String),
}

impl Fault {
    pub fn malformed(what: impl Into<String>) -> Fault {
        Fault::Malformed(what.into())
    }

    pub fn reason(&self) -> String {
        match self {
            Fault::NotCall => {
                "The tool call could not be read. Send a tool name and a JSON object of arguments.".into()
            }
            Fault::CutOff => {
                "The tool call was cut off before its end, so nothing ran. Send it again in full, shorter if you can."
                    .into()
            }
            Fault::TooLarge => {
                format!("The output is larger than {} MiB. Send less at a time.", limits::INPUT_BYTES >> 20)
            }
            Fault::TooDeep => format!("The arguments are nested more than {} levels deep.", limits::DEPTH),
            Fault::TooMany => "The reply holds too many tool calls, or fragments of them. Send fewer at a time.".into(),
            Fault::Malformed(what) => format!("The tool call is malformed: {what}."),
        }
    }
}

/// Shortens the model's own text before it is quoted back.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
