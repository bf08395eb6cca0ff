//! Words a refusal so that the model can correct the call in one try.

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::fault::excerpt;
use crate::toolset::Tool;

const MOST_PROBLEMS: usize = 3;
const MOST_LISTED: usize = 40;

pub fn unknown_tool(name: &str, offered: &[&str]) -> String {
    let name = excerpt(name);
    if offered.is_empty() {
        return format!("There is no tool named `{name}`. No tools are available.");
    }
    // In a long list, the likely ones must not be those that are left out.
    let mut offered = offered.to_vec();
    let lowered = name.to_lowercase();
    let shared_words = |other: &str| {
        lowered
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| other.contains(word))
            .count()
    };
    offered.sort_by_cached_key(|other| std::cmp::Reverse(shared_words(&other.to_lowercase())));
    format!(
        "There is no tool named `{name}`. The tools are: {}.",
        listed(offered.into_iter().map(str::to_owned))
    )
}

pub fn invalid(tool: &Tool, validator: &Validator, arguments: &Value) -> String {
    let errors: Vec<_> = validator
        .iter_errors(arguments)
        .take(MOST_PROBLEMS)
        .collect();
    let problems: Vec<String> = errors.iter().map(problem).collect();
    let mut reason = format!("Invalid call to `{}`: {}.", tool.name, problems.join("; "));
    let names_unknown_key = |error: &ValidationError| {
        matches!(error.kind(), Kind::AdditionalProperties { .. }) && path(error).is_empty()
    };
    let declared = tool.schema().property_names();
    if errors.iter().any(names_unknown_key) && !declared.is_empty() {
        reason += &format!(
            " Its parameters are: {}.",
            listed(declared.into_iter().map(str::to_owned))
        );
    }
    reason
}

fn problem(error: &ValidationError) -> String {
    let path = path(error);
    let field = if path.is_empty() {
        "the arguments".to_owned()
    } else {
        format!("`{path}`")
    };
    let member = |key: &str| {
        format!(
            "`{path}{}{}`",
            if path.is_empty() { "" } else { "." },
            excerpt(key)
        )
    };
    let expected = match error.kind() {
        Kind::Required { property } => {
            return format!(
                "{} is required",
                member(property.as_str().unwrap_or_default())
            );
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            return format!(
                "there is no parameter {}",
                listed(unexpected.iter().map(|key| member(key)))
            );
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let branches = context
                .iter()
                .filter_map(|errors| errors.first())
                .take(MOST_PROBLEMS);
            let mut problems: Vec<String> = branches.map(problem).collect();
            problems.dedup();
            return format!(
                "{field} fits none of its forms ({})",
                problems.join(", or ")
            );
        }
        Kind::Type {
            kind: TypeKind::Single(kind),
        } => format!("of type {kind}"),
        Kind::Type {
            kind: TypeKind::Multiple(kinds),
        } => {
            format!(
                "of type {}",
                kinds
                    .iter()
                    .map(|kind| kind.to_string())
                    .collect::<Vec<_>>()
                    .join(" or ")
            )
        }
        Kind::Enum { options } => {
            format!(
                "one of {}",
                listed(
                    options
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(Value::to_string)
                )
            )
        }
        Kind::Constant { expected_value } => expected_value.to_string(),
        Kind::Minimum { limit } => format!("at least {limit}"),
        Kind::Maximum { limit } => format!("at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("greater than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("less than {limit}"),
        _ => return error.masked_with(field).to_string(),
    };
    format!(
        "{field} must be {expected}, not {}",
        excerpt(&error.instance().to_string())
    )
}

fn path(error: &ValidationError) -> String {
    let pointer = error.instance_path().to_string();
    pointer
        .split('/')
        .skip(1)
        .map(excerpt)
        .collect::<Vec<_>>()
        .join(".")
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    match items.len().saturating_sub(MOST_LISTED) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items[..MOST_LISTED].join(", ")),
    }
}
