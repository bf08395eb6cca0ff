//! How much each signal counts, in the order of `signals::NAMES`. `tools/fit_handbook.py` writes this file.

use super::signals::Signals;

/// For choosing the units to widen from.
pub(super) const FIRST: Signals = [
    2.0, 1.0, 1.0, 1.0, 0.0, 0.5, 1.0, 0.5, 0.5, 1.0, 0.0, 0.0, -1.0, -1.0, 0.0, 0.0, 1.5, 1.5, 0.0, 0.5, 0.0, 0.0,
    0.0, 0.0, 0.0,
];
pub(super) const FINAL: Signals = FIRST;
