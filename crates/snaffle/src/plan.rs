//! `--plan`: saying beforehand what a run may take.

use snaffle_evolve::Plan;
use snaffle_runner::{Estimate, Fault};

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::{output, spending};

/// Prints a plan of an evolution or a certification. Its counts are worth having even where no model can be reached.
pub fn print(
    plan: &Plan,
    estimate: Result<Estimate, Fault>,
    global: &GlobalArgs,
) -> anyhow::Result<Status> {
    let estimate = estimate
        .inspect_err(|fault| output::warn(format!("there is no estimate of the cost: {fault}")))
        .ok();
    if global.json {
        let mut document = serde_json::to_value(plan)?;
        document["estimate"] = serde_json::to_value(estimate)?;
        output::print_json(&document)?;
    } else {
        output::print(describe(plan))?;
        if let Some(estimate) = &estimate {
            output::print(spending::describe_estimate(estimate))?;
        }
    }
    Ok(Status::Done)
}

pub fn describe(plan: &Plan) -> String {
    let Plan {
        search,
        certify,
        measure,
        confirm_tasks,
        fewest_tasks,
        attempt,
        ..
    } = plan;
    let episodes = if *search == 0 {
        format!("At most {certify} episodes. The {confirm_tasks} tasks")
    } else {
        format!(
            "At most {search} episodes to search, {certify} to certify and {measure} to measure. The {confirm_tasks} confirm tasks"
        )
    };
    let reach = match plan.provable_points {
        Some(points) => format!("can prove a gain of about {points} points or more"),
        None => format!("are too few to certify anything: that takes {fewest_tasks}"),
    };
    let earlier = if *attempt > 1 {
        format!(" A new candidate would be attempt {attempt} at them.")
    } else {
        String::new()
    };
    format!("{episodes} {reach}.{earlier}")
}

pub fn print_estimate(estimate: &Estimate, global: &GlobalArgs) -> anyhow::Result<Status> {
    if global.json {
        output::print_json(&serde_json::json!({"estimate": estimate}))?;
    } else {
        output::print(spending::describe_estimate(estimate))?;
    }
    Ok(Status::Done)
}
