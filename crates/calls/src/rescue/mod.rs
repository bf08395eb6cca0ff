//! Finds the calls that a model left in its text.
//!
//! `scan` walks the prose to each place where `opening` says a call may start, `block` reads the
//! calls there, and `intent` tells a call that is made from one that is only shown.
//!
//! Any body is accepted inside any family's framing tokens.
//!
//! | Body | Families |
//! |---|---|
//! | JSON with a name and arguments, or a list of them | Hermes, Qwen, SmolLM2, Llama, old Mistral, Granite, Phi-4, Command R, InternLM, Jamba, Nemotron, Hunyuan, Ernie, LongCat, xLAM, Inkling, GigaChat 3, Pangu; OpenAI and Anthropic objects; bare or fenced |
//! | JSON with the name as its key | Apertus |
//! | a name, then JSON | new Mistral, DeepSeek, Kimi, harmony, functionary, Gemma, FunctionGemma, Solar, PLaMo |
//! | tagged parameters | Qwen3-Coder, Seed-OSS, GLM, DSML, GigaChat 3.5, MiniMax, Kimi K3, K2 Horizon, Hunyuan 3, MiniCPM, Muse, dots, Step, `<invoke>`, Cline's `<tool><param>` |
//! | Python | Llama, LFM2, Olmo 3, Gemma's `tool_code`; also as a list of strings, or with `\_` for `_` |
//! | `Action:` and `Action Input:` | ReAct |
//!
//! In tagged parameters the schema decides each value's type, and entities are not decoded. Nested elements become
//! a list or an object where the schema asks for one, and a CDATA section around a whole value is its quoting.
//! Python's positional arguments are named only if their types fit the schema's order and no other.
//!
//! A tool result that the model invents after a call is dropped, with all that follows it. A call in a thought
//! counts only if the thought ends on it and no answer follows. The last call of a reply that hit its token limit
//! is refused even if it looks whole. A cut that the server does not report goes unnoticed if it falls just after a
//! whole value in the outermost object, or inside an unquoted `Action Input:`.

mod block;
mod elements;
mod envelope;
mod holdback;
mod intent;
mod opening;
mod python;
mod react;
mod scan;
mod xml;

use std::cell::Cell;

pub use holdback::Holdback;
pub(crate) use opening::eat_harmony_header;

use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::node::Node;
use crate::tag::Tag;
use crate::toolset::Toolset;
use crate::{limits, residue};
use opening::{Form, Opening};
use scan::{Event, Scanner};

/// A call as the model wrote it. It still has to pass [`Toolset::repair`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RawCall {
    pub name: String,
    /// JSON text.
    pub arguments: String,
}

/// What a reply without structured calls turned out to be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rescue {
    /// An ordinary answer: pass it on unchanged.
    Text,
    /// Calls, the prose that stays, and the format of the first call, for a log.
    Calls {
        calls: Vec<RawCall>,
        text: String,
        format: &'static str,
    },
    /// An attempt at a call that cannot be read. `reason` is written for the model.
    Refused { reason: String },
}

impl RawCall {
    fn new(name: &str, arguments: &Node) -> RawCall {
        let is_escaped = |name: &str| name.contains("\\_");
        let has_escaped_key = matches!(arguments, Node::Object(members) if members.iter().any(|(key, _)| is_escaped(key)));
        // A model that escapes the underscores of names does so in values too.
        if is_escaped(name) || has_escaped_key {
            return RawCall {
                name: name.replace("\\_", "_"),
                arguments: arguments.without_markdown_escapes().to_string(),
            };
        }
        RawCall {
            name: name.to_owned(),
            arguments: arguments.to_string(),
        }
    }
}

/// A run of calls with no prose between them.
struct Block {
    start: usize,
    end: usize,
    opening: Opening,
    calls: Result<Vec<RawCall>, Fault>,
}

/// What a walk over a whole reply found.
struct Findings {
    /// The blocks that are not part of a dropped thought.
    blocks: Vec<Block>,
    /// Where the model's own turn ends.
    end: usize,
    first_residue: Option<usize>,
}

impl Toolset {
    /// Looks for calls in a reply that has no structured ones. `reasoning` counts only if `content`
    /// is blank. `cut_off` means that the server said `length`, or the token cap was hit.
    pub fn rescue(&self, content: &str, reasoning: Option<&str>, cut_off: bool) -> Rescue {
        if self.is_empty() {
            return Rescue::Text;
        }
        let thought = if content.trim().is_empty() {
            reasoning
        } else {
            None
        };
        let source = thought.unwrap_or(content);
        match self.try_rescue(source, thought.is_some(), cut_off) {
            Ok(Rescue::Calls { calls, format, .. }) if thought.is_some() => Rescue::Calls {
                calls,
                text: String::new(),
                format,
            },
            Ok(rescue) => rescue,
            Err(fault) => Rescue::Refused {
                reason: fault.reason(),
            },
        }
    }

