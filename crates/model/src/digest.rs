use sha2::{Digest, Sha256};

/// A hash that is the same on every machine and in every release, for keys and fixed orders.
pub fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}
