//! Writing into a user's harness folder. Whatever is replaced goes into the store first, so `history` can bring it back.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use snaffle_core::Harness;
use snaffle_harness::{HarnessError, load_folder, write_harness};
use snaffle_runner::Fault;
use snaffle_store::Store;

const REPLACED: &str = "replaced";
const REPLACED_FILES: &str = "replaced files";

/// A version that a folder held until another was written there.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replaced {
    pub folder: String,
    pub version: String,
    pub by: String,
}

/// The harness that a folder holds, if any. One that does not load is an error, since it could not be brought back.
pub fn harness_in(folder: &Path) -> Result<Option<Harness>, HarnessError> {
    if folder.join("harness.toml").is_file() {
        load_folder(folder).map(Some)
    } else {
        Ok(None)
    }
}

/// Writes `harness` to `folder`, and gives the version that this replaced.
pub fn replace_harness(
    store: &Store,
    folder: &Path,
    harness: &Harness,
) -> Result<Option<String>, Fault> {
    let unwritten = |error: HarnessError| {
        Fault::new(error).with_hint(
            "nothing in the folder is lost; mend it, or choose another, and run the same command",
        )
    };
    let earlier = harness_in(folder).map_err(unwritten)?;
    if earlier
        .as_ref()
        .is_some_and(|earlier| earlier.version() == harness.version())
    {
        return Ok(None);
    }
    if let Some(earlier) = &earlier {
        store.save_harness(earlier)?;
        let entry = Replaced {
            folder: folder.display().to_string(),
            version: earlier.version().to_owned(),
            by: harness.version().to_owned(),
        };
        store.append_ledger(REPLACED, &json!(entry))?;
    }
    write_harness(harness, folder).map_err(unwritten)?;
    Ok(earlier.map(|earlier| earlier.version().to_owned()))
}

/// Writes one of the files that stand beside a harness, such as a patch.
pub fn replace_file(store: &Store, path: &Path, text: &str) -> Result<(), Fault> {
    if let Ok(earlier) = std::fs::read_to_string(path)
        && earlier != text
    {
        store.append_ledger(
            REPLACED_FILES,
            &json!({"path": path.display().to_string(), "text": earlier}),
        )?;
    }
    std::fs::write(path, text).map_err(Fault::at(path))
}

/// Every version that was replaced, oldest first.
pub fn replaced_harnesses(store: &Store) -> Result<Vec<Replaced>, Fault> {
    store
        .ledger(REPLACED)?
        .into_iter()
        .map(|entry| serde_json::from_value(entry).map_err(Fault::new))
        .collect()
}
