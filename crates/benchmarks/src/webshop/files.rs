//! Reading the makers' product files, one product at a time.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use snaffle_runner::{Fault, read_text};

use crate::agentbench::{find, items, open, read_json};

const DATA_HINT: &str = "give --data a checkout of github.com/princeton-nlp/WebShop with its data folder, or leave it out";
const UNKNOWN_PRICE: f64 = 100.0;

#[derive(Serialize, Deserialize)]
pub(super) struct Product {
    pub asin: String,
    pub title: String,
    pub description: String,
    pub bullets: Vec<String>,
    pub attributes: Vec<String>,
    pub options: Vec<(String, Vec<String>)>,
    /// One price, or the lowest and the highest.
    pub prices: Vec<f64>,
    pub query: String,
    pub category: String,
    pub path: String,
    pub synthetic: Option<Wish>,
    pub human: Vec<Wish>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Wish {
    pub instruction: String,
    pub instruction_attributes: Vec<String>,
    pub instruction_options: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    attributes: Vec<String>,
    instruction: Option<String>,
    instruction_attributes: Option<Vec<String>>,
}

pub(super) struct Files {
    pub products: PathBuf,
    pub labels: PathBuf,
    pub human: Option<PathBuf>,
    colours: PathBuf,
}

impl Files {
    /// Takes the full catalogue where it is there.
    pub(super) fn locate(data: &Path) -> Result<Self, Fault> {
        let seek = |names: &[&str]| find(data, names).or_else(|| find(&data.join("data"), names));
        let need = |names: &[&str]| {
            seek(names).ok_or_else(|| {
                Fault::new(format!(
                    "there is no {} in {}",
                    names.join(" or "),
                    data.display()
                ))
                .with_hint(DATA_HINT)
            })
        };
        Ok(Self {
            products: need(&[
                "items_shuffle.json",
                "items_shuffle_1000.json",
                "documents.jsonl",
            ])?,
            labels: need(&["items_ins_v2.json", "items_ins_v2_1000.json"])?,
            human: seek(&["items_human_ins.json", "items_human_ins_1000.json"]),
            colours: need(&[
                "colors.json",
                "web_agent_site/engine/normalize.py",
                "../web_agent_site/engine/normalize.py",
            ])?,
        })
    }

    /// The colour words that the scorer knows: the first list in a file of JSON, or of Python.
    pub(super) fn colours(&self) -> Result<Vec<String>, Fault> {
        let text = read_text(&self.colours, 1 << 20)?;
        let word = Regex::new(r#"['"]([^'"]+)['"]"#).map_err(Fault::new)?;
        let list = text.split(']').next().unwrap_or_default();
        Ok(word
            .captures_iter(list)
            .map(|found| found[1].to_owned())
            .collect())
    }

    pub(super) fn each_product(
        &self,
        mut take: impl FnMut(Product) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut labels: HashMap<String, Labels> = read_json(&self.labels)?;
        let mut human: HashMap<String, Vec<Wish>> = self
            .human
            .as_deref()
            .map(read_json)
            .transpose()?
            .unwrap_or_default();
        let mut take_record = |record: &Value| {
            let record = record.get("product").unwrap_or(record);
            let asin = record["asin"]
                .as_str()
                .ok_or_else(|| Fault::new("a product has no `asin`"))?;
            if asin == "nan" || asin.len() > 10 {
                return Ok(());
            }
            take(product(
                record,
                labels.remove(asin).unwrap_or_default(),
                human.remove(asin).unwrap_or_default(),
            ))
        };
        let path = &self.products;
        let reader = open(&self.products)?;
        if !path.to_string_lossy().contains("documents.jsonl") {
            let mut json = serde_json::Deserializer::from_reader(reader);
            return json
                .deserialize_seq(Each(take_record))
                .map_err(Fault::at(path));
        }
        for (index, line) in reader.lines().enumerate() {
            let at_line = |cause: &dyn std::fmt::Display| {
                Fault::new(format!("{}:{}: {cause}", path.display(), index + 1))
            };
            let line = line.map_err(|error| at_line(&error))?;
            if !line.trim().is_empty() {
                take_record(&serde_json::from_str(&line).map_err(|error| at_line(&error))?)
                    .map_err(|fault| at_line(&fault))?;
            }
        }
        Ok(())
    }
}

/// The full catalogue is one JSON list of several gigabytes.
struct Each<F>(F);

impl<'de, F: FnMut(&Value) -> Result<(), Fault>> Visitor<'de> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of products")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(record) = list.next_element()? {
            self.0(&record).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

fn product(record: &Value, labels: Labels, human: Vec<Wish>) -> Product {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let choice = |choice: &Value| {
        text(&choice["value"])
            .trim()
            .replace('/', " | ")
            .to_lowercase()
    };
    let offered = record["customization_options"]
        .as_object()
        .into_iter()
        .flatten();
    let options = offered.filter_map(|(name, choices)| {
        Some((
            name.to_lowercase(),
            choices.as_array()?.iter().map(choice).collect(),
        ))
    });
    let wish = |(instruction, instruction_attributes)| Wish {
        instruction,
        instruction_attributes,
        ..Wish::default()
    };
    Product {
        asin: text(&record["asin"]),
        title: text(&record["name"]),
        description: text(&record["full_description"]),
        bullets: items(&record["small_description"])
            .iter()
            .map(text)
            .collect(),
        attributes: labels.attributes,
        options: options.collect(),
        prices: prices(&record["pricing"]),
        query: text(&record["query"]).trim().to_lowercase(),
        category: text(&record["category"]),
        path: text(&record["product_category"]),
        synthetic: labels
            .instruction
            .zip(labels.instruction_attributes)
            .map(wish),
        human,
    }
}

/// From text such as `$8.99 - $1,009.99`, or from a list of numbers.
fn prices(pricing: &Value) -> Vec<f64> {
    let number = |part: &str| {
        part.replace(|c: char| !c.is_ascii_digit() && c != '.', "")
            .parse()
            .ok()
    };
    let found: Vec<f64> = match pricing.as_str() {
        Some(text) => text.split('$').skip(1).filter_map(number).take(2).collect(),
        None => items(pricing)
            .iter()
            .filter_map(Value::as_f64)
            .take(2)
            .collect(),
    };
    if found.is_empty() {
        vec![UNKNOWN_PRICE]
    } else {
        found
    }
}
