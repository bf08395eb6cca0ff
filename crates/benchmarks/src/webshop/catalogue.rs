//! The products and their search index, kept on disk so that their number does not matter.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::{Connection, OpenFlags, Params};
use sha2::{Digest, Sha256};
use snaffle_runner::process::wait_for;
use snaffle_runner::{Fault, digest};

use super::files::{Files, Product};
use crate::cache;

const SCHEMA: &str = "
    PRAGMA journal_mode = OFF;
    CREATE TABLE products (asin TEXT NOT NULL UNIQUE, is_wanted INTEGER NOT NULL, product TEXT NOT NULL);
    CREATE INDEX wanted ON products (is_wanted) WHERE is_wanted;
    CREATE VIRTUAL TABLE search USING fts5 (contents, content = '', tokenize = 'porter unicode61');
    CREATE TABLE summary (size INTEGER NOT NULL, digest TEXT NOT NULL);";
const MAX_HITS: usize = 50;
const MAX_KEYWORDS: usize = 100;
/// Those of the makers' search engine.
pub(super) const STOP_WORDS: &str = "a an and are as at be but by for if in into is it no not of on or such that the their then there these they this to was will with";

pub(super) struct Catalogue {
    pub folder: PathBuf,
    pub size: usize,
    pub digest: String,
    pub colours: Vec<String>,
    seed: u64,
    connection: Mutex<Connection>,
}

impl Catalogue {
    pub(super) fn open(files: &Files, seed: u64) -> Result<Self, Fault> {
        let mut identity = SCHEMA.to_owned();
        for path in [&files.products, &files.labels]
            .into_iter()
            .chain(&files.human)
        {
            let found = path.metadata().map_err(Fault::at(path))?;
            identity += &format!(
                "{:?} {} {:?}",
                path.canonicalize().ok(),
                found.len(),
                found.modified().ok()
            );
        }
        let folder = cache::folder()?.join(format!("webshop/{}", &digest(&identity)[..12]));
        let path = folder.join("catalogue.sqlite");
        wait_for(cache::make_once(
            &folder,
            "Indexing WebShop's products",
            async { index(files, &path) },
        ))?;

        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .map_err(Fault::at(&path))?;
        let summary = connection.query_row("SELECT * FROM summary", [], |row| {
            Ok((row.get::<_, u32>(0)?, row.get(1)?))
        });
        let (size, digest) = summary.map_err(Fault::at(&path))?;
        Ok(Self {
            folder,
            size: size as usize,
            digest,
            colours: files.colours()?,
            seed,
            connection: Mutex::new(connection),
        })
    }

    /// A number from 0 up to 1 that depends only on the seed and the label.
    pub(super) fn chance(&self, label: &str) -> f64 {
        let hash = Sha256::digest(format!("{} {label}", self.seed));
        f64::from(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])) / 2f64.powi(32)
    }

    pub(super) fn price(&self, product: &Product) -> f64 {
        let low = product.prices[0];
        let high = product.prices[product.prices.len() - 1];
        low + (high - low) * self.chance(&product.asin)
    }

    /// The products that some instruction asks for, in the files' order.
    pub(super) fn wanted(&self) -> Result<Vec<Product>, Fault> {
        self.select(
            "SELECT product FROM products WHERE is_wanted ORDER BY rowid",
            [],
        )
    }

    /// The best matches of any of the words, by BM25.
    pub(super) fn search(&self, keywords: &str) -> Result<Vec<Product>, Fault> {
        let words = keywords
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let words = words.filter(|word| {
            !STOP_WORDS
                .split(' ')
                .any(|stop| stop.eq_ignore_ascii_case(word))
        });
        let quoted: Vec<_> = words
            .take(MAX_KEYWORDS)
            .map(|word| format!("\"{word}\""))
            .collect();
        if quoted.is_empty() {
            return Ok(Vec::new());
        }
        let hits = format!(
            "SELECT rowid AS id, rank FROM search WHERE search MATCH ?1 ORDER BY rank, rowid LIMIT {MAX_HITS}"
        );
        self.select(
            &format!("SELECT product FROM ({hits}) JOIN products ON products.rowid = id ORDER BY rank, id"),
            [quoted.join(" OR ")],
        )
    }

    fn select(&self, sql: &str, parameters: impl Params) -> Result<Vec<Product>, Fault> {
        let connection = self
            .connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut statement = connection.prepare(sql).map_err(Fault::at(&self.folder))?;
        let rows = statement
            .query_map(parameters, |row| row.get::<_, String>(0))
            .map_err(Fault::at(&self.folder))?;
        rows.map(|row| {
            serde_json::from_str(&row.map_err(Fault::at(&self.folder))?)
                .map_err(Fault::at(&self.folder))
        })
        .collect()
    }
}

fn index(files: &Files, path: &Path) -> Result<(), Fault> {
    let _ = std::fs::remove_file(path);
    let fault = Fault::at::<rusqlite::Error>(path);
    let connection = Connection::open(path).map_err(&fault)?;
    connection
        .execute_batch(&format!("{SCHEMA} BEGIN;"))
        .map_err(&fault)?;
    let mut insert = connection
        .prepare("INSERT OR IGNORE INTO products VALUES (?, ?, ?)")
        .map_err(&fault)?;
    let mut describe = connection
        .prepare("INSERT INTO search (rowid, contents) VALUES (?, ?)")
        .map_err(&fault)?;
    let mut size = 0;
    let mut hash = Sha256::new();
    files.each_product(|product| {
        let json = serde_json::to_string(&product).map_err(Fault::new)?;
        let is_wanted = product.synthetic.is_some() || !product.human.is_empty();
        if insert
            .execute((&product.asin, is_wanted, &json))
            .map_err(&fault)?
            == 1
        {
            let options = product
                .options
                .iter()
                .flat_map(|(name, values)| [name].into_iter().chain(values));
            let texts = [&product.title, &product.description]
                .into_iter()
                .chain(product.bullets.first())
                .chain(options);
            let contents = texts.map(String::as_str).collect::<Vec<_>>().join(" ");
            describe
                .execute((connection.last_insert_rowid(), contents))
                .map_err(&fault)?;
            hash.update(json);
            size += 1;
        }
        Ok(())
    })?;
    connection
        .execute(
            "INSERT INTO summary VALUES (?, ?)",
            (size, format!("{:x}", hash.finalize())),
        )
        .map_err(&fault)?;
    connection.execute_batch("COMMIT").map_err(&fault)
}
