use schemars::JsonSchema;
use serde::Deserialize;

use super::{Guidance, Progress, Regulate};
use crate::facts::{Context, Exchange};
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Ends the episode after a call of one of `tools`, when `when` holds: the work is done, and a weak model that
/// goes on can only undo it. The client gets its `message`, or else "Done."
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stop {
    /// Stop after a failed call too.
    #[serde(default)]
    on_failure: bool,
}

impl Mechanism for Stop {
    const NAME: &str = "stop";
    const EXAMPLE: &str = r#"tools = ["cancel_booking", "hand_over"]
message = "The request has been handled.""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Regulation(Box::new(self)))
    }
}

impl Regulate for Stop {
    fn regulate(&self, _: &Context, exchange: &Exchange, _: Progress) -> Answer<Guidance> {
        if !exchange.failed() {
            return Ok(Some(Guidance::Stop("Done.".into())));
        }
        Ok(self
            .on_failure
            .then(|| Guidance::Stop("That did not succeed.".into())))
    }
}
