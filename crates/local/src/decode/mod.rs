//! One reply in the making: logits go in, tokens come out. It knows nothing of batches or caches.

mod detours;
mod grammar;
mod matcher;
mod sampler;
mod stream;

use crate::Error;
use crate::prompt::CallFormat;
use crate::request::{Call, Request};
use crate::response::Reply;
use crate::vocabulary::Vocabulary;
use detours::Detours;
use matcher::Matcher;
use sampler::Sampler;
use std::sync::Arc;
use stream::Stream;
use tokio::sync::mpsc::UnboundedSender;

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// Tokens were added.
    Grew,
    /// Tokens were taken back, to try another call.
    Rewound,
    Finished,
}

pub struct Generation {
    vocabulary: Arc<Vocabulary>,
    format: CallFormat,
    /// Set where the format's opener is a control token.
    opener_token: Option<u32>,
    /// The prompt, then the reply so far.
    tokens: Vec<u32>,
    prompt_len: usize,
    max_len: usize,
    text: Vec<u8>,
    /// For a constrained reply: the grammar after the opener, and after all of `text`.
    grammar: Option<Matcher>,
    matcher: Option<Matcher>,
    sampler: Sampler,
    detours: Detours,
    stream: Option<Stream>,
    stop: Vec<String>,
    reads_calls: bool,
    parallel_calls: bool,
    cut_short: bool,
}

