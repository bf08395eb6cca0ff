//! The small languages of a manifest: Jinja expressions and templates, regular expressions and globs.
//! Each is compiled when the harness loads, so a mistake is found by `check` and not in an episode.

mod dates;
mod expression;
mod filters;
mod limits;
mod pattern;

pub(crate) use expression::{CallTemplate, EvalError, Expr, Template, VARIABLES};
pub(crate) use limits::StrictLimits;
pub(crate) use pattern::{Globs, Pattern};

/// Gives a type that is written as a string its name in the JSON Schema.
macro_rules! string_schema {
    ($type:ty, $format:literal) => {
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                $format.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "format": $format })
            }
        }
    };
}
pub(crate) use string_schema;
