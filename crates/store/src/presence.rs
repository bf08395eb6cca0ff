//! Telling whether several proxies share a store, at the cost of one look at a file's length.

use std::fs::File;
use std::io::Write;

use crate::{Error, Store};

/// A proxy's place among those on a store. Each holds a shared lock on one file, and has added a byte to it.
#[derive(Debug)]
pub struct Presence(File);

impl Presence {
    /// Whether another proxy has been on the store beside this one.
    pub fn has_company(&self) -> bool {
        !self.0.metadata().is_ok_and(|file| file.len() == 1)
    }
}

impl Store {
    pub fn announce_proxy(&self) -> Result<Presence, Error> {
        let announce = || {
            let mut file = File::options()
                .create(true)
                .append(true)
                .open(self.dir().join("proxies.lock"))?;
            // With no lock held, the bytes are those of proxies that have ended.
            if file.try_lock().is_ok() {
                file.set_len(0)?;
            }
            file.lock_shared()?;
            file.write_all(b".")?;
            Ok(Presence(file))
        };
        announce().map_err(|cause: std::io::Error| Error::Open {
            dir: self.dir().to_owned(),
            cause: cause.to_string(),
        })
    }
}
