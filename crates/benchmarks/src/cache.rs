//! The folder for what takes long to fetch or build.

use std::io::Write;
use std::path::Path;

use snaffle_runner::Fault;
pub(crate) use snaffle_runner::cache_folder as folder;

/// Has `fill` make the folder, unless that was once done to the end. Other processes wait meanwhile.
pub(crate) async fn make_once(
    folder: &Path,
    notice: &str,
    fill: impl Future<Output = Result<(), Fault>>,
) -> Result<(), Fault> {
    let ready = folder.join(".ready");
    if ready.exists() {
        return Ok(());
    }
    std::fs::create_dir_all(folder).map_err(Fault::at(folder))?;
    let lock = std::fs::File::create(folder.join(".lock")).map_err(Fault::at(folder))?;
    lock.lock().map_err(Fault::at(folder))?;
    if !ready.exists() {
        let _ = writeln!(
            std::io::stderr(),
            "{notice}, once, in {}.",
            folder.display()
        );
        fill.await?;
        std::fs::write(&ready, "").map_err(Fault::at(&ready))?;
    }
    Ok(())
}
