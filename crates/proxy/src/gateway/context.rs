//! Noticing a server that keeps only a part of a prompt, and does not say so.
//!
//! Ollama drops the oldest messages until the rest fit, and then cuts the tokens if even the last does not. It can show
//! the prompt beforehand, so there the cut is certain, and counts as an overflow. Another server gives itself away only
//! by its count of tokens, which may also leave out what was cached, so there the user gets a warning.

use snaffle_core::Message;
use snaffle_model::ServerKind;
use snaffle_wire::{Protocol, Request, parse_json};

use crate::failure::Failure;
use crate::gateway::attempt::Answer;
use crate::gateway::exchange::Exchange;
use crate::gateway::prepare::Prepared;

/// What to do about a context that is too small.
pub const HOW_TO_RAISE: &str = "raise it with OLLAMA_CONTEXT_LENGTH or a model's num_ctx for Ollama, --ctx-size for \
    llama.cpp, --max-model-len for vLLM, or the model's Context Length in LM Studio";
/// Ollama's default context has never been smaller.
const SMALLEST_DEFAULT_WINDOW: u64 = 2048;
/// A request with more bytes than this for each token that was counted is worth a closer look.
const SUSPECT_BYTES_IN_A_TOKEN: u64 = 6;
/// Smaller counts are made up, or leave out a cached prefix.
const LEAST_CREDIBLE_COUNT: u64 = 1000;
const SAMPLE_CHARS: usize = 200;

impl Exchange {
    /// Asks Ollama what it would keep of a prompt that may be too long.
    pub(crate) async fn check_prompt_fits(&self, sent: &[u8]) -> Result<(), Failure> {
        let window = self.abilities.window.unwrap_or(SMALLEST_DEFAULT_WINDOW);
        // Digits may take a token each.
        let may_overflow = sent.len() as u64 > window;
        let is_chat = self.upstream_request().protocol() == Protocol::Chat;
        if self.abilities.server != ServerKind::Ollama || !is_chat || !may_overflow {
            return Ok(());
        }
        let Some(request) = self.read_back(sent) else {
            return Ok(());
        };
        let Some(prompt) = self
            .deployment()
            .model
            .render(request.body(), &self.headers)
            .await
        else {
            return Ok(());
        };
        if has_first_message(&request, &prompt)
            && self
                .abilities
                .window
                .is_none_or(|window| least_tokens(&prompt) <= window)
        {
            return Ok(());
        }
        self.report_cut(true)
    }

    /// Compares the server's count of the prompt's tokens with what was sent.
    pub(crate) fn check_prompt_was_read(
        &self,
        sent: &Prepared,
        answer: &Answer,
    ) -> Result<(), Failure> {
        let counted = answer.reply.usage.input;
        let is_ollama = self.abilities.server == ServerKind::Ollama;
        if is_ollama && self.abilities.window == Some(counted) {
            return self.report_cut(!answer.was_relayed);
        }
        let is_suspect = counted >= LEAST_CREDIBLE_COUNT
            && sent.bytes.len() as u64 / SUSPECT_BYTES_IN_A_TOKEN > counted
            && (is_ollama || self.upstream_request().protocol() == Protocol::Chat);
        if !is_suspect
            || (!is_ollama
                && self
                    .deployment()
                    .lessons
                    .of(self.request.model())
                    .cuts_prompts)
        {
            return Ok(());
        }
        let Some(request) = self.read_back(&sent.bytes) else {
            return Ok(());
        };
        let in_messages: u64 = request
            .messages()
            .map(|message| least_tokens(&message.to_text()))
            .sum();
        if least_tokens(request.system()) + in_messages <= counted {
            return Ok(());
        }
        self.report_cut(is_ollama && !answer.was_relayed)
    }

    fn read_back(&self, sent: &[u8]) -> Option<Request> {
        Request::read(self.upstream_request().protocol(), parse_json(sent).ok()?).ok()
    }

    /// Fails if the cut is certain, and the client is an agent that can compact its conversation.
    fn report_cut(&self, is_certain: bool) -> Result<(), Failure> {
        let deployment = self.deployment();
        let model = self.request.model();
        deployment
            .lessons
            .learn(model, |learned| learned.cuts_prompts = true);
        let size = self
            .abilities
            .window
            .map(|window| format!(" of {window} tokens"))
            .unwrap_or_default();
        let cuts = if is_certain { "cuts" } else { "seems to cut" };
        let message = format!(
            "the server silently {cuts} a prompt that is longer than its context{size}; {HOW_TO_RAISE}"
        );
        deployment.lessons.say_once(&format!("warning: {message}"));
        // A request for a summary is the client's way out, and a part of the conversation is better than none.
        if is_certain && self.is_for_harness() && !deployment.observe {
            Err(Failure::overflow(message))
        } else {
            Ok(())
        }
    }
}

/// A later message may have the same words, so they must be there as often as the user has said them.
fn has_first_message(request: &Request, prompt: &str) -> bool {
    let Some(Message::User { text }) = request.messages().next() else {
        return true;
    };
    let sample = sample_of(text);
    let has_sample =
        |message: &&Message| matches!(message, Message::User { text } if text.contains(&sample));
    sample.is_empty()
        || prompt.matches(&sample).count() >= request.messages().filter(has_sample).count()
}

/// A part of a message that a template leaves as it is.
fn sample_of(text: &str) -> String {
    let longest_line = text
        .lines()
        .map(str::trim)
        .max_by_key(|line| line.len())
        .unwrap_or_default();
    longest_line.chars().take(SAMPLE_CHARS).collect()
}

/// Fewer tokens than any tokenizer makes of a text: a word or a number takes at least one.
fn least_tokens(text: &str) -> u64 {
    let words = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty());
    // Scripts without spaces have long runs of letters.
    let tokens: usize = words.map(|word| 1 + word.len() / 16).sum();
    tokens as u64 * 9 / 10
}