impl Generation {
    pub fn new(
        request: Request,
        prompt: Vec<u32>,
        context: usize,
        vocabulary: Arc<Vocabulary>,
        format: CallFormat,
        listener: Option<UnboundedSender<String>>,
    ) -> Result<Generation, Error> {
        if prompt.len() >= context {
            return Err(Error::ContextFull {
                prompt_tokens: prompt.len(),
                limit: context,
            });
        }
        if prompt.is_empty() {
            return Err(Error::BadRequest("the prompt is empty".into()));
        }
        let grammar = request
            .required
            .as_deref()
            .map(|tools| grammar::one_call(tools, format))
            .transpose()?;
        let reads_calls = request.reads_calls || grammar.is_some();
        let markers = request
            .stop
            .iter()
            .cloned()
            .chain(reads_calls.then(|| format.opener.to_owned()));
        let mut generation = Generation {
            opener_token: vocabulary.control(format.opener),
            prompt_len: prompt.len(),
            max_len: context.min(prompt.len().saturating_add(request.max_tokens)),
            tokens: prompt,
            text: Vec::new(),
            matcher: None,
            sampler: Sampler::new(&request),
            stream: listener.map(|sender| Stream::new(sender, markers.collect())),
            detours: Detours::new(request.avoid),
            stop: if grammar.is_some() {
                Vec::new()
            } else {
                request.stop
            },
            parallel_calls: request.parallel_calls,
            cut_short: false,
            vocabulary,
            format,
            grammar,
            reads_calls,
        };
        if generation.grammar.is_some() {
            generation.open_call()?;
        }
        Ok(generation)
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn prompt_len(&self) -> usize {
        self.prompt_len
    }

    pub fn max_len(&self) -> usize {
        self.max_len
    }

    pub fn is_greedy(&self) -> bool {
        self.sampler.is_greedy()
    }

    /// How many of these tokens the constraint, if any, would let come next.
    pub fn admissible(&self, tokens: &[u32]) -> usize {
        let Some(matcher) = &self.matcher else {
            return tokens.len();
        };
        let steps = tokens.iter().scan(matcher.clone(), |matcher, &token| {
            *matcher = matcher.after(self.vocabulary.bytes(token))?;
            Some(())
        });
        steps.count()
    }

    /// Takes the logits that follow `tokens()`.
    pub fn advance(&mut self, logits: &[f32]) -> Result<Progress, Error> {
        if !self.is_over() {
            self.choose(logits)?;
        }
        let mut progress = Progress::Grew;
        while self.is_over() {
            let Some(reply) = self.detours.instead_of(&self.parse().1) else {
                return Ok(Progress::Finished);
            };
            self.restart_with(&reply)?;
            progress = Progress::Rewound;
        }
        if let Some(stream) = &mut self.stream {
            stream.offer(&self.text);
        }
        Ok(progress)
    }

    pub fn finish(mut self, cached_tokens: usize) -> Reply {
        let (content, calls) = self.parse();
        if let Some(stream) = &mut self.stream {
            stream.send_up_to(&content);
        }
        Reply {
            content,
            calls,
            cut_short: self.cut_short,
            tokens: self.tokens,
            prompt_tokens: self.prompt_len,
            cached_tokens,
        }
    }

    fn choose(&mut self, logits: &[f32]) -> Result<(), Error> {
        let vocabulary = &*self.vocabulary;
        let matcher = self.matcher.as_ref();
        let token = self
            .sampler
            .pick(logits, vocabulary, matcher)
            .ok_or_else(|| Error::Inference("no token can come next".into()))?;
        // Text before a call may have been streamed, so only choices inside one can be undone.
        if self.detours.are_possible() && find(&self.text, self.format.opener).is_some() {
            let candidates = sampler::ranked(logits, vocabulary, matcher);
            self.detours.note(
                &self.tokens[self.prompt_len..],
                token,
                logits,
                candidates,
                |token| vocabulary.bytes(token),
            );
        }
        self.push(token);
        self.push_forced("")
    }

    fn open_call(&mut self) -> Result<(), Error> {
        let Some(token) = self.opener_token else {
            return self.push_forced(self.format.opener);
        };
        self.push(token);
        self.push_forced("")
    }

    /// Adds `lead` and then what the grammar leaves no choice about, without asking the model.
    fn push_forced(&mut self, lead: &str) -> Result<(), Error> {
        let Some(matcher) = self.matcher.as_ref().or(self.grammar.as_ref()) else {
            return Ok(());
        };
        let (bytes, completes) = matcher.forced();
        let forced = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let text = format!("{lead}{forced}");
        let mut tokens = self.vocabulary.encode_text(&text)?;
        let spelled: Vec<u8> = tokens
            .iter()
            .flat_map(|&token| self.vocabulary.bytes(token))
            .copied()
            .collect();
        if spelled != text.as_bytes() {
            // The tokenizer altered the text. The model can still spell it out, piece by piece.
            tokens = self.vocabulary.encode_text(lead)?;
        } else if !completes
            && tokens
                .last()
                .is_some_and(|&last| self.vocabulary.bytes(last).len() <= forced.len())
        {
            // The model may prefer a token that joins the last piece to what follows.
            tokens.pop();
        }
        for token in tokens {
            self.push(token);
        }
        Ok(())
    }

    fn push(&mut self, token: u32) {
        if self.tokens.len() == self.max_len {
            return;
        }
        self.tokens.push(token);
        let bytes = if Some(token) == self.opener_token {
            self.format.opener.as_bytes()
        } else {
            self.vocabulary.bytes(token)
        };
        self.text.extend(bytes);
        self.matcher = match (
            &self.matcher,
            &self.grammar,
            self.text.get(self.format.opener.len()..),
        ) {
            (Some(matcher), ..) => matcher.after(bytes),
            (None, Some(grammar), Some([])) => Some(grammar.clone()),
            (None, Some(grammar), Some(call)) => grammar.after(call),
            _ => None,
        };
    }

    fn restart_with(&mut self, reply: &[u32]) -> Result<(), Error> {
        self.tokens.truncate(self.prompt_len);
        self.text.clear();
        self.matcher = None;
        for &token in reply.iter() {
            self.push(token);
        }
        self.push_forced("")
    }

    /// Also records whether it is the token limit that ends the reply.
    fn is_over(&mut self) -> bool {
        let complete = match &self.grammar {
            Some(_) => self.matcher.as_ref().is_some_and(Matcher::is_done),
            None => self.ends_turn() || self.stop_position().is_some() || self.has_made_all_calls(),
        };
        self.cut_short = !complete && self.tokens.len() == self.max_len;
        complete || self.cut_short
    }

    fn ends_turn(&self) -> bool {
        self.tokens[self.prompt_len..]
            .last()
            .is_some_and(|token| self.vocabulary.ends.contains(token))
    }

    fn stop_position(&self) -> Option<usize> {
        self.stop
            .iter()
            .filter_map(|stop| find(&self.text, stop))
            .min()
    }

    fn has_made_all_calls(&self) -> bool {
        let one_block_is_all = self.format.is_list || !self.parallel_calls;
        one_block_is_all
            && matches!(self.text.trim_ascii_end().last(), Some(b'>' | b']'))
            && !self.parse().1.is_empty()
    }

    fn parse(&self) -> (String, Vec<Call>) {
        let text =
            String::from_utf8_lossy(&self.text[..self.stop_position().unwrap_or(self.text.len())]);
        if !self.reads_calls {
            return (text.into_owned(), Vec::new());
        }
        let (content, mut calls) = self.format.parse(&text);
        if !self.parallel_calls {
            calls.truncate(1);
        }
        (content, calls)
    }
}

fn find(text: &[u8], needle: &str) -> Option<usize> {
    text.windows(needle.len())
        .position(|window| window == needle.as_bytes())
}
