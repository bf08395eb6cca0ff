//! How to start each coding agent so that it uses the proxy. The knowledge is in `profiles/NAME/launch.toml`.

mod command_line;
mod scope;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::command_line::AgentCommand;
use self::scope::Scope;

const FALLBACK: &str = "fallback";
const SOURCES: [(&str, &str); 7] = [
    (
        "claude-code",
        include_str!("../profiles/claude-code/launch.toml"),
    ),
    ("codex", include_str!("../profiles/codex/launch.toml")),
    ("opencode", include_str!("../profiles/opencode/launch.toml")),
    (
        "qwen-code",
        include_str!("../profiles/qwen-code/launch.toml"),
    ),
    ("pi", include_str!("../profiles/pi/launch.toml")),
    (
        "mini-swe-agent",
        include_str!("../profiles/mini-swe-agent/launch.toml"),
    ),
    (FALLBACK, include_str!("../profiles/fallback/launch.toml")),
];

static PROFILES: LazyLock<Vec<LaunchProfile>> = LazyLock::new(|| {
    let read = |(name, source)| LaunchProfile {
        name,
        ..toml::from_str(source).expect("a shipped profile loads")
    };
    SOURCES.map(read).into()
});

/// One `launch.toml`. Its texts are Jinja templates over a [`Situation`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LaunchProfile {
    #[serde(skip)]
    pub name: &'static str,
    programs: Vec<String>,
    packages: Vec<String>,
    runners: Vec<String>,
    runner_flags: Vec<String>,
    model_flags: Vec<String>,
    /// Where its settings name the model, as a JSON pointer.
    model_setting: Option<String>,
    /// A model is named as `PROVIDER/MODEL`.
    models_have_provider: bool,
    /// What is taken out of the user's command line: flags without a value, and flags with one.
    dropped_switches: Vec<String>,
    dropped_flags: Vec<String>,
    /// Its settings files, the weakest first. A relative one may also be in a folder above.
    reads: Vec<String>,
    arguments_go: Place,
    pub login: Option<Login>,
    pub overlay: Option<Overlay>,
    /// Names for expressions, each of which may use those before it.
    #[serde(rename = "let")]
    definitions: toml::Table,
    tell: Vec<Telling>,
    /// Files to write into the situation's folder.
    files: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    #[default]
    First,
    Last,
}

/// The signs that the user is signed in, any one of which will do.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    /// The API of the server that it is for.
    pub api: String,
    /// The variable whose key the agent would prefer to it.
    pub key: String,
    pub variables: Vec<String>,
    files: Vec<String>,
    /// JSON pointers into its settings.
    pub settings: Vec<String>,
}

/// How the agent takes settings that beat its own files. What the user gives in the same way is kept.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Overlay {
    pub flag: Option<String>,
    pub variable: Option<String>,
    /// It takes the JSON itself, and not a file's path.
    pub inline: bool,
    /// The files that it reads when given none.
    pub defaults: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Telling {
    /// A list. The rest is done for each `item` of it.
    for_each: Option<String>,
    when: Option<String>,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    /// Each is a path into the overlay, and then the value to put there.
    settings: Vec<Vec<String>>,
}

/// All that a profile may go by.
#[derive(Clone, Default, Serialize)]
pub struct Situation {
    /// The proxy's address, without `/v1`.
    pub url: String,
    /// The base URL of the server behind it.
    pub upstream: String,
    /// The model that answers, if Snaffle knows it.
    pub model: Option<String>,
    pub window: Option<u64>,
    pub has_login: bool,
    pub placeholder_key: String,
    /// The agent's own settings, merged.
    pub settings: Value,
    pub env: BTreeMap<String, String>,
    pub home: String,
    /// A private folder that lasts as long as the agent.
    pub folder: String,
}

/// What an agent is to be given.
#[derive(Debug, Default, PartialEq)]
pub struct Launch {
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub overlay: Value,
    /// By their names in the situation's folder.
    pub files: BTreeMap<String, String>,
}

