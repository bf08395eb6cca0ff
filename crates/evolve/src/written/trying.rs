//! The `try` command in a proposer's folder. It speaks through two files, since a coding agent's own sandbox may
//! give its commands no network.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use snaffle_harness::read_harness_files;
use snaffle_runner::Fault;

use super::brief;
use crate::Workbench;
use crate::search::{Moved, Tried};

const POLL_EVERY: Duration = Duration::from_millis(100);

/// Asks by adding a line to one file. Each line of the answer begins with the number of the question, and then a
/// space for the summary, `+` for the transcripts or `.` for the end.
pub(super) const SCRIPT: &str = r#"#!/bin/sh
cd "$(dirname "$0")" || exit 1
echo >> .try-questions
number=$(($(wc -l < .try-questions)))
until grep -q "^$number\.$" .try-answers; do sleep 1; done
sed -n "s/^$number+//p" .try-answers > "try-$number.txt"
sed -n "s/^$number //p" .try-answers
echo "The transcripts are in try-$number.txt."
"#;

/// Both files are opened before the proposer starts, so that it cannot put a link in their place.
pub(super) struct TryFiles {
    questions: File,
    answers: File,
    harness: PathBuf,
}

impl TryFiles {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            questions: File::create_new(folder.join(".try-questions"))?,
            answers: File::create_new(folder.join(".try-answers"))?,
            harness: folder.join("harness"),
        })
    }

    /// Answers until something fails.
    pub async fn serve(
        mut self,
        workbench: &Workbench<'_>,
    ) -> Result<std::convert::Infallible, Fault> {
        let broken =
            |error: io::Error| Fault::new(format!("cannot answer the proposer's try: {error}"));
        let mut number = 0;
        loop {
            if self.questions.read(&mut [0]).map_err(broken)? == 0 {
                tokio::time::sleep(POLL_EVERY).await;
                continue;
            }
            number += 1;
            let tried = match read_harness_files(&self.harness, false) {
                Ok(files) => workbench.try_out(files).await?,
                Err(error) => Tried::Refused(error.to_string()),
            };
            self.answers
                .write_all(answer(number, &tried, workbench.left()).as_bytes())
                .map_err(broken)?;
        }
    }
}

fn answer(number: usize, tried: &Tried, left: usize) -> String {
    let (mut summary, transcripts) = match tried {
        Tried::Refused(reason) => (format!("Not played: {reason}.\n"), String::new()),
        Tried::Played { paired, episodes } => {
            let won = paired.won.len();
            let lost = paired.lost.len();
            let harm = paired.harm();
            let before = paired.before.tokens();
            let after = paired.after.tokens();
            let totals = format!(
                "Won {won}, lost {lost}, wrong writes {harm:+}, tokens {before} -> {after} with the unchanged tasks.\n"
            );
            (
                totals + &episodes.iter().map(line).collect::<String>(),
                transcripts(episodes),
            )
        }
    };
    summary += &format!("This round has {left} episodes left to try with.");
    let summary = summary.lines().map(|line| format!("{number} {line}\n"));
    let transcripts = transcripts.lines().map(|line| format!("{number}+{line}\n"));
    summary
        .chain(transcripts)
        .chain([format!("{number}.\n")])
        .collect()
}

fn line(moved: &Moved) -> String {
    let before = if moved.was_solved { "solved" } else { "failed" };
    format!(
        "- {}: {before} before, now {}\n",
        moved.episode.task,
        brief::result(&moved.episode)
    )
}

/// What an edit did to each episode that it played. The tasks that it lost come first, and then those that still fail.
pub(super) fn transcripts(episodes: &[Moved]) -> String {
    let mut ordered: Vec<&Moved> = episodes.iter().collect();
    ordered.sort_by_key(|moved| (moved.episode.is_flawless(), !moved.was_solved));
    let section = |moved: &Moved| {
        let before = if moved.was_solved { "Solved" } else { "Failed" };
        format!(
            "## {before} without the edit. With it, {}\n",
            brief::whole_transcript(&moved.episode)
        )
    };
    ordered.into_iter().map(section).collect()
}
