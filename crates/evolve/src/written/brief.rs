//! The evidence, in words. All of it comes from training tasks.

use snaffle_core::{Event, Fate, Layer, Message, shorten};

use crate::{Episode, Evidence, group_failures};

const LINE_CHARS: usize = 400;

pub(super) const SKILL_FORM: &str = "A skill is a file. Its `example` block, if it has one, is shown to the model as real turns:\n\
    ````file skills/NAME/SKILL.md\n---\nname: NAME\ndescription: the words of the requests that it suits\n---\nWhat to do.\n\
    ```example\nuser: A request.\ncall: TOOL {\"ARGUMENT\": \"VALUE\"}\nresult: What came back.\nassistant: Done.\n```\n````\n";

pub(super) fn task(focus: Option<Layer>) -> String {
    let scope = match focus {
        Some(Layer::Contract) => {
            "Change only the contract layer: text added to the system prompt, the task or tool descriptions."
        }
        Some(Layer::Skills) => "Change only the skills layer: procedures and worked examples.",
        Some(Layer::Realization) => {
            "Change only the realization layer: rules that repair or refuse a call before it runs."
        }
        Some(Layer::Regulation) => {
            "Change only the regulation layer: guidance after a result, and when to stop."
        }
        None => {
            "You may change any layer. Make the rules work together, and remove what gets in the way."
        }
    };
    format!(
        "A frozen model works as an agent, behind a harness. Make one small edit to the harness that mends a failure \
         seen in several tasks. {scope} The edit is judged on tasks that you will never see, and is refused if it holds \
         an id, name or answer from one task."
    )
}

fn lines(episode: &Episode) -> impl Iterator<Item = String> {
    let line = |event: &Event| match event {
        Event::Received {
            message: Message::User { text },
            ..
        } => Some(format!("user: {text}")),
        Event::Received {
            message: Message::Assistant(reply),
            ..
        } => Some(format!("model: {reply}")),
        Event::Received { message, .. } | Event::Withheld { message } => {
            Some(format!("result: {}", message.to_text()))
        }
        Event::Generated {
            reply,
            fate: Fate::Vetoed | Fate::Withdrawn,
        } => Some(format!("model (refused): {reply}")),
        Event::Generated { reply, .. } => Some(format!("model: {reply}")),
        Event::Intervention(done) if done.applied => Some(format!(
            "harness, {}: {} {}",
            done.rule, done.effect, done.after
        )),
        _ => None,
    };
    episode.transcript.events().iter().filter_map(line)
}

/// How the scorer judged an episode.
pub(super) fn result(episode: &Episode) -> String {
    let mut result = String::from(if episode.success { "solved" } else { "failed" });
    if episode.wrong_write {
        result += ", with a wrong write";
    }
    if let Some(feedback) = &episode.feedback {
        result += &format!(". The scorer says: {feedback}");
    }
    result
}

/// An episode with nothing cut.
pub(super) fn whole_transcript(episode: &Episode) -> String {
    let turns: String = lines(episode).map(|line| line + "\n").collect();
    format!("task {}: {}\n{turns}", episode.task, result(episode))
}

/// The request and the last lines, since that is where a long conversation is won or lost.
fn excerpt(episode: &Episode, max_lines: usize) -> String {
    let mut lines: Vec<String> = lines(episode).collect();
    if lines.len() > max_lines {
        let left_out = lines.len() + 1 - max_lines;
        lines.splice(1..=left_out, [format!("({left_out} lines left out)")]);
    }
    lines
        .iter()
        .map(|line| shorten(&line.replace('\n', " "), LINE_CHARS) + "\n")
        .collect()
}

/// The findings, the earlier attempts, and up to `contrasts` failures, each beside a success on the same task.
pub(super) fn evidence(evidence: &Evidence, contrasts: usize, max_lines: usize) -> String {
    let mut page = String::new();
    if let Some(policy) = evidence.policy {
        page += &format!("## The owner's policy\n{}\n\n", policy.trim());
    }
    page += "## Tools\n";
    let mut tools: Vec<String> = Vec::new();
    for tool in evidence
        .runs
        .iter()
        .flat_map(|run| &run.tools)
        .map(|tool| format!("- {} {}\n", tool.name, tool.parameters["properties"]))
    {
        if !tools.contains(&tool) {
            tools.push(tool);
        }
    }
    page += &tools.concat();
    page += "\n## Failures, by the number of tasks\n";
    let groups = group_failures(evidence.runs);
    if groups.is_empty() {
        page += "None of the tasks that were played has failed.\n";
    }
    page.extend(groups.iter().map(|group| {
        format!(
            "- {} tasks, {}: {}. Consider {}.\n",
            group.tasks, group.cause, group.kind, group.remedy
        )
    }));
    if !evidence.trials.is_empty() {
        page += "\n## Earlier attempts\n";
    }
    for trial in evidence.trials {
        let outcome = trial
            .paired
            .as_ref()
            .map(|paired| format!(" Won {:?}, lost {:?}.", paired.won, paired.lost))
            .unwrap_or_default();
        page += &format!(
            "- {}: {} ({}).{outcome}\n",
            trial.title,
            if trial.kept { "kept" } else { "refused" },
            trial.reason
        );
    }
    // One of each kind of failure comes before a second of any.
    let mut failures: Vec<&Episode> = evidence
        .runs
        .iter()
        .filter(|run| !run.is_flawless())
        .collect();
    failures.sort_by_key(|run| {
        groups
            .iter()
            .find_map(|group| {
                group
                    .examples
                    .iter()
                    .position(|example| example.task == run.task)
            })
            .unwrap_or(usize::MAX)
    });
    for failure in failures.into_iter().take(contrasts) {
        page += &format!(
            "\n## Task {}: {}\n{}",
            failure.task,
            result(failure),
            excerpt(failure, max_lines)
        );
        let mut known = evidence.solutions.iter().chain(evidence.history);
        if let Some(success) = known.find(|other| {
            other.success && other.task == failure.task && other.system == failure.system
        }) {
            page += &format!("\nThe same task, solved:\n{}", excerpt(success, max_lines));
        }
    }
    page
}
