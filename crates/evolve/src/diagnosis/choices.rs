//! Finishing while choices were on offer, with none of them made.
//!
//! Some results list the values that the next call may take. Those that most tasks are offered are the interface's own
//! controls. The rest are options of the thing at hand.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::signs::Action;
use super::{Cause, Diagnosis};
use crate::episode::scalars;

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"'([^'\n]+)'|"([^"\n]+)""#).expect("a valid pattern"));
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\[\s*(?:(?:'[^'\n]*'|"[^"\n]*")\s*,\s*)+(?:'[^'\n]*'|"[^"\n]*")\s*\]"#)
        .expect("a valid pattern")
});

/// The list from which an episode took its last action.
pub(super) struct LastOffer {
    /// The value that it took.
    taken: String,
    others: Vec<String>,
    /// Those of the others that it had taken before.
    taken_before: Vec<String>,
    sign: Diagnosis,
}

impl LastOffer {
    pub fn of(actions: &[Action]) -> Option<Self> {
        let [earlier @ .., last] = actions else {
            return None;
        };
        let result = earlier.last()?.result?.to_text().to_lowercase();
        let values = values_of(last);
        let mut lists = LIST.find_iter(&result).map(|list| items_of(list.as_str()));
        let mut others = lists.find(|items| items.iter().any(|item| values.contains(item)))?;
        let taken = others.remove(others.iter().position(|item| values.contains(item))?);
        let used: HashSet<String> = earlier.iter().flat_map(values_of).collect();
        let taken_before = others
            .iter()
            .filter(|item| used.contains(*item))
            .cloned()
            .collect();
        let sign = Diagnosis::new(
            Cause::Trajectory,
            "finished with no option chosen of those on offer",
            "a guard on the last action, with capture for the options",
        );
        Some(Self {
            taken,
            others,
            taken_before,
            sign: sign.at_call(last.step, last.call),
        })
    }
}

fn values_of(action: &Action) -> Vec<String> {
    let arguments = action
        .call
        .arguments
        .value()
        .and_then(|arguments| arguments.as_object());
    arguments
        .into_iter()
        .flat_map(|arguments| arguments.values())
        .flat_map(scalars)
        .map(|value| value.to_lowercase())
        .collect()
}

fn items_of(list: &str) -> Vec<String> {
    QUOTED
        .captures_iter(list)
        .filter_map(|found| found.get(1).or(found.get(2)))
        .map(|item| item.as_str().to_owned())
        .collect()
}

/// For each last action, the tasks that took it, and those that were offered each other value beside it.
#[derive(Default)]
pub(super) struct Offers {
    tasks: HashMap<String, BTreeSet<String>>,
    beside: HashMap<(String, String), BTreeSet<String>>,
}

impl Offers {
    pub fn add(&mut self, task: &str, offer: &LastOffer) {
        self.tasks
            .entry(offer.taken.clone())
            .or_default()
            .insert(task.to_owned());
        for other in &offer.others {
            self.beside
                .entry((offer.taken.clone(), other.clone()))
                .or_default()
                .insert(task.to_owned());
        }
    }

    pub fn sign(&self, offer: &LastOffer) -> Option<Diagnosis> {
        let tasks = self.tasks.get(&offer.taken)?.len();
        let is_option = |item: &&String| {
            2 * self.beside[&(offer.taken.clone(), (*item).clone())].len() <= tasks
        };
        let options: Vec<&str> = offer
            .others
            .iter()
            .filter(is_option)
            .map(String::as_str)
            .collect();
        if options.is_empty() || offer.taken_before.iter().any(|item| is_option(&item)) {
            return None;
        }
        let detail = format!(
            "{}, and not one of: {}",
            offer.sign.detail,
            options.join(", ")
        );
        Some(offer.sign.clone().at(offer.sign.step, detail))
    }
}
