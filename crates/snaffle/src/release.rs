//! The harnesses that `serve` reads from their folders, at its start and again at each reload.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use snaffle_benchmarks::{load_harness, shipped_harness};
use snaffle_core::Harness;
use snaffle_evolve::DEFAULT_HARM_WEIGHT;
use snaffle_harness::CANARY_FILE;
use snaffle_proxy::{CanaryPlan, Release, ReleaseSource, Settings};

use crate::args::warn_of_missing_grants;
use crate::{certificate, output};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Trying a candidate")]
pub struct CandidateArgs {
    /// Give a share of new sessions to this harness, until their rewards promote it or roll it back
    #[arg(long, value_name = "DIR", conflicts_with = "observe")]
    canary: Option<String>,
    /// That share. It may be changed while the canary runs
    #[arg(long, value_name = "SHARE", default_value_t = 0.5, value_parser = share, requires = "canary")]
    canary_share: f64,
    /// How many successes one wrong write cancels
    #[arg(long, value_name = "WEIGHT", default_value_t = DEFAULT_HARM_WEIGHT, value_parser = weight, requires = "canary")]
    harm_weight: f64,
    /// Show every turn to this harness too, and count where it would have stepped in
    #[arg(long, value_name = "DIR")]
    shadow: Option<String>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.001..=0.999).contains(share))
        .ok_or("it must be a number from 0.001 to 0.999")
}

fn weight(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|weight| (0.0..=1000.0).contains(weight))
        .ok_or("it must be a number from 0 to 1000")
}

fn load(name: &str) -> Result<Arc<Harness>, String> {
    load_harness(name)
        .map(Arc::new)
        .map_err(|error| error.to_string())
}

impl CandidateArgs {
    /// `live` names the harness that `settings` has.
    pub fn source(self, live: String, settings: &Settings) -> ReleaseSource {
        let settings = settings.clone();
        Arc::new(move || {
            let harness = load(&live)?;
            let canary = self
                .canary
                .as_deref()
                .map(|name| self.plan(name, &harness, &settings))
                .transpose()?
                .flatten();
            let shadow = self.shadow.as_deref().map(load).transpose()?;
            if harness.version() != settings.deployment.harness.version() {
                let mut changed = settings.clone();
                changed.deployment.harness = harness.clone();
                warn_of_missing_grants(&harness, &settings.deployment.grants);
                certificate::hold_against(&live, &mut changed);
            }
            Ok(Release {
                live: harness,
                canary,
                shadow,
            })
        })
    }

    fn plan(
        &self,
        name: &str,
        live: &Harness,
        settings: &Settings,
    ) -> Result<Option<CanaryPlan>, String> {
        let candidate = load(name)?;
        if candidate.version() == live.version() {
            output::warn(format!(
                "{name} is the same as the live harness, so no canary runs"
            ));
            return Ok(None);
        }
        warn_of_missing_grants(&candidate, &settings.deployment.grants);
        let folder = shipped_harness(name).is_none().then(|| PathBuf::from(name));
        let on_verdict = Arc::new(move |certificate: &Value| {
            if let Some(Err(error)) = folder
                .as_ref()
                .map(|folder| write_certificate(folder, certificate))
            {
                output::warn(format!(
                    "{CANARY_FILE} was not written: {error}\nhint: GET /v1/snaffle/canary has the certificate"
                ));
            }
        });
        Ok(Some(CanaryPlan {
            candidate,
            share: self.canary_share,
            harm_weight: self.harm_weight,
            on_verdict,
        }))
    }
}

fn write_certificate(folder: &Path, certificate: &Value) -> std::io::Result<()> {
    let path = folder.join(CANARY_FILE);
    let text = format!("{certificate:#}\n");
    // The newest verdict in a folder counts, so an old one must not pass for new.
    if std::fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
        return Ok(());
    }
    let draft = path.with_extension(format!("{}.tmp", std::process::id()));
    std::fs::write(&draft, text)?;
    std::fs::rename(&draft, path)
}

/// From now on, SIGHUP reloads the gateway's harnesses.
#[cfg(unix)]
pub fn reload_on_hangup(gateway: snaffle_proxy::Gateway) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            match tokio::task::block_in_place(|| gateway.reload()) {
                Ok(versions) => output::note(format!("reloaded: {versions}")),
                Err(cause) => output::note(format!(
                    "error: nothing was reloaded, and the old harness still serves: {cause}"
                )),
            }
        }
    });
    Ok(())
}