/// The model that the user has chosen in the agent.
#[derive(Default)]
pub struct AskedModel {
    pub provider: Option<String>,
    pub name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the agent's settings are not in a form that its profile knows: {0}")]
pub struct LaunchError(#[from] minijinja::Error);

impl LaunchProfile {
    pub fn all() -> &'static [Self] {
        &PROFILES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.name == name)
    }

    fn fallback() -> &'static Self {
        Self::named(FALLBACK).expect("it is shipped")
    }

    pub fn is_fallback(&self) -> bool {
        self.name == FALLBACK
    }

    pub fn settings_files(&self, situation: &Situation) -> Result<Vec<String>, LaunchError> {
        paths(&self.reads, situation)
    }

    pub fn login_files(&self, situation: &Situation) -> Result<Vec<String>, LaunchError> {
        paths(
            self.login.as_ref().map_or(&[], |login| &login.files),
            situation,
        )
    }
}

fn paths(templates: &[String], situation: &Situation) -> Result<Vec<String>, LaunchError> {
    let scope = Scope::new(situation, &[]);
    let mut paths = templates
        .iter()
        .map(|template| scope.text(template))
        .collect::<Result<Vec<_>, _>>()?;
    paths.retain(|path| !path.is_empty());
    Ok(paths)
}

impl AgentCommand {
    pub fn asked_model(&self, settings: &Value) -> AskedModel {
        let profile = self.profile;
        let in_flags = profile
            .model_flags
            .iter()
            .find_map(|flag| self.value_of(flag));
        let in_settings = || {
            settings
                .pointer(profile.model_setting.as_ref()?)?
                .as_str()
                .map(str::to_owned)
        };
        let Some(model) = in_flags.or_else(in_settings) else {
            return AskedModel::default();
        };
        match model.split_once('/') {
            Some((provider, name)) if profile.models_have_provider => AskedModel {
                provider: Some(provider.into()),
                name: Some(name.into()),
            },
            _ => AskedModel {
                provider: None,
                name: Some(model),
            },
        }
    }

    /// `overlay` is what the user already gives the agent by its profile's [`Overlay`].
    pub fn launch(&self, situation: &Situation, overlay: Value) -> Result<Launch, LaunchError> {
        let mut scope = Scope::new(situation, &self.own_arguments());
        let asked = self.asked_model(&situation.settings);
        scope.define("asked_provider", asked.provider.into());
        scope.define("asked_model", asked.name.into());
        for (name, expression) in &self.profile.definitions {
            scope.define(
                name,
                scope.evaluate(expression.as_str().unwrap_or_default())?,
            );
        }

        let mut launch = Launch {
            overlay,
            ..Launch::default()
        };
        for telling in &self.profile.tell {
            for item in scope
                .evaluate(telling.for_each.as_deref().unwrap_or("[none]"))?
                .try_iter()?
            {
                scope.define("item", item);
                if scope
                    .evaluate(telling.when.as_deref().unwrap_or("true"))?
                    .is_true()
                {
                    telling.add_to(&mut launch, &scope)?;
                }
            }
        }
        for (name, template) in &self.profile.files {
            launch.files.insert(name.clone(), scope.text(template)?);
        }
        Ok(launch)
    }
}

impl Telling {
    fn add_to(&self, launch: &mut Launch, scope: &Scope) -> Result<(), minijinja::Error> {
        for argument in &self.arguments {
            launch.arguments.push(scope.text(argument)?);
        }
        for (name, value) in &self.variables {
            launch.variables.insert(name.clone(), scope.text(value)?);
        }
        for (value, path) in self
            .settings
            .iter()
            .filter_map(|setting| setting.split_last())
        {
            let mut place = &mut launch.overlay;
            for key in path {
                place = enter(place, &scope.json(key)?);
            }
            *place = scope.json(value)?;
        }
        Ok(())
    }
}

/// The item or field `key` of `holder`. A field is made if it is missing.
fn enter<'v>(holder: &'v mut Value, key: &Value) -> &'v mut Value {
    if let Some(index) = key
        .as_u64()
        .map(|index| index as usize)
        .filter(|index| holder.get(index).is_some())
    {
        return &mut holder[index];
    }
    if !holder.is_object() {
        *holder = Value::Object(serde_json::Map::new());
    }
    &mut holder[key.as_str().unwrap_or_default()]
}
