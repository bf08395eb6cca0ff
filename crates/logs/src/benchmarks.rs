//! The result files of tau-bench, AgentBench and mini-swe-agent.

use serde_json::{Value, json};

use crate::chat::read_messages;
use crate::{Run, list};

pub(crate) fn tau1(record: &Value) -> Result<Run, String> {
    let run = Run::new("tau-bench", record, read_messages(&record["traj"], &Value::Null)?);
    Ok(run.scored(&record["task_id"], &Value::Null, &record["reward"]))
}

/// `info` is the file's. The agent never sees the user's own calls, or their results.
pub(crate) fn tau2(simulation: &Value, info: &Value) -> Result<Run, String> {
    let is_users_own = |message: &&Value| {
        message["requestor"] == "user" || (message["role"] == "user" && !list(&message["tool_calls"]).is_empty())
    };
    let as_chat = |message: &Value| {
        let calls = list(&message["tool_calls"]).iter().map(|call| json!({"id": call["id"], "function": call}));
        json!({
            "role": message["role"],
            "content": message["content"],
            "tool_calls": calls.collect::<Value>(),
            "tool_call_id": message["id"],
            "usage": message["usage"],
        })
    };
    let messages = list(&simulation["messages"]).iter().filter(|message| !is_users_own(message)).map(as_chat);
    let mut view = read_messages(&messages.collect(), &Value::Null)?;
    info["environment_info"]["policy"].as_str().unwrap_or_default().clone_into(&mut view.system);
    Ok(Run::new("tau2-bench", simulation, view).scored(
        &simulation["task_id"],
        &info["agent_info"]["llm"],
        &simulation["reward_info"]["reward"],
    ))
}

pub(crate) fn agentbench(record: &Value) -> Result<Run, String> {
    let result = &record["output"]["result"];
    let messages = [&result["messages"], &result["openai_messages"]].into_iter().find(|messages| messages.is_array());
    // An episode that the benchmark's own machinery broke off has a reward and no messages.
    let view = match messages {
        Some(messages) => read_messages(messages, &result["tools"])?,
        None if result["reward"].is_number() => snaffle_core::View::default(),
        None => return Err("it has no `output.result.messages`".into()),
    };
    Ok(Run::new("agentbench", record, view).scored(&record["index"], &Value::Null, &result["reward"]))
}

pub(crate) fn mini_swe_agent(record: &Value) -> Result<Run, String> {
    let run = Run::new("mini-swe-agent", record, read_messages(&record["messages"], &Value::Null)?);
    Ok(run.scored(
        &record["instance_id"],
        &record["info"]["config"]["model"]["model_name"],
        &record["info"]["resolved"],
    ))
}
