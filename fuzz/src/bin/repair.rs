//! A repaired call is valid, and valid arguments are JSON.
#![no_main]

use snaffle_calls::Repair;
use snaffle_fuzz::TOOLS;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for (name, cut_off) in [("book", false), ("shell", false), ("ping", true)] {
        match TOOLS.repair(name, text, cut_off) {
            Repair::Valid => assert!(
                serde_json::from_str::<serde_json::Value>(text).is_ok(),
                "{text:?}"
            ),
            Repair::Repaired {
                name, arguments, ..
            } => {
                assert!(
                    matches!(
                        TOOLS.repair(&name, &arguments.to_string(), false),
                        Repair::Valid
                    ),
                    "{text:?}"
                );
            }
            Repair::Refused { reason } => assert!(!reason.is_empty()),
        }
    }
    TOOLS.repair(text, "{}", false);
});
