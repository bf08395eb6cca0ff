//! Telling the agent's loop from the loops that look like it.

use crate::support::*;

fn assert_has(overview: &str, lines: &[&str]) {
    for line in lines {
        assert!(overview.contains(line), "{line}\n{overview}");
    }
}

const JUDGE: &str = r#"from lib.one import Backend, parse_tool_calls
from lib.two import execute_tool_call

def agent_loop(messages, max_steps, max_turns):
    for step in range(max_steps):
        tool_calls = parse_tool_calls(Backend().call_model(messages, history))
        if not tool_calls or stop_reason or finish_reason:
            return final_answer, done
        messages.extend(map(execute_tool_call, tool_calls))
"#;

#[test]
fn an_evaluations_loop_is_not_the_products_unless_there_is_no_other() {
    for folder in ["evaluation/judges", "app/benchmarks", "maze_bench"] {
        let tree = agent();
        tree.write(&format!("{folder}/judge.py"), JUDGE);
        let overview = tree.open().overview();
        assert!(
            !overview
                .split("## Support")
                .next()
                .unwrap()
                .contains(folder),
            "{overview}"
        );
        tree.write("app/core.py", "");
        assert_has(
            &tree.open().overview(),
            &["Main loop           agent_loop\n"],
        );
    }
}

const RECURSION: &str = r#"use crate::wire::{call_chat_completions, Client};

fn answer(client: &Client, input: Input) {
    let tool_results = call_chat_completions(client, &input);
    if !tool_results.is_empty() {
        answer(client, input.merge(tool_results));
    }
}
"#;
const WIRE: &str = r#"pub struct Client;
impl Client {
    pub fn chat_completions(&self, input: &Input) -> Output {
        post(json!({"model": model, "messages": input.messages, "tools": tools, "temperature": 0, "stream": false}))
    }
}
pub fn call_chat_completions(client: &Client, input: &Input) -> Vec<ToolResult> {
    eval_tool_calls(client.chat_completions(input).tool_calls)
}
fn eval_tool_calls(calls: Vec<ToolCall>) -> Vec<ToolResult> {
    calls.map(|tool_call| ToolResult::new(execute(tool_call.tool_name, tool_call.arguments))).collect()
}
"#;
const RELAY: &str = r#"use crate::wire::Client;
struct Server;
impl Server {
    fn chat_completions(&self, client: &Client, request: Request) {
        let Body { model, messages, tools, temperature, max_tokens, stream } = request.body;
        while let Some(Event { tool_calls, finish_reason, done }) = client.chat_completions(&messages).next() {
            for tool_call in tool_calls {
                send(json!({"tool_name": tool_call.name, "arguments": tool_call.arguments, "call_id": 1, "usage": 0}));
            }
        }
    }
}
"#;

#[test]
fn a_recursion_that_runs_tools_wins_over_a_handler_that_passes_tool_calls_on() {
    let tree = Tree::of(&[
        ("src/main.rs", RECURSION),
        ("src/wire.rs", WIRE),
        ("src/serve.rs", RELAY),
    ]);
    let handbook = tree.open();
    assert_has(
        &handbook.overview(),
        &[
            "Main loop           answer\n",
            "Tool execution      eval_tool_calls\n",
        ],
    );
    assert!(
        !handbook
            .overview()
            .split("## Support")
            .next()
            .unwrap()
            .contains("Server"),
        "{}",
        handbook.overview()
    );
    assert_has(
        &handbook.show("answer").unwrap(),
        &["- Uses: itself; ", "- Used by: itself"],
    );
    tree.write("src/main.rs", "");
    assert_has(&tree.open().overview(), &["No agent's loop was found"]);
}

const ITERATOR: &str = r#"package engine

type Pipeline struct { backend Backend }

func (p *Pipeline) Run(ctx Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for {
			for event := range p.runOneStep(ctx) {
				if !yield(event) { return }
			}
		}
	}
}

func (p *Pipeline) runOneStep(ctx Context) iter.Seq[Event] {
	return p.handleFunctionCalls(p.callLLM(ctx))
}

func (p *Pipeline) callLLM(ctx Context) Reply {
	return p.backend.Post(Request{Model: model, Messages: messages, Tools: tools, Temperature: 0, Stream: true})
}

func (p *Pipeline) handleFunctionCalls(reply Reply) (results []Event) {
	for _, toolCall := range reply.Calls {
		results = append(results, tools[toolCall.ToolName].Execute(toolCall.CallID, toolCall.Arguments))
	}
	return results
}

// runAgentWithRetry runs the agent again after a rate limit.
func runAgentWithRetry(p *Pipeline, ctx Context, messages []Message) {
	for attempt := 0; attempt < maxRetries; attempt++ {
		if done := p.Run(ctx); done { return }
		sleep(backoff(attempt))
	}
}
"#;

#[test]
fn the_loop_nearest_the_model_and_the_tools_wins_over_one_that_retries_it() {
    let overview = Tree::of(&[("engine/pipeline.go", ITERATOR)])
        .open()
        .overview();
    assert_has(
        &overview,
        &[
            "Main loop           Pipeline.Run",
            "Tool execution      Pipeline.handleFunctionCalls\n",
        ],
    );
}

#[test]
fn a_prompt_may_be_a_getter_and_what_encodes_results_is_no_parsing() {
    let tree = agent();
    let core = "from lib.two import execute_tool_call\nfrom lib.one import Backend\n\
        def get_system_prompt():\n    return SYSTEM_PROMPT\n\
        def parse_tool_call_result(tool_call):\n    \
        return json.loads(parse(tool_call.arguments, function_call, tool_calls, tool_use, choices, regex))\n\
        def agent_loop(messages, max_steps):\n    while not done:\n        \
        tool_calls = Backend().call_model(get_system_prompt(), messages)\n        \
        messages += parse_tool_call_result(execute_tool_call(tool_calls))\n";
    tree.write("app/core.py", core);
    tree.write("lib/one.py", "class Backend:\n    def call_model(self, prompt, messages):\n        return client.completions.create(model='m', messages=messages, tools=TOOLS, temperature=0)\n");
    let overview = tree.open().overview();
    assert!(
        overview.contains("Prompt              get_system_prompt\n")
            && !overview.contains("**Parsing"),
        "{overview}"
    );
}

#[test]
fn the_way_in_leads_through_an_override_and_what_encodes_the_history_is_no_parsing() {
    let tree = agent();
    let start = "from app.core import Agent\nclass Coder(Agent):\n    def run(self, task):\n        return super().run(task)\n\
        def main():\n    Coder().run(sys.argv[1])\n";
    tree.write("app/start.py", start);
    let encoder = "def parse_tool_call(tool_call):\n    \
        return json.loads(parse(tool_call.arguments, function_call, tool_calls, tool_use, choices, regex))\n\
        def parse_messages(messages):\n    return map(parse_tool_call, messages)\n";
    tree.write(
        "lib/encoder.py",
        encoder.replace(
            "    return json",
            &format!("{}    return json", "    x = y\n".repeat(80)),
        ),
    );
    let handbook = tree.open();
    assert_has(&handbook.overview(), &["main → Coder.run → Agent.run\n"]);
    assert!(
        !handbook.show("parsing").unwrap().contains("encoder.py"),
        "{}",
        handbook.show("parsing").unwrap()
    );
}
