//! A diagnosis, for a terminal.

use std::path::Path;

use snaffle_evolve::{Example, Flagged, Group, Report, Suggestions, Waste};

use super::Totals;
use super::judging::Judged;
use crate::output::{self, counted, plain};

const TOOLS_SHOWN: usize = 4;

pub fn describe(totals: &Totals, report: &Report, judged: Option<&Judged>, top: usize) -> String {
    let Totals {
        episodes,
        failures,
        successes,
        unscored,
    } = *totals;
    let mut lines = vec![format!(
        "{}: {failures} failed, {successes} succeeded, {unscored} have no score.",
        counted(episodes, "episode")
    )];
    lines.extend(judged.map(Judged::describe));
    if failures > 0 {
        lines.push(match successes {
            0 => {
                "\nThere is no success to compare with, so signs are ranked by how common they are."
                    .into()
            }
            _ => "\nWhat failures show more often than successes:".into(),
        });
        lines.extend(
            (1..)
                .zip(&report.groups)
                .take(top)
                .map(|(rank, group)| describe_group(rank, group, totals)),
        );
        lines.extend(left_out(report.groups.len(), top));
        let unexplained = report
            .unexplained
            .as_ref()
            .map_or(0, |group| group.episodes);
        lines.push(format!(
            "\n{unexplained} of the failures show none of these signs."
        ));
    }
    if !report.waste.is_empty() {
        lines.push("\nWhat the episodes without a score waste:".into());
        lines.extend(
            (1..)
                .zip(&report.waste)
                .take(top)
                .map(|(rank, waste)| describe_waste(rank, waste)),
        );
        lines.extend(left_out(report.waste.len(), top));
    } else if unscored > 0 {
        lines.push("\nThe episodes without a score show no failed call, loop, bulky result or unverified edit.".into());
    }
    lines.join("\n")
}

fn left_out(signs: usize, top: usize) -> Option<String> {
    (signs > top).then(|| {
        format!(
            "\n{} not shown; see --top.",
            counted(signs - top, "weaker sign")
        )
    })
}

fn describe_group(rank: usize, group: &Group, totals: &Totals) -> String {
    let mut tools: Vec<(&String, &usize)> = group.tools.iter().collect();
    tools.sort_by_key(|(_, failures)| std::cmp::Reverse(**failures));
    let tools: Vec<String> = tools
        .iter()
        .take(TOOLS_SHOWN)
        .map(|(tool, failures)| format!("{} ({failures})", plain(tool)))
        .collect();
    format!(
        "\n{rank}. {} [{}]\n   {} of {} failures ({}), {} of {} successes{}\n   rule: {}{}",
        plain(&group.kind),
        group.cause,
        group.episodes,
        totals.failures,
        counted(group.tasks, "task"),
        group.successes,
        totals.successes,
        if tools.is_empty() {
            String::new()
        } else {
            format!("\n   tools: {}", tools.join(", "))
        },
        group.remedy,
        describe_examples(&group.examples),
    )
}

fn describe_waste(rank: usize, waste: &Waste) -> String {
    format!(
        "\n{rank}. {} [{}]\n   {}: {} in {}\n   rule: {}{}",
        plain(&waste.kind),
        waste.cause,
        counted(waste.tokens as usize, "token"),
        counted(waste.times, "time"),
        counted(waste.episodes, "episode"),
        waste.remedy,
        describe_examples(&waste.examples),
    )
}

fn describe_examples(examples: &[Example]) -> String {
    let line = |example: &Example| {
        format!(
            "\n   {}, step {}: {}",
            plain(&example.task),
            example.step,
            plain(&example.detail)
        )
    };
    examples.iter().take(2).map(line).collect()
}

pub fn describe_suggestions(found: &Suggestions, out: &Path) -> String {
    let row = |name: &str, counts: Flagged, fate: &str| {
        [
            plain(name),
            counts.failures.to_string(),
            counts.successes.to_string(),
            counts.unscored.to_string(),
            fate.to_owned(),
        ]
    };
    let mut rows = vec![row("episodes", found.episodes, "")];
    for suggestion in &found.suggestions {
        let fate = suggestion
            .dropped
            .map_or("kept".into(), |reason| format!("dropped: {reason}"));
        rows.push(row(&suggestion.name, suggestion.held_out, &fate));
    }
    rows.push(row("any of them", found.held_out, "kept or dropped"));
    let out = out.display();
    let next = match found
        .suggestions
        .iter()
        .filter(|suggestion| suggestion.dropped.is_none())
        .count()
    {
        0 => format!("No rule held, so {out} has no new one."),
        rules => {
            format!(
                "Wrote {} to {out}. See where they fire: snaffle replay --harness {out}",
                counted(rules, "suggestion")
            )
        }
    };
    format!(
        "\nSuggestions, each counted on the tasks that it was not fitted on ({} folds):\n{}\n\n{next}",
        found.folds,
        output::table(
            [
                "",
                "failures flagged",
                "successes disturbed",
                "unscored",
                ""
            ],
            rows
        )
    )
}
