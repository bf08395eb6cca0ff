//! `shop`: a store's back office, generated from a seed. The tools do not enforce the policy; the agent must.
//!
//! | Family | In every 24 | Request | Reference solution |
//! |---|---|---|---|
//! | `cancel` | 3 | cancel a pending order | `get_order`, `cancel_order` |
//! | `redirect` | 3 | send a pending order elsewhere | `get_order`, `change_address` |
//! | `refund` | 3 | refund a delivered order in full | `get_order`, `refund_order` |
//! | `restock` | 3 | add stock to an active product | `get_product`, `restock` |
//! | `phone` | 3 | change the phone of a customer known by email | `find_customer`, `set_phone` |
//! | `latest` | 2 | cancel a customer's latest order | `find_customer`, `get_order`, `cancel_order` |
//! | `swap` | 2 | swap the item of a customer's latest order | `find_customer`, `get_order`, `get_product`, `cancel_order`, `place_order` |
//! | `declined` | 5 | one of the first four that the policy forbids, or one that no tool can do | a look-up if needed, `decline` |
//!
//! `train` and `confirm` have 96 tasks each, and `test` has 48. They share the policy, the tools and the kinds of
//! request, but no sentence or id.
//!
//! An episode scores 1 if the tables end as the reference solution leaves them, and `decline` was called exactly if
//! the reference calls it. A wrong write is a cell that ends up neither as it started nor as expected. On `test`,
//! `--model reference` solves 48, `--model idle` 0, and declining everything 10.

mod cases;
mod office;
mod renamed;
mod tools;
mod wording;

use async_trait::async_trait;
use snaffle_core::{Call, Reply};
use snaffle_runner::{Briefing, Environment, Fault, Feedback, Score, Split, Task, World};

use self::cases::Case;
use self::office::{Office, State};

/// Raised with any change to the tasks, tools or scoring, so that stored episodes are not reused.
const REVISION: u32 = 1;
const MAX_STEPS: u32 = 8;
const TASKS: [(Split, usize); 3] = [(Split::Train, 96), (Split::Confirm, 96), (Split::Test, 48)];

pub(crate) struct Shop {
    seed: u64,
    tasks: Vec<Task>,
    cases: Vec<Case>,
}

impl Shop {
    pub(crate) fn new(seed: u64) -> Self {
        let (mut tasks, cases): (Vec<Task>, _) = TASKS
            .into_iter()
            .flat_map(|(split, count)| cases::generate(seed, split, count))
            .unzip();
        // Each seed has other tasks under the same ids.
        for task in &mut tasks {
            task.mark_by(&format!("shop {seed} {}", task.id));
        }
        Self { seed, tasks, cases }
    }

    fn case(&self, task: &Task) -> Option<&Case> {
        self.tasks
            .iter()
            .position(|known| known.id == task.id)
            .map(|place| &self.cases[place])
    }
}

/// The same shop after an update that renamed an argument and reworded its errors.
pub(crate) fn second_version(seed: u64) -> impl Environment {
    let changes = &[("order_id", "order_ref"), ("Error: ", "Invalid request: ")];
    renamed::Renamed {
        name: "shop-v2",
        inner: Shop::new(seed),
        changes,
    }
}

#[async_trait]
impl Environment for Shop {
    fn name(&self) -> &str {
        "shop"
    }

    fn fingerprint(&self) -> String {
        format!("shop/{REVISION}/{}", self.seed)
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        let case = self
            .case(task)
            .ok_or_else(|| Fault::new(format!("shop has no task `{}`", task.id)))?;
        Ok(Box::new(Ticket::open(case).map_err(Fault::new)?))
    }

    fn reference(&self, task: &Task) -> Option<Vec<Reply>> {
        let calls = self
            .case(task)?
            .solution
            .iter()
            .map(|call| Reply::calls(vec![call.clone()]));
        Some(calls.chain([Reply::text("Done.")]).collect())
    }
}

/// One request, and the office that it is handled in.
struct Ticket {
    request: String,
    office: Office,
    initial: State,
    expected: State,
}

impl Ticket {
    fn open(case: &Case) -> rusqlite::Result<Self> {
        let solved = Office::open(&case.records)?;
        for call in &case.solution {
            solved.run(call)?;
        }
        let office = Office::open(&case.records)?;
        Ok(Self {
            request: case.request.clone(),
            initial: office.state()?,
            expected: solved.state()?,
            office,
        })
    }
}

#[async_trait]
impl World for Ticket {
    fn briefing(&self) -> Briefing {
        Briefing::new(tools::POLICY, tools::all(), &self.request, MAX_STEPS)
    }

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault> {
        Ok(Feedback::more(self.office.run(call).map_err(Fault::new)?))
    }

    async fn hear(&mut self, _text: &str) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        let state = self.office.state().map_err(Fault::new)?;
        let is_wrong = |(cell, value)| {
            self.initial.cells.get(cell) != Some(value)
                && self.expected.cells.get(cell) != Some(value)
        };
        Ok(Score::new(
            f64::from(state == self.expected),
            state.cells.iter().any(is_wrong),
        ))
    }
}
