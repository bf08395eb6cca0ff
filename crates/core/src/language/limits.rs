//! Limits on arguments. To Jinja a missing value is less than any number, so it would pass `args.amount <= 500`.

use std::sync::LazyLock;

use minijinja::{Error, ErrorKind, Value};
use regex::{Captures, Regex};

use super::Expr;

pub(super) const FILTER: &str = "_present";

/// An argument with its fields and filters, and any `<` or `>` on either side of it.
static OPERAND: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?:\.(?<field>\w+)|\[['"](?<key>\w+)['"]\])"#;
    let rest = r"(?:\.\w+|\[[^\[\]]*\])*(?:\s*\|\s*\w+(?:\([^()]*\))?)*";
    Regex::new(&format!(
        r"(?<before>[<>]=?\s*)?(?<operand>\bargs{name}{rest})(?<after>[\s)]*[<>]|\()?"
    ))
    .expect("the pattern is sound")
});

pub(super) fn present(value: Value) -> Result<Value, Error> {
    if value.is_undefined() || value.is_none() {
        return Err(Error::new(
            ErrorKind::InvalidOperation,
            "an argument that has a limit is missing, or holds no number",
        ));
    }
    Ok(value)
}

/// A condition that fails where the original would compare a missing argument with a limit.
pub(crate) struct StrictLimits {
    pub condition: Expr,
    /// The arguments that have a limit.
    pub arguments: Vec<String>,
}

impl StrictLimits {
    /// `None` if `original` puts no limit on an argument.
    pub fn of(original: &Expr) -> Option<Self> {
        let mut arguments = Vec::new();
        let source = OPERAND.replace_all(original.source(), |found: &Captures| {
            let part = |name| found.name(name).map_or("", |part| part.as_str());
            let is_compared =
                part("after") != "(" && !(part("before").is_empty() && part("after").is_empty());
            if !is_compared {
                return found[0].to_owned();
            }
            arguments.push([part("field"), part("key")].concat());
            format!(
                "{}{} | {FILTER}{}",
                part("before"),
                part("operand"),
                part("after")
            )
        });
        let condition = Expr::try_from(source.into_owned()).ok()?;
        (!arguments.is_empty()).then_some(Self {
            condition,
            arguments,
        })
    }
}
