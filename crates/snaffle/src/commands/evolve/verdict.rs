//! A verdict with the figures behind it, as `evolve` and `certify` give it.

use serde::Serialize;
use snaffle_core::{Grant, Harness};
use snaffle_evolve::{Certificate, Doubt, Evolution, Objective, Paired, Side, Verdict};

use crate::exit::Status;
use crate::output::counted;
use crate::page::{MarkdownArgs, Page};
use crate::spending::money;

/// The flags of the commands that give a verdict.
#[derive(clap::Args)]
pub struct VerdictArgs {
    /// What to improve. `cost` wants fewer tokens, with success within 10 points
    #[arg(long, value_parser = ["success", "cost"], default_value = "success")]
    objective: String,
    #[command(flatten)]
    harm: HarmArgs,
    /// Exit with status 1 unless the verdict is `certified`
    #[arg(long)]
    require_certified: bool,
    #[command(flatten)]
    pub markdown: MarkdownArgs,
}

#[derive(clap::Args)]
pub struct HarmArgs {
    /// How many successes one wrong write cancels. By default the suite's `harm_weight`, or 3
    #[arg(long, value_name = "W", value_parser = harm_weight)]
    pub harm_weight: Option<f64>,
}

fn harm_weight(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|weight| (0.0..=1000.0).contains(weight))
        .ok_or("it must be a number from 0 to 1000")
}

impl VerdictArgs {
    pub fn apply(&self, evolution: &mut Evolution) {
        if self.objective == "cost" {
            evolution.objective = Objective::Cost;
        }
        if let Some(weight) = self.harm.harm_weight {
            evolution.harm_weight = weight;
        }
    }

    pub fn status(&self, verdict: Verdict) -> Status {
        if self.require_certified && verdict != Verdict::Certified {
            Status::CheckFailed
        } else {
            Status::Done
        }
    }
}

#[derive(Serialize)]
pub struct Judged {
    pub verdict: Verdict,
    pub test: Test,
    pub env: String,
    pub model: String,
    /// What the model's server calls it.
    pub reported_model: Option<String>,
    pub grants: Vec<Grant>,
    /// The flags that decided what the model was sent.
    pub deployment: serde_json::Map<String, serde_json::Value>,
    pub harness_version: String,
    pub baseline_version: String,
    pub seconds: u64,
    pub spent: snaffle_model::Spent,
    pub certificate: Certificate,
}

#[derive(Serialize)]
pub struct Test {
    pub tasks: usize,
    before: usize,
    pub after: usize,
    points: f64,
    interval: (f64, f64),
    score_points: f64,
    score_interval: (f64, f64),
    pub paired: Paired,
}

impl From<Paired> for Test {
    fn from(paired: Paired) -> Self {
        Self {
            tasks: paired.tasks,
            before: paired.before.successes,
            after: paired.after.successes,
            points: paired.points(),
            interval: paired.interval(),
            score_points: paired.score_points(),
            score_interval: paired.score_interval(),
            paired,
        }
    }
}

impl Judged {
    pub async fn new(
        evolution: &Evolution,
        harness: &Harness,
        certificate: Certificate,
        test: Paired,
        seconds: u64,
    ) -> Self {
        let mut deployment = evolution.runner.deployment.clone();
        // These concern only the search, so serving the harness without them changes nothing.
        deployment
            .grants
            .retain(|grant| ![Grant::EditSource, Grant::Unconfined].contains(grant));
        Self {
            reported_model: evolution
                .runner
                .model_identity()
                .await
                .map(|identity| identity.label),
            deployment: deployment.describe(),
            verdict: certificate.verdict,
            test: Test::from(test),
            env: evolution.env.name().to_owned(),
            model: evolution.runner.model_name().to_owned(),
            grants: evolution.runner.deployment.grants.iter().copied().collect(),
            harness_version: harness.version().to_owned(),
            baseline_version: evolution.baseline.version().to_owned(),
            seconds,
            spent: evolution
                .runner
                .loader
                .meter
                .as_ref()
                .map(|meter| meter.spent())
                .unwrap_or_default(),
            certificate,
        }
    }

