//! The result files of tau-bench, AgentBench, SWE-agent and mini-swe-agent.

use serde_json::Value;
use snaffle_core::View;

use crate::chat::read_view;
use crate::messages::{read_call, read_conversation};
use crate::{LoggedEnding, Run, first, list, string};

pub(crate) fn tau1(record: &Value) -> Result<Run, String> {
    let run = Run::new(
        "tau-bench",
        record,
        read_view(&record["traj"], &Value::Null)?,
    );
    let mut run = run.scored(&record["task_id"], &Value::Null, &record["reward"]);
    let info = &record["info"];
    run.expected = info["task"]["actions"]
        .as_array()
        .map(|actions| actions.iter().map(read_call).collect());
    for (output, was_said) in info["reward_info"]["info"]["outputs"]
        .as_object()
        .into_iter()
        .flatten()
    {
        if was_said == false {
            run.feedback
                .push(format!("the user was not told: {output}"));
        }
    }
    // The benchmark scores an episode when it ends, so one without that score was cut off.
    if info.get("reward_info").is_some_and(Value::is_null) {
        run.ending = Some(LoggedEnding::OutOfSteps);
    }
    Ok(run)
}

/// `file` has the fields that stand before the simulations. The agent never sees the user's own calls, or their results.
pub(crate) fn tau2(simulation: &Value, file: &Value) -> Result<Run, String> {
    let is_users_own = |message: &&Value| {
        message["requestor"] == "user"
            || (message["role"] == "user" && !list(&message["tool_calls"]).is_empty())
    };
    let messages: Vec<Value> = list(&simulation["messages"])
        .iter()
        .filter(|message| !is_users_own(message))
        .cloned()
        .collect();
    let info = &file["info"];
    let checks = &simulation["reward_info"];
    let mut view = read_conversation(&messages)?;
    string(&info["environment_info"]["policy"]).clone_into(&mut view.system);
    let run = Run::new("tau2-bench", simulation, view);
    let mut run = run.scored(
        &simulation["task_id"],
        &info["agent_info"]["llm"],
        &checks["reward"],
    );
    run.ending = LoggedEnding::of(&simulation["termination_reason"]);

    // With no user, the agent is expected to do the user's part too.
    let is_solo = !messages.iter().any(|message| message["role"] == "user");
    let is_agents = |action: &Value| is_solo || action["requestor"] != "user";
    if checks["db_check"].is_object() || checks["action_checks"].is_array() {
        let actions = list(&checks["action_checks"])
            .iter()
            .map(|check| &check["action"]);
        run.expected = Some(
            actions
                .filter(|action| is_agents(action))
                .map(read_call)
                .collect(),
        );
    }
    for check in list(&checks["action_checks"]) {
        if check["action_match"] == false && !is_agents(&check["action"]) {
            run.feedback.push(format!(
                "the user was not led to act: {}",
                string(&check["action"]["name"])
            ));
        }
    }
    let unmet = |kind: &str| {
        list(&checks[kind])
            .iter()
            .filter(|check| check["met"] == false)
    };
    for check in unmet("communicate_checks") {
        run.feedback
            .push(format!("the user was not told: {}", string(&check["info"])));
    }
    for check in unmet("env_assertions") {
        run.feedback.push(format!(
            "the final state is wrong: {}",
            string(&check["env_assertion"]["func_name"])
        ));
    }
    for check in unmet("nl_assertions") {
        run.feedback.push(format!(
            "an assertion on the dialogue is not met: {}",
            string(&check["nl_assertion"])
        ));
    }
    Ok(run)
}

pub(crate) fn agentbench(record: &Value) -> Result<Run, String> {
    let result = &record["output"]["result"];
    let messages = [&result["messages"], &result["openai_messages"]]
        .into_iter()
        .find(|messages| messages.is_array());
    // An episode that the benchmark's own machinery broke off has a reward and no messages.
    let view = match messages {
        Some(messages) => read_view(messages, &result["tools"])?,
        None if result["reward"].is_number() => View::default(),
        None => return Err("it has no `output.result.messages`".into()),
    };
    let mut run = Run::new("agentbench", record, view).scored(
        &record["index"],
        &Value::Null,
        &result["reward"],
    );
    run.ending =
        LoggedEnding::of(&result["status"]).or(LoggedEnding::of(&record["output"]["status"]));
    Ok(run)
}

/// `format` says which of the two agents wrote it.
pub(crate) fn swe_agent(format: &'static str, record: &Value) -> Result<Run, String> {
    let info = &record["info"];
    let run = Run::new(
        format,
        record,
        read_view(first(record, &["messages", "history"]), &Value::Null)?,
    );
    let mut run = run.scored(
        &record["instance_id"],
        &info["config"]["model"]["model_name"],
        &info["resolved"],
    );
    run.ending = LoggedEnding::of(&info["exit_status"]);
    Ok(run)
}
