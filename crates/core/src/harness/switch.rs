//! `[[switch]]`: turning rules, skills and hooks off without editing them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::rule::{Mode, Rule};
use crate::Layer;
use crate::pattern::Globs;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Switch {
    /// The ids that it covers, such as `skill:*`. By default, all. The last switch that covers a rule decides.
    rules: Option<Globs>,
    /// The layer that it covers. By default, all.
    layer: Option<Layer>,
    /// The models that it is for. By default, all.
    models: Option<Globs>,
    /// `off`, `observe`, or `apply` to undo an earlier switch.
    pub mode: Mode,
    /// Why. It is shown with what an observing rule would have done.
    reason: Option<String>,
}

impl Switch {
    pub fn covers(&self, rule: &Rule, model: &str) -> bool {
        self.rules
            .as_ref()
            .is_none_or(|rules| rules.matches(&rule.id))
            && self
                .layer
                .is_none_or(|layer| rule.behaviour.layer() == Some(layer))
            && self
                .models
                .as_ref()
                .is_none_or(|models| models.matches(model))
    }

    pub fn reason(&self) -> String {
        self.reason
            .clone()
            .unwrap_or_else(|| "only observing".into())
    }
}
