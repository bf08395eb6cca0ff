//! A harness as a folder on disk, and the certificate that lies beside it.

mod certificate;
mod folder;
mod ignored;

pub use certificate::{CANARY_FILE, CERTIFICATE_FILE, Certificate};
pub use folder::{
    HarnessError, check_harness_destination, load_folder, read_harness_files, write_harness,
};
pub use ignored::{IgnoredFile, ignored_files};
