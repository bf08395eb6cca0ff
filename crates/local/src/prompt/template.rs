//! Runs a model's own chat template.

use super::json;
use crate::{Error, files};
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind, syntax::SyntaxConfig};
use serde_json::Value;
use std::path::Path;

const NAME: &str = "chat";
/// A template comes with the download, so it may not run for ever.
const FUEL: u64 = 5_000_000;

pub struct Template(Environment<'static>);

/// A token as `tokenizer_config.json` names it.
pub fn token_name(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

impl Template {
    pub fn load(folder: &Path) -> Result<Template, Error> {
        let settings = files::read_json(folder, files::TOKENIZER_CONFIG)?;
        let source = files::read_optional(folder, files::TEMPLATE)?
            .or_else(|| settings["chat_template"].as_str().map(str::to_owned))
            .ok_or_else(|| {
                Error::Unsupported("it has no chat template; choose an instruct model".into())
            })?;
        // These tags only mark text for training. A block in their place keeps the white space right.
        let source = source
            .replace("{% generation %}", "{% if true %}")
            .replace("{% endgeneration %}", "{% endif %}");
        let unreadable =
            |error| Error::Unsupported(format!("its chat template cannot be read: {error}"));

        let mut jinja = Environment::new();
        jinja.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()
                .map_err(unreadable)?,
        );
        jinja.set_fuel(Some(FUEL));
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_filter("tojson", to_json);
        jinja.add_function("strftime_now", fixed_date);
        jinja.add_function("raise_exception", |reason: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, reason))
        });
        for name in ["bos_token", "eos_token"] {
            jinja.add_global(
                name,
                token_name(&settings[name]).unwrap_or_default().to_owned(),
            );
        }
        jinja.add_template_owned(NAME, source).map_err(unreadable)?;
        Ok(Template(jinja))
    }

    pub fn render(&self, variables: &Value) -> Result<String, Error> {
        let rendered = self
            .0
            .get_template(NAME)
            .and_then(|template| template.render(Serde(variables)));
        rendered.map_err(|error| {
            Error::BadRequest(format!("the chat template refuses these messages: {error}"))
        })
    }
}

/// The built-in filter escapes HTML, which the models never saw.
fn to_json(value: minijinja::Value, options: Kwargs) -> Result<String, minijinja::Error> {
    Ok(match options.get::<Option<usize>>("indent")? {
        Some(width) => json::indented(&value, width.min(16)),
        None => json::spaced(&value),
    })
}

/// Always 1 July 2025, so that a prompt is the same on any day.
fn fixed_date(format: String) -> String {
    let fields = [
        ("%Y", "2025"),
        ("%B", "July"),
        ("%b", "Jul"),
        ("%m", "07"),
        ("%d", "01"),
        ("%A", "Tuesday"),
    ];
    fields
        .iter()
        .fold(format, |date, (field, value)| date.replace(field, value))
}
