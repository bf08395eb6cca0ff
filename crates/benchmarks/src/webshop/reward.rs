//! How well a purchase meets a goal, from 0 to 1.

use std::collections::BTreeSet;

use super::catalogue::{Catalogue, STOP_WORDS};
use super::files::Product;
use super::goals::Goal;

const LEAST_MATCH: f64 = 85.5;

pub(super) fn reward(
    catalogue: &Catalogue,
    goal: &Goal,
    bought: &Product,
    chosen: &[&String],
) -> f64 {
    let texts = [
        &bought.title,
        &bought.bullets.join(" "),
        &bought.description,
    ]
    .map(|text| text.to_lowercase());
    let has_attribute = |wanted: &&String| {
        bought.attributes.iter().any(|own| is_alike(own, wanted))
            || texts.iter().any(|text| text.contains(*wanted))
    };
    let has_option = |wanted: &&(Option<String>, String)| {
        chosen.iter().any(|value| meets(catalogue, value, wanted))
    };
    let met = goal.attributes.iter().filter(has_attribute).count()
        + goal.options.iter().filter(has_option).count()
        + usize::from(catalogue.price(bought) <= goal.price_cap);
    kind_factor(bought, &goal.target) * met as f64
        / (goal.attributes.len() + goal.options.len() + 1) as f64
}

/// Values are reduced to a colour word where they hold one. A synthetic goal's is reduced only if it is one.
pub(super) fn meets(
    catalogue: &Catalogue,
    value: &str,
    (name, wanted): &(Option<String>, String),
) -> bool {
    let colour = |text: &str| {
        catalogue
            .colours
            .iter()
            .find(|colour| text.contains(*colour))
            .map_or(text, String::as_str)
            .to_owned()
    };
    let reduced = match name {
        Some(name) if !catalogue.colours.contains(wanted) => format!("{name} {wanted}"),
        _ => colour(wanted),
    };
    // The makers' scorer can refuse the very value that was asked for: "washed" is reduced to "ash".
    value == wanted || is_alike(&colour(value), &reduced)
}

/// Whether it is the same kind of thing. The makers count the titles' nouns; this counts their content words.
fn kind_factor(bought: &Product, target: &Product) -> f64 {
    let nouns = |title: &str| -> Vec<String> {
        let is_content = |word: &String| {
            word.len() > 1
                && word.chars().all(char::is_alphabetic)
                && !STOP_WORDS.split(' ').any(|stop| stop == word)
        };
        words(title).filter(is_content).collect()
    };
    let wanted = nouns(&target.title);
    let given = nouns(&bought.title);
    let shared = wanted
        .iter()
        .filter(|word| given.contains(word))
        .collect::<BTreeSet<_>>()
        .len();
    let overlap = if wanted.is_empty() {
        0.2
    } else {
        shared as f64 / wanted.len() as f64
    };
    let parts = |product: &'_ Product| {
        product
            .path
            .split('›')
            .map(|part| part.trim().to_owned())
            .collect::<BTreeSet<_>>()
    };
    let is_related =
        bought.query == target.query || parts(bought).intersection(&parts(target)).count() >= 2;
    match overlap {
        0.0 => 0.0,
        ..0.1 => 0.1,
        _ if is_related || overlap > 0.2 => 1.0,
        _ => 0.5,
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let ascii: String = text.chars().filter(char::is_ascii).collect();
    let words = ascii
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect::<Vec<_>>().into_iter()
}

/// A token-set ratio of over 85: the shared words alone, and with each side's others, are compared in pairs.
fn is_alike(one: &str, other: &str) -> bool {
    let (one, other): (BTreeSet<_>, BTreeSet<_>) = (words(one).collect(), words(other).collect());
    let shared = || one.intersection(&other).cloned();
    let with = |own: &BTreeSet<String>, rest| {
        shared()
            .chain(own.difference(rest).cloned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let core = with(&one, &one);
    let first = with(&one, &other);
    let second = with(&other, &one);
    [(&core, &first), (&core, &second), (&first, &second)]
        .into_iter()
        .any(|(a, b)| ratio(a.as_bytes(), b.as_bytes()) >= LEAST_MATCH)
}

/// The longest common subsequence, as a percentage of the mean length.
fn ratio(one: &[u8], other: &[u8]) -> f64 {
    let mut row = vec![0_u32; other.len() + 1];
    for byte in one {
        let mut diagonal = 0;
        for (place, their) in other.iter().enumerate() {
            let longest = if byte == their {
                diagonal + 1
            } else {
                row[place].max(row[place + 1])
            };
            diagonal = std::mem::replace(&mut row[place + 1], longest);
        }
    }
    200.0 * f64::from(row[other.len()]) / (one.len() + other.len()).max(1) as f64
}
