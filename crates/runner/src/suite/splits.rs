//! Choosing a split for the tasks that name none. A family stays together, so that a near copy cannot leak.

use std::collections::BTreeMap;

use crate::{Split, Task, digest};

/// With fewer tasks, the shares are counted out exactly, and the test tasks help to certify.
const SMALL_SET: usize = 100;
const SMALL_TRAIN_SHARE: f64 = 0.3;
const TRAIN_SHARE: f64 = 0.4;
const TEST_SHARE: f64 = 0.2;

/// Gives each of these tasks its split. `total` also counts the suite's tasks that name their own.
pub(super) fn choose(tasks: Vec<&mut Task>, total: usize) {
    let is_whole_suite = tasks.len() == total;
    // The key orders the groups from those that a hash would train on to those that it would test on.
    let mut groups: BTreeMap<(u32, String), Vec<&mut Task>> = BTreeMap::new();
    for task in tasks {
        let hash = digest(if task.family.is_empty() {
            &task.id
        } else {
            &task.family
        });
        let fifth = u32::from_str_radix(&hash[..6], 16).unwrap_or(0) % 5;
        groups.entry((fifth, hash)).or_default().push(task);
    }
    let is_small = is_whole_suite && total < SMALL_SET;
    let mut splits: Vec<Split> = groups.keys().map(|(fifth, _)| by_hash(*fifth)).collect();
    let leaves_one_empty = [Split::Train, Split::Confirm, Split::Test]
        .iter()
        .any(|split| !splits.contains(split));
    if is_whole_suite && groups.len() >= 3 && (is_small || leaves_one_empty) {
        let sizes: Vec<usize> = groups.values().map(Vec::len).collect();
        splits = by_count(
            &sizes,
            if is_small {
                SMALL_TRAIN_SHARE
            } else {
                TRAIN_SHARE
            },
        );
    }
    for (group, split) in groups.into_values().zip(splits) {
        for task in group {
            task.split = split;
            task.is_in_small_set = is_small;
        }
    }
}

/// A task keeps this split however many others are added.
fn by_hash(fifth: u32) -> Split {
    match fifth {
        0 | 1 => Split::Train,
        2 | 3 => Split::Confirm,
        _ => Split::Test,
    }
}

/// Splits for three or more groups of these sizes. Each split gets at least one.
fn by_count(sizes: &[usize], train_share: f64) -> Vec<Split> {
    let total = sizes.iter().sum::<usize>() as f64;
    let train = groups_to_fill(sizes.iter(), train_share * total).clamp(1, sizes.len() - 2);
    let test =
        groups_to_fill(sizes.iter().rev(), TEST_SHARE * total).clamp(1, sizes.len() - train - 1);
    let confirm = sizes.len() - train - test;
    [
        vec![Split::Train; train],
        vec![Split::Confirm; confirm],
        vec![Split::Test; test],
    ]
    .concat()
}

/// How many of the first groups come closest to holding this many tasks.
fn groups_to_fill<'s>(sizes: impl Iterator<Item = &'s usize>, wanted: f64) -> usize {
    let mut groups = 0;
    let mut tasks = 0.0;
    for size in sizes {
        if tasks + *size as f64 / 2.0 > wanted {
            break;
        }
        groups += 1;
        tasks += *size as f64;
    }
    groups
}
