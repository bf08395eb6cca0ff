//! Getting a patch out of what models wrap it in.

use serde_json::Value;

use snaffle_calls::only;

use super::patch::{Form, Patch};

/// A patch, and whether it came wrapped in anything.
pub(crate) struct FoundPatch {
    pub patch: Patch,
    pub was_wrapped: bool,
}

/// The patch that `text` is, perhaps inside JSON, a code fence, quotes or a call of `apply_patch`. It must name its
/// files, and nothing but such wrapping may be around it.
pub(crate) fn find_patch(text: &str) -> Option<FoundPatch> {
    let mut inner = text.trim_start().trim_end_matches(['\n', '\r']).to_owned();
    let mut was_wrapped = false;
    for _ in 0..4 {
        let Some(unwrapped) = unwrap_once(&inner) else {
            break;
        };
        inner = unwrapped
            .trim_start()
            .trim_end_matches(['\n', '\r'])
            .to_owned();
        was_wrapped = true;
    }
    let patch = Patch::read(&inner, None).filter(|patch| patch.form != Form::Bare)?;
    // Whatever follows the last line would be taken for part of a hunk.
    let has_sequel = inner
        .rsplit_once("\n*** End Patch")
        .is_some_and(|(_, rest)| {
            !rest.trim_matches([' ', '*', '\n', '\r']).is_empty()
                && !rest.trim_start().starts_with("***")
        });
    (!has_sequel).then_some(FoundPatch { patch, was_wrapped })
}

fn unwrap_once(text: &str) -> Option<String> {
    if text.starts_with(['{', '[', '"'])
        && let Ok(value) = serde_json::from_str::<Value>(text)
    {
        return patch_text_in(&value).map(str::to_owned);
    }
    let Some((first_line, rest)) = text.split_once('\n') else {
        // Its line breaks were escaped twice.
        let is_escaped = text.starts_with("***") && text.contains("\\n");
        return is_escaped.then(|| {
            serde_json::from_str(&format!("\"{text}\""))
                .unwrap_or_else(|_| text.replace("\\n", "\n"))
        });
    };
    if first_line.starts_with("```") {
        return rest.trim_end().strip_suffix("```").map(str::to_owned);
    }
    let argument = ["apply_patch", "applypatch", "apply-patch", "cat", ""]
        .iter()
        .find_map(|name| text.strip_prefix(name))?;
    if let Some((opening, body)) = argument
        .trim_start()
        .strip_prefix("<<")
        .and_then(|rest| rest.split_once('\n'))
    {
        let is_piped = opening.trim_end().ends_with("| apply_patch");
        let delimiter = opening
            .trim_end()
            .trim_end_matches("| apply_patch")
            .trim_matches([' ', '-', '\'', '"']);
        if (text.starts_with("cat") && !is_piped) || delimiter.contains([' ', '>', '&', ';']) {
            return None;
        }
        return Some(
            body.trim_end()
                .strip_suffix(delimiter)
                .unwrap_or(body)
                .to_owned(),
        );
    }
    if argument.len() == text.len() || text.starts_with("cat") {
        return None;
    }
    let argument = argument.trim();
    let unquoted = ['\'', '"']
        .iter()
        .find_map(|quote| argument.strip_prefix(*quote)?.strip_suffix(*quote));
    Some(unquoted.unwrap_or(argument).to_owned())
}

/// The one string in a JSON value that has several lines, or is the value itself.
fn patch_text_in(value: &Value) -> Option<&str> {
    let members: Vec<&Value> = match value {
        Value::String(text) => return Some(text.as_str()).filter(|text| text.contains('\n')),
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => return None,
    };
    only(members.into_iter().filter_map(patch_text_in))
}

/// The command line that applies a patch in a shell which has `apply_patch`.
pub(crate) fn here_document(patch: &str) -> String {
    // Every line of an envelope begins with a mark, so none can end the document.
    format!("apply_patch <<'PATCH'\n{patch}\nPATCH")
}
