//! Ranking.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use snaffle_handbook::{Embeddings, Encoder, Handbook, Without};

use crate::support::*;

#[test]
fn a_request_finds_its_site_with_a_reason_within_the_budget() {
    let mut located = Tree::new()
        .open()
        .locate("stop retrying after a rate limit", Without::default());
    assert_eq!(
        located.sites[0].locator.to_string(),
        "net/client.py:2-7 Client.send"
    );
    assert!(located.sites[0].reason.contains("says"), "{located}");
    located.fit(40);
    assert!(!located.sites.is_empty() && located.to_string().len() <= 160);
}

#[test]
fn the_vocabulary_finds_code_that_shares_no_word_with_the_request() {
    let handbook = agent().open();
    let request = "have another go when busy";
    assert_eq!(best(&handbook, request), "lib/one.py:9-16 with_backoff");
    assert!(
        handbook
            .locate(
                request,
                Without {
                    vocabulary: true,
                    ..Without::default()
                }
            )
            .sites
            .is_empty()
    );
}

#[test]
fn spelling_variants_match_in_both_directions() {
    for (code, request) in [
        ("summarize", "summarising"),
        ("normalise", "normalization"),
        ("color", "colours"),
        ("cfg", "configuration"),
    ] {
        let tree = Tree::of(&[
            ("a.py", &format!("def {code}(): pass\n")),
            ("b.py", "def other(): pass\n"),
        ]);
        let located = tree.open().locate(
            request,
            Without {
                vocabulary: true,
                ..Without::default()
            },
        );
        assert_eq!(located.sites[0].locator.name, code);
    }
}

#[test]
fn scripts_and_demos_come_after_the_product_unless_they_are_named() {
    let tree = Tree::new();
    let loud = "def show_rate_limit():\n    print('rate limit', 'backoff after a rate limit')\n";
    for name in ["scripts/limits.py", "net/limits_demo.py"] {
        tree.write(name, loud);
    }
    let handbook = tree.open();
    assert_eq!(
        best(&handbook, "back off after a rate limit"),
        "net/client.py:2-7 Client.send"
    );
    assert!(best(&handbook, "change show_rate_limit").ends_with("show_rate_limit"));
}

#[test]
fn a_long_function_is_cut_to_the_lines_that_matter() {
    let filler = "    count += 1\n".repeat(200);
    let tree = Tree::of(&[(
        "a.py",
        &format!("def work(count):\n{filler}    refund(ticket)\n{filler}"),
    )]);
    let located = tree.open().locate("refund the ticket", Without::default());
    let site = &located.sites[0];
    assert_eq!(
        (
            site.locator.first_line,
            site.locator.last_line,
            site.unit_lines
        ),
        (173, 232, [1, 402])
    );
    assert!(
        located
            .to_string()
            .contains("a.py:173-232 work (part of 1-402)")
    );
}

/// Knows only that a boat is a ferry, and counts the texts of units that it is given.
struct Boats(Arc<AtomicUsize>);

impl Encoder for Boats {
    fn identity(&self) -> &str {
        "boats"
    }

    fn encode(&self, texts: &[&str], _: usize) -> Result<Vec<Vec<f32>>, String> {
        self.0.fetch_add(
            texts.iter().filter(|text| text.contains('(')).count(),
            Ordering::Relaxed,
        );
        let vector = |text: &&str| {
            if text.contains("boat") || text.starts_with("ferry") {
                vec![1.0, 0.0]
            } else {
                vec![0.0, 1.0]
            }
        };
        Ok(texts.iter().map(vector).collect())
    }
}

/// The embeddings, and how many texts they took.
fn embed(handbook: &Handbook) -> (Embeddings, usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let reported = AtomicUsize::new(0);
    let mut embeddings = handbook.embeddings(Box::new(Boats(count.clone()))).unwrap();
    embeddings
        .update(&handbook.unit_texts(), &|done, _| {
            reported.store(done, Ordering::Relaxed)
        })
        .unwrap();
    assert_eq!(
        reported.load(Ordering::Relaxed),
        count.load(Ordering::Relaxed)
    );
    (embeddings, count.load(Ordering::Relaxed))
}

#[test]
fn embeddings_find_by_meaning_and_are_made_once_for_each_content() {
    let tree = Tree::new();
    tree.write("port.py", "def ferry():\n    return 1\n");
    let handbook = tree.open();
    let (embeddings, count) = embed(&handbook);
    assert_eq!(count, handbook.size().units);
    assert!(handbook.locate("boat", Without::default()).sites.is_empty());
    let located = handbook
        .locate_by_meaning("boat", Without::default(), &embeddings)
        .unwrap();
    assert_eq!(
        (&*located.sites[0].locator.name, &*located.sites[0].reason),
        ("ferry", "is close in meaning")
    );

    assert_eq!(embed(&tree.open()).1, 0);
    tree.write(
        "port.py",
        "\n\ndef ferry():\n    return 1\n\ndef tug(): pass\n",
    );
    assert_eq!(embed(&tree.open()).1, 1);
}

#[test]
fn a_cut_off_cache_of_embeddings_loses_only_its_last_record() {
    let tree = Tree::new();
    embed(&tree.open());
    let mut files = tree
        .store_folder()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cache = files
        .find(|path| path.to_string_lossy().contains("vectors-"))
        .unwrap();
    let bytes = std::fs::read(&cache).unwrap();
    std::fs::write(&cache, &bytes[..bytes.len() - 3]).unwrap();
    assert_eq!((embed(&tree.open()).1, embed(&tree.open()).1), (1, 0));
}

#[test]
fn a_setting_that_fits_is_listed_although_many_functions_outrank_it() {
    let tree = Tree::of(&[(
        "defaults.yaml",
        "shell:\n  timeout: 30\nlooks:\n  theme: dark\n",
    )]);
    for number in 0..8 {
        let body = "    process = spawn(shell, command)\n    process.wait(timeout)\n".repeat(5);
        tree.write(
            &format!("shell{number}.py"),
            format!("def run_{number}(command, timeout):\n{body}"),
        );
    }
    let located = tree
        .open()
        .locate("raise the timeout of the shell", Without::default());
    assert!(
        located
            .to_string()
            .contains("Settings: defaults.yaml:2-2 shell.timeout"),
        "{located}"
    );
    assert!(
        located
            .settings
            .iter()
            .all(|site| !site.locator.name.starts_with("looks")),
        "{located}"
    );
}

#[test]
fn a_type_variable_is_no_setting() {
    let code = "Retry = TypeVar('Retry')\nRetries: TypeAlias = int\nMAX_RETRIES = 3\ndef retry(work: Retry):\n    return MAX_RETRIES\n";
    let located = Tree::of(&[("net.py", code)])
        .open()
        .locate("retry more often", Without::default());
    let kind_of = |name: &str| {
        let mut all = located.sites.iter().chain(&located.settings);
        all.find(|site| site.locator.name == name)
            .map(|site| site.locator.kind)
    };
    use snaffle_handbook::Kind::{Constant, Type};
    assert_eq!(
        ["Retry", "Retries", "MAX_RETRIES"].map(kind_of),
        [Some(Type), Some(Type), Some(Constant)],
        "{located}"
    );
}

#[test]
fn small_words_of_a_request_are_no_evidence() {
    let code =
        "def gets_up():\n    'Takes what it gets, and goes up.'\ndef bake():\n    return oven\n";
    let tree = Tree::of(&[("day.py", code)]);
    assert!(best(&tree.open(), "it takes ages until the oven gets hot").contains("bake"));
}
