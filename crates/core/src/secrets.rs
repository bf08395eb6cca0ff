//! Masking well-known forms of secret in text that leaves the store: reports, exports, logs and proposers' evidence.
//!
//! These become `[masked]`:
//!
//! - the API keys of well-known providers, JSON Web Tokens, `Authorization` values and private keys;
//! - a password in a URL;
//! - the value of a variable, field, XML element or flag with a name like `password`, `secret`, `api_key` or
//!   `GITHUB_TOKEN`, also if it is a list of strings. Under the bare name `token`, a value is masked from 12
//!   characters on.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::Transcript;

const MASK: &str = "[masked]";

/// How the name of a variable, field or flag ends if its value is a secret. A bare `token` or `key` is too common.
const SECRET_NAME: &str = r"(?i-u:pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|secret|(?:api|access|secret|private|account|signing|encryption|master)[_-]?key(?:_base)?|(?:api|access|auth|bearer|bot|id|refresh|secret|session)[_-]?token)|(?-u:[A-Z0-9]_(?:TOKEN|KEY))";

/// A bare `token` is a secret only if its value is too long for a word of a text.
const LONG_TOKEN: &str = r"[A-Za-z0-9_.~+/=-]{12,}";

/// Keys that their issuers make recognisable.
const ISSUED_KEYS: [&str; 14] = [
    r"sk-[\w-]{16,}", // OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_(?:live|test)_\w{12,}|whsec_\w{20,}", // Stripe
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}",
    r"glpat-[\w-]{16,}",
    r"xox[abeprs]-[\w-]{10,}|xapp-[\w-]{10,}", // Slack
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",              // AWS
    r"AIza[\w-]{30,}|ya29\.[\w-]{20,}",        // Google
    r"hf_[A-Za-z0-9]{28,}",
    r"gsk_[A-Za-z0-9]{20,}", // Groq
    r"xai-[A-Za-z0-9]{20,}",
    r"npm_[A-Za-z0-9]{30,}",
    r"pypi-[\w-]{40,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",         // SendGrid
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*", // a JSON Web Token
];

/// In each, the last group that matched is the secret. The text may be JSON inside JSON, so a quote may follow a
/// backslash, and a line may end in `\n`.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let value =
        r#"(?:\\+"([^"\\\n]+)|"((?:[^"\\\n]|\\.)+)|'([^'\n]+)|([^\s"'\\=>:{\[][^\s"'\\]*))"#;
    let assigned = r#"[\\"'\]]*[ \t]*(?::=|=>|=|:)[ \t]*"#;
    let gap = r"(?:\s|\\+[nrt])*";
    let element = format!("[A-Za-z0-9_:.-]*(?:{SECRET_NAME}|(?i-u:token))");
    let forms = [
        // A list of strings becomes a list of one. It is first, since a mask inside it would end it.
        format!(r#"(?:{SECRET_NAME})s?{assigned}\[{gap}\\*["']([^\]]+?)\\*["'],?{gap}\]"#),
        format!(r"<{element}(?: [^<>]*)?>(?:<!\[CDATA\[([^\]]+)\]\]>|([^<]+))</{element}>"),
        format!(r#"(?i-u:(?:\b|\\[nrt])token)(?:{assigned}\\*["']|=|: )({LONG_TOKEN})"#),
        // A key that was cut short has no last line.
        r#"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:((?s:.+?))-----END |((?:[\w+/=\s]|\\+[nr])+))"#.to_owned(),
        format!(r"(?-u:(?:\b|\\[nrt])({}))", ISSUED_KEYS.join("|")),
        r#"://[^\s/:@"'\\]*:([^\s/"'\\]+)@"#.to_owned(),
        r#"(?i-u:authorization)[\\"']*[ \t]*[:=][ \t]*[\\"']*(?i-u:bearer|basic|token) +([^\s"'\\]+)"#.to_owned(),
        r"(?-u:\bBearer +([\w.~+/=-]{20,}))".to_owned(),
        r#"[?&](?:key|token|sig|signature|X-Amz-Signature)=([^\s&"'\\]{8,})"#.to_owned(),
        format!("(?:{SECRET_NAME}){assigned}{value}"),
        format!(r#"--(?:password|api-key|token)[ =]{value}"#),
    ];
    forms
        .iter()
        .map(|form| Regex::new(form).expect("the pattern is sound"))
        .collect()
});

static SECRET_FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?:{SECRET_NAME})$")).expect("the pattern is sound"));

static TOKEN_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("^{LONG_TOKEN}")).expect("the pattern is sound"));

/// `text` with API keys, private keys, and passwords in assignments and URLs replaced by `[masked]`.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for form in FORMS.iter() {
        if let Cow::Owned(masked) = form.replace_all(&text, mask_last_group) {
            text = Cow::Owned(masked);
        }
    }
    text
}

fn mask_last_group(found: &Captures) -> String {
    let whole = found.get_match();
    let secret = found.iter().flatten().last().unwrap_or(whole);
    let before = &whole.as_str()[..secret.start() - whole.start()];
    let after = &whole.as_str()[secret.end() - whole.start()..];
    format!("{before}{MASK}{after}")
}

/// Masks every string in `value`, and the whole of one whose field is named as a secret.
pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = mask_secrets(text) {
                *text = masked;
            }
        }
        Value::Array(items) => {
            for item in items.iter_mut() {
                mask_json(item);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_token = name.eq_ignore_ascii_case("token")
                    && field
                        .as_str()
                        .is_some_and(|text| TOKEN_VALUE.is_match(text));
                let singular = if field.is_array() {
                    name.strip_suffix('s')
                } else {
                    None
                };
                if is_token
                    || SECRET_FIELD.is_match(name)
                    || singular.is_some_and(|name| SECRET_FIELD.is_match(name))
                {
                    mask_whole(field);
                } else {
                    mask_json(field);
                }
            }
        }
        _ => {}
    }
}

/// An object under a secret's name is most often its schema, so that is only searched.
fn mask_whole(value: &mut Value) {
    match value {
        Value::String(_) | Value::Number(_) => *value = MASK.into(),
        Value::Array(items) => {
            for item in items.iter_mut() {
                mask_whole(item);
            }
        }
        _ => mask_json(value),
    }
}

impl Transcript {
    /// A copy that is fit to be shown or sent on. It cannot be resumed.
    pub fn masked(&self) -> Self {
        let mut events = serde_json::to_value(self).expect("a transcript is JSON");
        mask_json(&mut events);
        serde_json::from_value(events).expect("no field of an event is named as a secret")
    }
}
