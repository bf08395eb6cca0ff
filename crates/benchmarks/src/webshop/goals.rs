//! What a shopper asks for, and how the requests are split.

use snaffle_runner::{Fault, Split, Task, digest};

use super::catalogue::Catalogue;
use super::files::{Product, Wish};
use super::python_random;

/// The official splits of the shuffled human goals: AgentBench tests on the first 200, and both it and the
/// makers train only from 1,500 on.
const TEST: std::ops::Range<usize> = 0..200;
const CONFIRM: std::ops::Range<usize> = 500..1500;
const OFFICIAL_SEED: u32 = 233;

pub(super) struct Goal {
    pub text: String,
    pub attributes: Vec<String>,
    /// Each wanted value, with its option's name if the goal is synthetic.
    pub options: Vec<(Option<String>, String)>,
    pub price_cap: f64,
    pub target: std::sync::Arc<Product>,
}

pub(super) fn draw(catalogue: &Catalogue) -> Result<Vec<(Task, Goal)>, Fault> {
    let products: Vec<_> = catalogue
        .wanted()?
        .into_iter()
        .map(std::sync::Arc::new)
        .collect();
    let goal =
        |target: &std::sync::Arc<Product>, id: String, text: String, wish: &Wish, options| {
            let price_cap = price_cap(catalogue, target, &id);
            let text = if price_cap.is_finite() {
                format!("{text}, and price lower than {price_cap:.2} dollars")
            } else {
                text
            };
            (
                id,
                Goal {
                    text,
                    attributes: wish.instruction_attributes.clone(),
                    options,
                    price_cap,
                    target: target.clone(),
                },
            )
        };
    let mut goals = Vec::new();
    for product in &products {
        for (place, wish) in product
            .human
            .iter()
            .enumerate()
            .filter(|(_, wish)| !wish.instruction_attributes.is_empty())
        {
            let options = wish
                .instruction_options
                .iter()
                .map(|value| (None, value.clone()))
                .collect();
            goals.push(goal(
                product,
                format!("{}-{place}", product.asin),
                wish.instruction.trim_matches('.').into(),
                wish,
                options,
            ));
        }
    }
    let task =
        |(id, goal): (String, Goal), split| (Task::new(id, split, &goal.target.category), goal);
    if goals.len() > CONFIRM.end {
        python_random::shuffle(&mut goals, OFFICIAL_SEED);
        let split = |place| match place {
            _ if TEST.contains(&place) => Some(Split::Test),
            _ if CONFIRM.contains(&place) => Some(Split::Confirm),
            _ => (place >= CONFIRM.end).then_some(Split::Train),
        };
        return Ok(goals
            .into_iter()
            .enumerate()
            .filter_map(|(place, goal)| Some(task(goal, split(place)?)))
            .collect());
    }

    // A product's synthetic goals differ only in their options, so one stands for all of them.
    for (product, wish) in products
        .iter()
        .filter_map(|product| Some((product, product.synthetic.as_ref()?)))
    {
        let options = pick_options(catalogue, product);
        let listed: Vec<_> = options
            .iter()
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        let text = if listed.is_empty() {
            wish.instruction.clone()
        } else {
            format!("{} with {}", wish.instruction, listed.join(", and "))
        };
        let options = options
            .into_iter()
            .map(|(name, value)| (Some(name), value))
            .collect();
        goals.push(goal(product, product.asin.clone(), text, wish, options));
    }
    let by_product = |goal: &Goal| match digest(&goal.target.asin).as_bytes()[0] {
        b'0'..=b'5' => Split::Train,
        b'6'..=b'9' | b'a' => Split::Confirm,
        _ => Split::Test,
    };
    Ok(goals
        .into_iter()
        .map(|goal| (by_product(&goal.1), goal))
        .map(|(split, goal)| task(goal, split))
        .collect())
}

/// One value of each option. A click sets the last option that offers the value, so others cannot be asked for.
fn pick_options(catalogue: &Catalogue, product: &Product) -> Vec<(String, String)> {
    let pick = |(name, values): &(String, Vec<String>)| {
        let open: Vec<_> = values
            .iter()
            .filter(|value| !value.is_empty() && product.option_of(value) == Some(name))
            .collect();
        let place = catalogue.chance(&format!("{} {name}", product.asin)) * open.len() as f64;
        Some((name.clone(), open.get(place as usize)?.to_string()))
    };
    let mut picked: Vec<_> = product.options.iter().filter_map(pick).collect();
    picked.sort();
    picked
}

/// The larger of two of the next four multiples of 10.
fn price_cap(catalogue: &Catalogue, product: &Product, id: &str) -> f64 {
    let price = catalogue.price(product);
    let caps: Vec<f64> = (1..100)
        .map(|tens| f64::from(tens * 10))
        .filter(|cap| *cap > price)
        .take(4)
        .collect();
    let larger: Vec<f64> = caps
        .iter()
        .enumerate()
        .flat_map(|(smaller, cap)| vec![*cap; smaller])
        .collect();
    larger
        .get((catalogue.chance(&format!("{id} cap")) * larger.len() as f64) as usize)
        .copied()
        .unwrap_or(f64::INFINITY)
}

impl Product {
    pub(super) fn option_of(&self, value: &str) -> Option<&String> {
        self.options
            .iter()
            .rfind(|(_, values)| values.iter().any(|offered| offered == value))
            .map(|(name, _)| name)
    }
}