    pub fn write_heading(&self, page: &mut Page) {
        page.heading(&format!("{} on {}", self.model, self.env));
        if !self.grants.is_empty() {
            page.line(&format!(
                "Grants: {}.",
                self.grants
                    .iter()
                    .map(Grant::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            ));
        }
    }

    /// `tasks` is what to call the tasks that judged it.
    pub fn write_verdict(&self, page: &mut Page, tasks: &str) {
        let certificate = &self.certificate;
        if certificate.doubt == Some(Doubt::Unchanged) {
            page.line(
                "Not proven: nothing has changed from the baseline, so no attempt was spent.",
            );
            return;
        }
        let word = if self.verdict == Verdict::Certified {
            "Certified"
        } else {
            "Not proven"
        };
        page.line(&format!(
            "{word}: {} ({}).",
            counts(certificate, tasks),
            evidence(certificate)
        ));
        if let Some(doubt) = certificate.doubt {
            page.line(&explain(doubt, certificate));
        }
        write_sides(page, tasks, &certificate.paired);
    }
}

fn counts(certificate: &Certificate, tasks: &str) -> String {
    let paired = &certificate.paired;
    let mut counts = format!(
        "it scores higher on {} and lower on {} of {} {tasks}",
        paired.better, paired.worse, paired.tasks
    );
    if certificate.trials > 1 {
        counts += &format!(", each played {} times", certificate.trials);
    }
    if certificate.objective == Objective::Cost {
        counts += &format!(", and takes fewer tokens on {}", paired.cheaper);
    }
    counts
}

fn evidence(certificate: &Certificate) -> String {
    let Certificate {
        e_value,
        threshold,
        p_threshold,
        attempt,
        ..
    } = certificate;
    let evidence = match certificate.p {
        Some(p) if p <= *p_threshold || e_value < threshold => {
            let p = if p < 0.0001 {
                "p < 0.0001".to_owned()
            } else {
                format!("p = {p:.4}")
            };
            format!("{p}, needs {p_threshold:.4}")
        }
        _ => format!("e-value {e_value:.1}, needs {threshold:.0}"),
    };
    if *attempt > 1 {
        format!("{evidence} on attempt {attempt} at these tasks")
    } else {
        evidence
    }
}

fn explain(doubt: Doubt, certificate: &Certificate) -> String {
    let paired = &certificate.paired;
    match (doubt, certificate.more_tasks) {
        (Doubt::Worse, _) => {
            "It is significantly worse than the baseline, so more tasks would not help.".to_owned()
        }
        (Doubt::Errors, _) => {
            "Errors remain, and count against it until they are played to a score.".to_owned()
        }
        (Doubt::Harm, _) => {
            format!(
                "It adds {}, which outweighs its gain.",
                counted(paired.harm() as usize, "wrong write")
            )
        }
        (_, Some(more)) => format!("About {} would settle it.", counted(more, "more task")),
        (Doubt::TooFewTasks, None) => {
            "It is ahead, but these tasks are too few to tell that from chance.".to_owned()
        }
        _ => {
            let (_, high) = paired.score_interval();
            format!(
                "It is not ahead on these tasks. A gain of up to {:.0} points would take more tasks to rule out.",
                high.max(1.0)
            )
        }
    }
}

/// Successes, harm, tokens and money side by side, then what they add up to.
pub fn write_sides(page: &mut Page, tasks: &str, paired: &Paired) {
    if paired.tasks > 0 {
        let row = |name: &str, side: &Side| {
            let episodes = side.episodes as u64;
            [
                name.to_owned(),
                format!("{}/{episodes}", side.successes),
                format!("{:.2}", side.reward / episodes as f64),
                side.wrong_writes.to_string(),
                side.crashes.to_string(),
                (side.input_tokens / episodes).to_string(),
                (side.output_tokens / episodes).to_string(),
                side.cost
                    .map(|cost| money(cost / episodes as f64))
                    .unwrap_or_default(),
            ]
        };
        let cost = if paired.before.cost.or(paired.after.cost).is_some() {
            "cost/task"
        } else {
            ""
        };
        let header = [
            tasks,
            "solved",
            "reward",
            "wrong writes",
            "crashes",
            "tokens in/task",
            "tokens out/task",
            cost,
        ];
        page.table(
            header,
            [row("before", &paired.before), row("after", &paired.after)],
        );
        write_gain(page, paired);
    }
    if let Some(cause) = &paired.first_crash {
        page.line(&format!("The first crash after: {cause}"));
    }
    if let Some(cause) = &paired.first_error {
        page.line(&format!(
            "{} had an error, which the same command retries. {cause}",
            counted(paired.errors, "task")
        ));
    }
    page.gap();
}

fn write_gain(page: &mut Page, paired: &Paired) {
    let gain = |points: f64, (low, high): (f64, f64)| {
        format!("{points:+.1} points (95% interval {low:+.1} to {high:+.1})")
    };
    let mut line = format!(
        "{}; won {}, lost {}",
        gain(paired.points(), paired.interval()),
        paired.won.len(),
        paired.lost.len()
    );
    if !paired.lost.is_empty() {
        line += &format!(": {}", paired.lost.join(", "));
    }
    page.line(&line);
    if paired.before.wrong_writes + paired.after.wrong_writes > 0 {
        let score = gain(paired.score_points(), paired.score_interval());
        page.line(&format!(
            "With a wrong write cancelling {} successes: {score}",
            paired.harm_weight
        ));
    }
}
