//! What is known of an agent's own hooks. The knowledge is in `profiles/NAME/hooks.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::harness::rule::Rule;
use crate::{Call, Tool, mentions};

static PROFILES: LazyLock<[HookProfile; 2]> = LazyLock::new(|| {
    let read = |name, source| HookProfile {
        name,
        ..toml::from_str(source).expect("a shipped profile loads")
    };
    [
        read(
            "claude-code",
            include_str!("../../../profiles/claude-code/hooks.toml"),
        ),
        read("codex", include_str!("../../../profiles/codex/hooks.toml")),
    ]
});

/// For each tool, the type of each argument.
type Signatures = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookProfile {
    #[serde(skip)]
    pub name: &'static str,
    pub title: String,
    /// Where a project's hooks are set.
    pub file: String,
    pub events: Vec<String>,
    pub after_install: String,
    /// An answer may say `continue: false`.
    pub can_end_turn: bool,
    pub repair_needs_allow: bool,
    pub results_are_in_log: bool,
    /// How the prompts begin that the agent writes itself.
    pub not_from_user: Vec<String>,
    tools: Signatures,
    optional: Signatures,
    renamed: Vec<Renamed>,
}

#[derive(Deserialize)]
struct Renamed {
    model: Names,
    hook: Names,
}

#[derive(Deserialize)]
struct Names {
    tool: String,
    argument: String,
}

/// Whose names a call goes by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spelling {
    Model,
    Hook,
}

impl Spelling {
    fn other(self) -> Self {
        if self == Self::Model {
            Self::Hook
        } else {
            Self::Model
        }
    }
}

impl Renamed {
    fn names(&self, spelling: Spelling) -> &Names {
        if spelling == Spelling::Model {
            &self.model
        } else {
            &self.hook
        }
    }
}

impl HookProfile {
    pub fn all() -> &'static [Self] {
        &*PROFILES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.name == name)
    }

    /// Whether the rule names the shell in this spelling, and would not know it in the other.
    pub(crate) fn is_only_spelling_of(&self, rule: &Rule, spelling: Spelling) -> bool {
        let Some(shell) = self.renamed.first() else {
            return false;
        };
        let own = shell.names(spelling);
        let other = shell.names(spelling.other());
        let names_argument = |Names { argument, .. }: &Names| {
            let forms = [
                format!("args.{argument}"),
                format!("\"{argument}\""),
                format!("'{argument}'"),
            ];
            forms.iter().any(|form| mentions(&rule.source, form))
        };
        (mentions(&rule.source, &own.tool) && !mentions(&rule.source, &other.tool))
            || (names_argument(own) && !names_argument(other))
    }

    /// A call that is in the other spelling, in this one.
    pub(crate) fn respell(&self, call: &Call, spelling: Spelling) -> Call {
        let renamed = self
            .renamed
            .iter()
            .find(|renamed| renamed.names(spelling.other()).tool == call.name);
        let (Some(renamed), Some(Value::Object(arguments))) = (renamed, call.arguments.value())
        else {
            return call.clone();
        };
        let from = renamed.names(spelling.other());
        let to = renamed.names(spelling);
        let mut respelled = Map::new();
        for (name, value) in arguments {
            respelled.insert(
                if *name == from.argument {
                    &to.argument
                } else {
                    name
                }
                .clone(),
                value.clone(),
            );
        }
        Call::new(&call.id, &to.tool, respelled.into())
    }

    pub(crate) fn tools(&self, spelling: Spelling) -> Vec<Tool> {
        let mut tools = Vec::new();
        for (name, required) in &self.tools {
            let mut properties = Map::new();
            for (argument, kind) in required
                .iter()
                .chain(self.optional.get(name).into_iter().flatten())
            {
                properties.insert(argument.clone(), json!({"type": kind}));
            }
            // The schema has a field for each argument, and so is respelled as a call is.
            let mut schema = Call::new("", name, properties.into());
            if spelling == Spelling::Hook {
                schema = self.respell(&schema, spelling);
            }
            let properties = schema
                .arguments
                .value()
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            let required: Vec<&String> = properties.keys().take(required.len()).collect();
            let parameters =
                json!({"type": "object", "properties": properties, "required": required});
            tools.push(Tool::new(schema.name, "", parameters));
        }
        tools
    }
}
