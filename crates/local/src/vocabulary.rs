//! Text to tokens, and tokens to bytes.

use crate::{Error, files};
use std::collections::HashMap;
use std::path::Path;
use tokenizers::{DecoderWrapper, Tokenizer};

/// A Unicode noncharacter. It breaks up control strings in message text while a template renders.
const ESCAPE: char = '\u{FDD0}';

pub struct Vocabulary {
    /// Set never to yield a control token.
    tokenizer: Tokenizer,
    /// Each token's bytes. Empty for control tokens and for unused ids.
    bytes: Vec<Box<[u8]>>,
    /// Control tokens, longest first.
    controls: Vec<(String, u32)>,
    control_initials: Vec<char>,
    /// The tokens that end a turn.
    pub ends: Vec<u32>,
}

impl Vocabulary {
    /// `size` is the number of tokens that the model has weights for.
    pub fn load(folder: &Path, size: usize) -> Result<Vocabulary, Error> {
        let mut tokenizer =
            Tokenizer::from_bytes(files::read(folder, files::TOKENIZER)?).map_err(damaged)?;
        if !matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            return Err(Error::Unsupported(
                "its tokenizer is not byte-level BPE".into(),
            ));
        }
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(damaged)?;
        tokenizer.set_encode_special_tokens(true);

        let alphabet = byte_alphabet();
        let mut bytes = vec![Box::default(); size];
        let mut controls = Vec::new();
        let added = tokenizer.get_added_tokens_decoder();
        for (text, id) in tokenizer.get_vocab(true) {
            let slot = bytes
                .get_mut(id as usize)
                .ok_or_else(|| damaged("it has more tokens than the model"))?;
            match added.get(&id) {
                Some(token) if token.special => controls.push((text, id)),
                Some(_) => *slot = text.into_bytes().into(),
                None => {
                    *slot = text
                        .chars()
                        .filter_map(|c| alphabet.get(&c).copied())
                        .collect()
                }
            }
        }
        controls.sort_by_key(|(text, id)| (std::cmp::Reverse(text.len()), *id));
        let mut control_initials: Vec<_> = controls
            .iter()
            .filter_map(|(text, _)| text.chars().next())
            .collect();
        control_initials.sort_unstable();
        control_initials.dedup();
        let ends = end_tokens(folder, &tokenizer)?;
        Ok(Vocabulary {
            tokenizer,
            bytes,
            controls,
            control_initials,
            ends,
        })
    }

    pub fn bytes(&self, token: u32) -> &[u8] {
        &self.bytes[token as usize]
    }

    pub fn control(&self, text: &str) -> Option<u32> {
        self.controls
            .iter()
            .find(|(control, _)| control == text)
            .map(|(_, id)| *id)
    }

    /// Marks `text` so that `encode_prompt` finds no control token in it, however a template cuts it.
    pub fn escape(&self, text: &str) -> String {
        let mut escaped = String::with_capacity(text.len());
        for c in text.chars() {
            escaped.push(c);
            if self.control_initials.contains(&c) {
                escaped.push(ESCAPE);
            }
        }
        escaped
    }

    pub fn unescape(text: &str) -> String {
        text.replace(ESCAPE, "")
    }

    /// Encodes a rendered template, in which only unescaped control strings are control tokens.
    pub fn encode_prompt(&self, prompt: &str) -> Result<Vec<u32>, Error> {
        let mut tokens = Vec::new();
        let mut done = 0;
        for (at, _) in prompt.match_indices(&self.control_initials[..]) {
            if at >= done
                && let Some((text, id)) = self
                    .controls
                    .iter()
                    .find(|(text, _)| prompt[at..].starts_with(text))
            {
                tokens.extend(self.encode_text(&Self::unescape(&prompt[done..at]))?);
                tokens.push(*id);
                done = at + text.len();
            }
        }
        tokens.extend(self.encode_text(&Self::unescape(&prompt[done..]))?);
        Ok(tokens)
    }

    pub fn encode_text(&self, text: &str) -> Result<Vec<u32>, Error> {
        let encoding = self
            .tokenizer
            .encode_fast(text, false)
            .map_err(|error| Error::BadRequest(format!("text cannot be tokenised: {error}")))?;
        Ok(encoding.get_ids().to_vec())
    }
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Weights(format!("{}: {reason}", files::TOKENIZER))
}

fn end_tokens(folder: &Path, tokenizer: &Tokenizer) -> Result<Vec<u32>, Error> {
    let named = files::read_json(folder, files::TOKENIZER_CONFIG)?;
    let mut ends = Vec::from_iter(
        crate::prompt::token_name(&named["eos_token"]).and_then(|name| tokenizer.token_to_id(name)),
    );
    for file in [files::CONFIG, files::GENERATION_CONFIG]
        .into_iter()
        .filter(|file| folder.join(file).exists())
    {
        let json = files::read_json(folder, file)?;
        let ids = &json["eos_token_id"];
        let ids = ids
            .as_array()
            .map_or(std::slice::from_ref(ids), Vec::as_slice);
        ends.extend(ids.iter().filter_map(|id| u32::try_from(id.as_u64()?).ok()));
    }
    Ok(ends)
}

/// Byte-level BPE spells printable bytes as themselves, and the others as characters from U+0100 on.
fn byte_alphabet() -> HashMap<char, u8> {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..=255));
    printable
        .into_iter()
        .map(|byte| (char::from(byte), byte))
        .chain(('\u{100}'..).zip(others))
        .collect()
}
