//! What an evolution may take, and what its tasks can prove.

use serde::Serialize;
use snaffle_runner::{Fault, Task};

use crate::Evolution;
use crate::gate::{self, Design};

/// The most episodes that each stage can play.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    pub search: usize,
    pub certify: usize,
    pub measure: usize,
    pub confirm_tasks: usize,
    /// How often each of them is played, if the agent's scores vary.
    pub trials: usize,
    /// The number that a new candidate's attempt on them would have.
    pub attempt: usize,
    /// The fewest confirm tasks that can certify: the candidate would have to win them all.
    pub fewest_tasks: usize,
    /// About the smallest gain, in points, that the confirm tasks are likely to prove if a fifth of them change by chance.
    pub provable_points: Option<u32>,
}

impl Plan {
    pub fn episodes(&self) -> usize {
        self.search + self.certify + self.measure
    }
}

impl Evolution {
    pub fn plan(&self) -> Result<Plan, Fault> {
        let certifying = self.plan_for(&self.confirm_tasks())?;
        Ok(Plan {
            search: self.budget,
            measure: 2 * self.test_tasks().len(),
            ..certifying
        })
    }

    /// The plan for only certifying on these tasks.
    pub fn plan_for(&self, tasks: &[Task]) -> Result<Plan, Fault> {
        let attempt =
            gate::next_attempt(&self.runner.store, gate::marks(self.env.as_ref(), tasks))?;
        let design = Design {
            tasks: tasks.len(),
            attempt,
            alpha: self.alpha,
        };
        Ok(Plan {
            search: 0,
            certify: 2 * tasks.len() * design.trials(),
            measure: 0,
            confirm_tasks: tasks.len(),
            trials: design.trials(),
            attempt,
            fewest_tasks: design.fewest_tasks(),
            provable_points: design.provable_points(),
        })
    }
}
