//! Grouping the files that no stage has taken into a few folders.

use std::collections::BTreeMap;

use crate::index::File;
use crate::paths::below;

/// Files under one folder. Those of its subfolders are here too, unless they have a group of their own.
pub(super) struct Group<'f> {
    pub folder: &'f str,
    pub files: Vec<usize>,
    /// Whether any of its subfolders has a group.
    pub is_rest: bool,
}

/// Starts with one group, and splits off the largest subfolder of any group until there are `most`.
pub(super) fn group(files: &[File], members: Vec<usize>, most: usize) -> Vec<Group<'_>> {
    let size = |members: &[usize]| {
        members
            .iter()
            .map(|file| files[*file].units.len())
            .sum::<usize>()
    };
    let mut groups = vec![Group {
        folder: "",
        files: members,
        is_rest: false,
    }];
    loop {
        groups.retain(|group| !group.files.is_empty());
        let is_full = groups.len() >= most;
        let mut largest: Option<(usize, Group)> = None;
        for (place, group) in groups.iter().enumerate() {
            for (folder, members) in subfolders(files, group) {
                // Going down to the only subfolder makes no new group.
                let is_whole = members.len() == group.files.len();
                let is_larger = largest
                    .as_ref()
                    .is_none_or(|(_, largest)| size(&members) > size(&largest.files));
                if is_larger && (is_whole || !is_full) {
                    largest = Some((
                        place,
                        Group {
                            folder,
                            files: members,
                            is_rest: false,
                        },
                    ));
                }
            }
        }
        let Some((parent, split)) = largest else {
            break;
        };
        groups[parent]
            .files
            .retain(|file| split.files.binary_search(file).is_err());
        groups[parent].is_rest = true;
        groups.push(split);
    }
    groups.sort_by_key(|group| group.folder);
    groups
}

fn subfolders<'f>(files: &'f [File], group: &Group) -> BTreeMap<&'f str, Vec<usize>> {
    let mut subfolders: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for file in &group.files {
        let path = &files[*file].path;
        // `src` is no part of its own: its files count as those of the folder above.
        let rest = below(path, group.folder).map(|rest| rest.strip_prefix("src/").unwrap_or(rest));
        if let Some((_, inside)) = rest.and_then(|rest| rest.split_once('/')) {
            subfolders
                .entry(&path[..path.len() - inside.len() - 1])
                .or_default()
                .push(*file);
        }
    }
    subfolders
}
