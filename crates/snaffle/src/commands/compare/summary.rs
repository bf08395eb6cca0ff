//! A comparison, for people.

use snaffle_core::Grant;
use snaffle_evolve::{Cell, Failure, Findings, Role, Side};

use crate::output::counted;
use crate::page::Page;
use crate::spending::money;

pub(super) fn write(
    page: &mut Page,
    findings: &Findings,
    grants: &[Grant],
    removed_tasks: &[String],
) {
    for cells in findings
        .cells
        .chunk_by(|a, b| (&a.env, &a.model) == (&b.env, &b.model))
    {
        page.heading(&format!("{} on {}", cells[0].model, cells[0].env));
        let is_priced = cells
            .iter()
            .any(|cell| cell.before.totals.cost.or(cell.after.totals.cost).is_some());
        let cost = if is_priced { "cost each" } else { "" };
        let header = [
            "",
            "solved",
            "points",
            "95% interval",
            "won/lost",
            "wrong writes",
            "score",
            "p ",
            "tokens each",
            cost,
        ];
        page.table(header, cells.iter().map(row));
        for cell in cells.iter().filter(|cell| cell.role == Role::Harness) {
            write_details(page, cell);
        }
    }
    page.gap();
    let grants: Vec<String> = grants.iter().map(ToString::to_string).collect();
    let weight = findings.cells.first().map_or(0.0, |cell| cell.harm_weight);
    page.line(&format!(
        "The score is in points, with a wrong write cancelling {weight} successes. * marks a change in it that is \
         significant at 5% after Holm's correction. Grants: {}.",
        if grants.is_empty() { "none".into() } else { grants.join(", ") }
    ));
    if !removed_tasks.is_empty() {
        let removed = counted(removed_tasks.len(), "task");
        page.line(&format!(
            "Not compared, since only the baseline has them: {removed} ({}).",
            removed_tasks.join(", ")
        ));
    }
    if findings.passes() {
        page.line("Passed: nothing is significantly worse than the baseline.");
    }
    for cell in &findings.cells {
        for failure in &cell.failures {
            page.line(&format!(
                "Failed: {}, with {} on {}: {}.",
                cell.after.name,
                cell.model,
                cell.env,
                explain(*failure, cell)
            ));
        }
    }
}

fn p_in_words(p: f64) -> String {
    if p < 0.001 {
        "< 0.001".to_owned()
    } else {
        format!("= {p:.3}")
    }
}

fn explain(failure: Failure, cell: &Cell) -> String {
    match failure {
        Failure::Worse if cell.errors > 0 => {
            format!(
                "the score is significantly lower if each error hides a loss (p {})",
                p_in_words(cell.p_corrected)
            )
        }
        Failure::Worse => format!(
            "the score is significantly lower (p {})",
            p_in_words(cell.p_corrected)
        ),
        Failure::MoreWrongWrites => format!(
            "wrong writes rise from {} to {} (p {})",
            cell.before.totals.wrong_writes,
            cell.after.totals.wrong_writes,
            p_in_words(cell.harm_p_corrected)
        ),
        Failure::TooLittleRan
            if cell.tasks > 0 && cell.after.totals.crashes == cell.after.totals.episodes =>
        {
            "too little ran to tell, since the agent crashed in every episode".to_owned()
        }
        Failure::TooLittleRan if cell.errors > 0 => {
            format!(
                "too little ran to tell, since {} of {} tasks had an error",
                cell.errors,
                cell.tasks + cell.errors
            )
        }
        Failure::TooLittleRan => {
            format!(
                "too little ran to tell, since no loss is significant on {}",
                counted(cell.tasks, "task")
            )
        }
    }
}

fn label(cell: &Cell) -> String {
    match cell.role {
        Role::SameTwice => format!("control: {} again", cell.before.name),
        Role::Retrying => format!("control: {} over {}", cell.after.name, cell.before.name),
        Role::Idle => format!("control: idle model, {}", cell.after.name),
        Role::WithoutLayer | Role::WithoutRule => format!("  {}", cell.after.name),
        _ => cell.after.name.clone(),
    }
}

fn row(cell: &Cell) -> [String; 10] {
    let before = &cell.before.totals;
    let after = &cell.after.totals;
    let (low, high) = cell.interval;
    let episodes = after.episodes.max(1) as u64;
    let cost = |side: &Side| {
        side.cost
            .map_or("?".to_owned(), |cost| money(cost / episodes as f64))
    };
    [
        label(cell),
        format!(
            "{} → {} of {}",
            before.successes, after.successes, after.episodes
        ),
        format!("{:+.1}", cell.points),
        format!("{low:+.1} to {high:+.1}"),
        format!("{}/{}", cell.won.len(), cell.lost.len()),
        format!("{} → {}", before.wrong_writes, after.wrong_writes),
        format!("{:+.1}", cell.score_points),
        format!(
            "{:.3}{}",
            cell.p_corrected,
            if cell.significant { "*" } else { " " }
        ),
        format!(
            "{} → {}",
            before.tokens() / episodes,
            after.tokens() / episodes
        ),
        if before.cost.or(after.cost).is_some() {
            format!("{} → {}", cost(before), cost(after))
        } else {
            String::new()
        },
    ]
}

fn write_details(page: &mut Page, cell: &Cell) {
    let name = &cell.after.name;
    if !cell.lost.is_empty() {
        page.line(&format!("{name} lost: {}", cell.lost.join(", ")));
    }
    let before = &cell.before.totals;
    let after = &cell.after.totals;
    if before.crashes + after.crashes > 0 {
        page.line(&format!(
            "Episodes in which the agent crashed or hung: {} → {}",
            before.crashes, after.crashes
        ));
    }
    if let Some(cause) = &cell.first_crash {
        page.line(&format!("The first crash of {name}: {cause}"));
    }
    if let Some(cause) = &cell.first_error {
        page.line(&format!(
            "{} had an error, which the same command retries. {cause}",
            counted(cell.errors, "task")
        ));
    }
    if let ([_, .., before], [_, .., after]) = (&cell.before.pass_k[..], &cell.after.pass_k[..]) {
        page.line(&format!(
            "pass^{}: {before:.2} → {after:.2}",
            cell.after.pass_k.len()
        ));
    }
    for stratum in cell.strata.iter().filter(|stratum| stratum.tasks > 0) {
        page.line(&format!(
            "{:+.1} points on the {} tasks that the baseline {} solves",
            stratum.points, stratum.tasks, stratum.solved
        ));
    }
    let mut rules = Vec::new();
    for rule in cell.rules.iter().filter(|rule| rule.fired > 0) {
        let obeyed = if rule.told == 0 {
            "-".into()
        } else {
            format!("{}/{}", rule.obeyed, rule.told)
        };
        rules.push([
            rule.rule.clone(),
            rule.offered.to_string(),
            rule.fired.to_string(),
            obeyed,
        ]);
    }
    if !rules.is_empty() {
        page.table(
            [&format!("rules of {name}"), "offered", "fired", "obeyed"],
            rules,
        );
    }
}
