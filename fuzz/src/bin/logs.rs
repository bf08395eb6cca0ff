//! Whatever imports can be exported.
#![no_main]

use snaffle_logs::{read_log, to_atif};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, bytes).expect("room for it");
    let _ = read_log(file.path(), &mut |run| {
        if let Ok(run) = run {
            assert!(
                to_atif("id", "model", &run.into_transcript(), Default::default())["steps"]
                    .is_array()
            );
        }
    });
});
