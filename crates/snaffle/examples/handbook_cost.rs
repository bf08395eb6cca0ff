//! What a handbook costs without embeddings, beside a bare parse of the same files on the same threads.
//!
//! `cargo run --release --example handbook_cost -- SCRATCH_COPY_OF_A_TREE`. It appends a line to one of the files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use snaffle_handbook::{Handbook, Language, MAX_FILE_BYTES, Without, source_files};

#[derive(Clone, Copy)]
struct Cost {
    elapsed: Duration,
    /// Of all threads. Unlike the elapsed time, it holds on a busy machine.
    processor: Duration,
}

/// Linux counts it in hundredths of a second. Elsewhere it is zero.
fn processor_time() -> Duration {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let after_name = status
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    Duration::from_millis(
        10 * after_name
            .skip(11)
            .take(2)
            .filter_map(|ticks| ticks.parse::<u64>().ok())
            .sum::<u64>(),
    )
}

fn measure<T>(work: impl FnOnce() -> T) -> (T, Cost) {
    let (started, used) = (Instant::now(), processor_time());
    let result = work();
    (
        result,
        Cost {
            elapsed: started.elapsed(),
            processor: processor_time() - used,
        },
    )
}

fn report(what: &str, cost: Cost, bare: Cost) {
    println!(
        "{what}: {:.2?}, and {:.2?} of processor time; {:.2} and {:.2} times a bare parse",
        cost.elapsed,
        cost.processor,
        cost.elapsed.div_duration_f64(bare.elapsed),
        cost.processor.div_duration_f64(bare.processor)
    );
}

/// Parses every file that has a grammar, and counts their lines.
fn parse_all(root: &Path, files: &[(String, Language)]) -> usize {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let parse_file = |(path, language): &(String, Language)| {
        let text = std::fs::read_to_string(root.join(path))
            .ok()
            .filter(|text| text.len() as u64 <= MAX_FILE_BYTES)?;
        language.parse(&text).map(|_| text.lines().count())
    };
    let parse_share = |first: usize| {
        files
            .iter()
            .skip(first)
            .step_by(threads)
            .filter_map(parse_file)
            .sum::<usize>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads)
            .map(|first| scope.spawn(move || parse_share(first)))
            .collect();
        workers
            .into_iter()
            .filter_map(|worker| worker.join().ok())
            .sum()
    })
}

fn main() -> anyhow::Result<()> {
    let root = PathBuf::from(std::env::args().nth(1).context("name a source tree")?);
    let store = tempfile::tempdir()?;
    let (files, _) = source_files(&root);
    let (lines, bare) = measure(|| parse_all(&root, &files));
    report(
        &format!("a bare parse of {} files and {lines} lines", files.len()),
        bare,
        bare,
    );

    let (handbook, build) = measure(|| Handbook::open(&root, Some(store.path())));
    let mut handbook = handbook?;
    report("a build", build, bare);

    let (edited, _) = files
        .get(files.len() / 2)
        .context("the tree has no source file")?;
    writeln!(
        std::fs::OpenOptions::new()
            .append(true)
            .open(root.join(edited))?
    )?;
    let (resynced, cost) = measure(|| handbook.resync());
    resynced?;
    report("a resync after one edit", cost, bare);
    let (_, cost) =
        measure(|| handbook.locate("stop retrying after a rate limit error", Without::default()));
    report("a query", cost, bare);
    let (reopened, cost) = measure(|| Handbook::open(&root, Some(store.path())));
    reopened?;
    report("opening it again", cost, bare);

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    println!(
        "{}",
        status
            .lines()
            .find(|line| line.starts_with("VmHWM"))
            .unwrap_or_default()
    );
    Ok(())
}
