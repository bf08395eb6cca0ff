//! How much each signal counts, in the order of `signals::NAMES`. `tools/fit_handbook.py` writes this file.

use super::signals::Signals;

/// For choosing the units to widen from.
pub(super) const FIRST: Signals = [
    2.2,  // body
    1.3,  // coverage
    -0.2, // compound
    1.2,  // name
    0.7,  // name_share
    -0.6, // head
    0.4,  // named
    0.8,  // owner_named
    0.6,  // uses_named
    1.9,  // size
    -0.3, // is_type
    -0.7, // is_constant
    -1.5, // is_text
    -2.3, // is_module
    -0.0, // fan_in
    0.8,  // fan_out
    2.0,  // file
    1.7,  // path
    -0.2, // file_size
    1.5,  // stage
    0.0,  // same_file
    0.0,  // same_type
    0.0,  // calls
    0.0,  // state
    0.0,  // twin
];
pub(super) const FINAL: Signals = [
    2.1,  // body
    1.1,  // coverage
    -0.2, // compound
    1.1,  // name
    0.5,  // name_share
    -0.6, // head
    0.5,  // named
    0.8,  // owner_named
    0.6,  // uses_named
    1.8,  // size
    -0.2, // is_type
    -0.7, // is_constant
    -1.4, // is_text
    -2.0, // is_module
    -0.2, // fan_in
    0.4,  // fan_out
    1.7,  // file
    1.6,  // path
    -0.3, // file_size
    1.3,  // stage
    -0.4, // same_file
    0.3,  // same_type
    1.1,  // calls
    0.6,  // state
    0.8,  // twin
];
