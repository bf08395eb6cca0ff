//! What a file's path says of it. Paths are from the root, with `/`.

use serde::{Deserialize, Serialize};

const TEST_AND_DOC_FOLDERS: [&str; 17] = [
    "test",
    "tests",
    "__tests__",
    "__mocks__",
    "testdata",
    "test-utils",
    "test_utils",
    "fixtures",
    "e2e",
    "evals",
    "benches",
    "fuzz",
    "example",
    "examples",
    "docs",
    "doc",
    "website",
];
const TEST_ENDINGS: [&str; 8] = [
    "_test", "_tests", ".test", ".test-d", ".spec", ".stories", ".d", ".config",
];
const SCRIPT_FOLDERS: [&str; 10] = [
    "scripts",
    "script",
    "demo",
    "demos",
    "samples",
    "cookbook",
    "playground",
    "notebooks",
    "tutorials",
    "hack",
];
/// At the top of a tree, these hold scripts. Further down, or in a file that is not run, they are the product's own.
const TOP_SCRIPT_FOLDERS: [&str; 5] = ["tools", "utils", "benchmark", "benchmarks", "experiments"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Product,
    /// A script or a demo. It is ranked, but behind the product.
    Script,
    /// Tests, examples and documentation show behaviour, but do not make it.
    Aside,
}

impl Purpose {
    /// `is_run` says whether the file is started as a program.
    pub fn of(path: &str, is_run: bool) -> Self {
        let folders: Vec<&str> = folder_of(path).split('/').collect();
        let stem = name_of(path).rsplit_once('.').map_or("", |(stem, _)| stem);
        let is_test_folder = |folder: &&str| {
            TEST_AND_DOC_FOLDERS.contains(folder)
                || folder.ends_with("-tests")
                || folder.ends_with("_tests")
        };
        if folders.iter().any(is_test_folder)
            || TEST_ENDINGS.iter().any(|ending| stem.ends_with(ending))
            || ["tests", "conftest"].contains(&stem)
            || (stem.starts_with("test_") && path.ends_with(".py"))
        {
            return Self::Aside;
        }
        let is_demo =
            stem.split(['_', '-', '.']).any(|word| word == "demo") || stem.starts_with("example_");
        if is_demo
            || folders.iter().any(|folder| SCRIPT_FOLDERS.contains(folder))
            || (is_run && TOP_SCRIPT_FOLDERS.contains(&folders[0]))
        {
            return Self::Script;
        }
        Self::Product
    }
}

/// Empty at the top of the tree.
pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(crate) fn stem_of(path: &str) -> &str {
    name_of(path).split('.').next().unwrap_or_default()
}

pub(crate) fn without_extension(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(start, _)| start)
}

/// The part of `path` below `folder`, if it lies there.
pub(crate) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    if folder.is_empty() {
        Some(path)
    } else {
        path.strip_prefix(folder)?.strip_prefix('/')
    }
}

/// Whether the file speaks for its folder.
pub(crate) fn is_front(path: &str) -> bool {
    ["__init__", "mod", "lib", "index", "doc"].contains(&stem_of(path))
}

/// How many leading components two paths share.
pub(crate) fn shared_depth(one: &str, other: &str) -> usize {
    one.split('/')
        .zip(other.split('/'))
        .take_while(|(a, b)| a == b)
        .count()
}
