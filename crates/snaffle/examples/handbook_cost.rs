//! What a handbook costs, beside a bare parse of the same files on the same threads.
//!
//! `cargo run --release --example handbook_cost -- SCRATCH_COPY_OF_A_TREE`. It appends a line to one of the files.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use snaffle_handbook::{Handbook, MAX_FILE_BYTES, Without, source_files};

fn main() -> anyhow::Result<()> {
    let root = PathBuf::from(std::env::args().nth(1).ok_or_else(|| anyhow::anyhow!("name a source tree"))?);
    let (store, (files, _)) = (tempfile::tempdir()?, source_files(&root));
    let threads = std::thread::available_parallelism()?.get();
    let parse = |first: usize| -> usize {
        let texts = files
            .iter()
            .skip(first)
            .step_by(threads)
            .filter_map(|(path, language)| Some((std::fs::read_to_string(root.join(path)).ok()?, language)));
        texts
            .filter(|(text, _)| text.len() as u64 <= MAX_FILE_BYTES)
            .filter_map(|(text, language)| language.parse(&text).map(|_| text.lines().count()))
            .sum()
    };
    let started = Instant::now();
    let lines: usize = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || parse(first))).collect();
        workers.into_iter().filter_map(|worker| worker.join().ok()).sum()
    });
    let bare = started.elapsed();

    let started = Instant::now();
    let mut handbook = Handbook::open(&root, Some(store.path()))?;
    let build = started.elapsed();
    println!(
        "{lines} lines: a bare parse takes {bare:.2?}, and a build {build:.2?} ({:.2} times)",
        build.div_duration_f64(bare)
    );
    let time = |what: &str, work: &mut dyn FnMut() -> anyhow::Result<()>| {
        let started = Instant::now();
        work().map(|()| {
            println!("{what}: {:.2?}, 1/{:.0} of a build", started.elapsed(), build.div_duration_f64(started.elapsed()))
        })
    };
    writeln!(std::fs::OpenOptions::new().append(true).open(root.join(&files[files.len() / 2].0))?)?;
    time("a resync after one edit", &mut || Ok(handbook.resync()?))?;
    time("a query", &mut || {
        handbook.resync()?;
        std::hint::black_box(handbook.locate("stop retrying after a rate limit error", Without::default()));
        Ok(())
    })?;
    time("opening it in a new process", &mut || Ok(Handbook::open(&root, Some(store.path())).map(drop)?))?;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}