    fn try_rescue(&self, source: &str, is_thought: bool, cut_off: bool) -> Result<Rescue, Fault> {
        if source.len() > limits::INPUT_BYTES {
            return Err(Fault::TooLarge);
        }
        let Findings {
            blocks,
            end,
            first_residue,
        } = find_blocks(self, source, is_thought)?;
        let blocks = intent::made_calls(&source[..end], blocks);
        let Some(format) = blocks.first().map(|block| block.opening.format) else {
            return Ok(Rescue::Text);
        };
        if cut_off {
            return Err(Fault::CutOff);
        }
        // What comes before the first call and the first token may have been streamed already.
        let settled = first_residue.map(|first| first.min(blocks[0].start));
        let mut calls = Vec::new();
        let mut text = String::new();
        let mut copied = 0;
        for block in blocks {
            text.push_str(&source[copied..block.start]);
            copied = block.end;
            calls.extend(block.calls?);
        }
        if calls.len() > limits::CALLS {
            return Err(Fault::TooMany);
        }
        text.push_str(&source[copied..end]);
        if let Some(settled) = settled {
            let rest = residue::strip(&text.split_off(settled));
            if !text.is_empty() && !text.ends_with(char::is_whitespace) {
                text.push('\n');
            }
            text.push_str(&rest);
        }
        text.truncate(text.trim_end().len());
        Ok(Rescue::Calls {
            calls,
            text,
            format,
        })
    }
}

fn find_blocks(tools: &Toolset, source: &str, is_thought: bool) -> Result<Findings, Fault> {
    let saw_end = Cell::new(false);
    let mut scanner = Scanner::new(is_thought);
    let mut blocks: Vec<Block> = Vec::new();
    // Where the thought's blocks begin. A template may have opened it before the reply began.
    let mut thought = 0;
    let mut false_starts = 0;
    let mut end = source.len();
    while let Some(event) = scanner.next(tools, source, true) {
        match event {
            Event::Residue => {}
            Event::ThoughtStart => thought = blocks.len(),
            Event::ThoughtEnd { start } => {
                let is_last_word = source[scanner.at..].trim_start().is_empty();
                let kept = conclusion(&mut blocks, thought, &source[..start]);
                if is_last_word {
                    blocks.extend(kept);
                }
                thought = blocks.len();
            }
            Event::Opening(opening) => {
                let start = scanner.at;
                let mut cursor = Cursor::new(source, start, &saw_end);
                let calls = block::read(tools, &mut cursor, opening);
                if calls.is_ok() {
                    scanner.resume_at(cursor.at);
                } else {
                    scanner.decline(source);
                    false_starts += 1;
                }
                let is_invented = calls.is_ok() && invents_result(cursor, opening);
                let block_end = if calls.is_ok() { cursor.at } else { scanner.at };
                if calls != Err(Fault::NotCall) {
                    blocks.push(Block {
                        start,
                        end: block_end,
                        opening,
                        calls,
                    });
                }
                if false_starts > limits::FALSE_STARTS || blocks.len() > limits::CALLS {
                    return if blocks.is_empty() {
                        Ok(Findings {
                            blocks,
                            end,
                            first_residue: None,
                        })
                    } else {
                        Err(Fault::TooMany)
                    };
                }
                // A thought that plays out a result may still end in an answer.
                if is_invented && !scanner.in_thought() {
                    end = cursor.at;
                    break;
                }
            }
        }
    }
    if scanner.in_thought() {
        let kept = conclusion(&mut blocks, thought, source);
        blocks.extend(kept);
    }
    Ok(Findings {
        blocks,
        end,
        first_residue: scanner.first_residue,
    })
}

/// Removes a thought's blocks, and returns the one that it ends on.
fn conclusion(blocks: &mut Vec<Block>, first: usize, through_thought: &str) -> Option<Block> {
    let mut considered = blocks.split_off(first);
    considered.pop().filter(|block| {
        let is_last = block.calls == Err(Fault::CutOff)
            || residue::strip(&through_thought[block.end..])
                .trim()
                .is_empty();
        is_last && block.opening.is_marked
    })
}

/// Whether the model went on to write the tool's answer itself. What follows rests on a fiction.
fn invents_result(cursor: Cursor, opening: Opening) -> bool {
    let next = cursor.after_space();
    next.sees("Observation:")
        || next.sees("**Observation")
        || opening.form == Form::React && next.sees("Final Answer:")
        || next.sees("<|start|>functions.")
        || Tag::peek(next).is_some_and(|tag| tag.is_feedback())
}
