//! Where a store keeps a tree's facts, embeddings and prose.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::words::hash;

/// Holds the path of the folder's tree. Folders of format 1 may lack it.
const TREE_FILE: &str = "tree";

/// Makes the tree's folder in the store. A tree that lies beside its store goes by its path from there, so the two can
/// move together.
pub(crate) fn folder_for(store: &Path, root: &Path) -> Result<PathBuf, Error> {
    let handbooks = store.join("handbooks");
    let make = |folder: &Path| {
        snaffle_system::create_private_folder(folder).map_err(|error| Error::at(folder, error))
    };
    make(&handbooks)?;
    let handbooks = handbooks
        .canonicalize()
        .map_err(|error| Error::at(&handbooks, error))?;
    let project = handbooks.ancestors().nth(2).unwrap_or(&handbooks);
    let tree = root.strip_prefix(project).unwrap_or(root);
    let folder_of = |tree: &Path| {
        handbooks.join(format!(
            "{:016x}",
            hash(tree.as_os_str().as_encoded_bytes())
        ))
    };
    let folder = folder_of(tree);
    if !folder.exists() {
        // Format 1 named every folder after its tree's whole path. If there is none, there is nothing to carry over.
        let _ = std::fs::rename(folder_of(root), &folder);
    }
    make(&folder)?;
    let note = folder.join(TREE_FILE);
    if !note.exists() {
        // Without the note, the folder is only taken for that of a tree which has moved.
        let _ = std::fs::write(note, tree.as_os_str().as_encoded_bytes());
    }
    Ok(folder)
}

/// The store's other folders whose trees are gone or unknown. One of them may be this tree's, from before it moved.
pub(crate) fn orphans(folder: &Path) -> Vec<PathBuf> {
    let (Some(handbooks), Some(project)) = (folder.parent(), folder.ancestors().nth(3)) else {
        return Vec::new();
    };
    let has_tree = |other: &Path| {
        std::fs::read_to_string(other.join(TREE_FILE)).is_ok_and(|tree| project.join(tree).is_dir())
    };
    let others = handbooks
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    others
        .filter(|other| other != folder && !has_tree(other))
        .collect()
}
