//! Stages by behaviour, and pins.

use snaffle_handbook::Handbook;

use crate::support::*;

#[test]
fn the_overview_follows_one_request_in_the_order_that_it_runs() {
    let overview = agent().open().overview();
    let diagram = "\
```text
    Input               main → Agent.run
┌─▶ Main loop           Agent.run
│   Prompt              build_system_prompt
│   Model call          Backend.call_model
│   Parsing             parse_tool_calls
│   Permission          check_permission
│   Tool execution      execute_tool_call
│   Tool results        format_tool_result
└── Context management  compact_history
    Ending              final_answer
```";
    assert!(overview.contains(diagram), "{overview}");
    let context = "9. **Context management**\n   - `lib/two.py::compact_history` Replaces the oldest turns with a digest.\n";
    assert!(
        overview.contains(context) && overview.contains("## Support\n"),
        "{overview}"
    );
}

#[test]
fn a_stage_lists_its_rare_paths() {
    let page = agent().open().show("model call").unwrap();
    for kind in ["Errors", "Retries", "Limits"] {
        let line = page
            .lines()
            .find(|line| line.starts_with(&format!("- {kind}: ")))
            .unwrap_or_default();
        assert!(line.contains("`lib/one.py::with_backoff`"), "{page}");
    }
    assert!(!page.contains("Fallbacks"), "{page}");
}

#[test]
fn an_agent_in_one_function_has_its_steps_there_and_the_others_are_said_to_be_missing() {
    let code = "def chat(messages, tools):\n    while True:\n        reply = client.chat.completions.create(model='m', messages=messages, tools=tools, temperature=0)\n\
        \x20       if reply.finish_reason == 'stop':\n            return 'done'\n        for tool_call in reply.tool_calls:\n\
        \x20           messages.append(subprocess.run(tool_call.arguments))\n";
    let overview = Tree::of(&[("agent.py", code)]).open().overview();
    for step in ["Main loop", "Model call", "Tool execution"] {
        assert!(
            overview.contains(&format!("**{step}**\n   - `agent.py::chat`")),
            "{overview}"
        );
    }
    assert!(overview.contains(
        "Not found: input, prompt, parsing, permission, tool results, context management, ending."
    ));
}

#[test]
fn a_tree_that_is_no_agent_gets_a_few_folders_and_no_invented_step_or_summary() {
    let tree = Tree::of(&[("part0/__init__.py", "\"\"\"Bakes bread.\"\"\"\n")]);
    for number in 0..40 {
        let steps: String = (number..45)
            .map(|step| format!("def run_{step}():\n    while True:\n        knead()\n"))
            .collect();
        tree.write(
            &format!("part{number}/oven.py"),
            format!("\"\"\"Heats one oven.\"\"\"\n{steps}"),
        );
    }
    let handbook = tree.open();
    let overview = handbook.overview();
    assert!(
        handbook.size().stages <= 15 && overview.contains("No agent's loop was found"),
        "{overview}"
    );
    assert!(
        overview.contains("**part0** (2 files). Bakes bread.") && !overview.contains("Heats"),
        "{overview}"
    );
}

#[test]
fn a_pinned_stage_survives_rebuilds_and_a_newer_format_is_refused() {
    let tree = Tree::new();
    tree.write("handbook.toml", "\u{feff}format = 1\r\n[[stage]]\r\nname = \"Talking\"\r\nsummary = \"To the model.\"\r\npaths = [\"net/\"]\r\n");
    tree.open();
    tree.write("net/new.py", "def ping(): pass\n");
    assert!(
        tree.open()
            .overview()
            .contains("**Talking** (2 files). To the model.")
    );
    tree.write("handbook.toml", "format = 2");
    assert!(
        Handbook::open(&tree.root(), None)
            .err()
            .unwrap()
            .to_string()
            .contains("upgrade Snaffle")
    );
}

#[test]
fn a_pin_takes_globs_and_a_path_that_matches_nothing_is_reported() {
    let tree = Tree::new();
    tree.write("app/[id]/page.ts", "export const page = 1;\n");
    tree.write(
        "handbook.toml",
        "[[stage]]\nname = 'Mine'\npaths = [\n  '**/cli*.py',\n  'app/[id]',\n  '*.py',\n  'cor',\n]\n",
    );
    let handbook = tree.open();
    assert!(
        handbook.overview().contains("**Mine** (2 files)"),
        "{}",
        handbook.overview()
    );
    assert_eq!(
        handbook.unmatched_pins(),
        [
            "handbook.toml: line 6: `*.py` of the stage `Mine` matches no mapped file",
            "handbook.toml: line 7: `cor` of the stage `Mine` matches no mapped file; did you mean `core`?"
        ]
    );
}

#[test]
fn a_pin_with_a_steps_name_corrects_that_step() {
    let tree = agent();
    tree.write(
        "handbook.toml",
        "[[stage]]\nname = 'permission'\nsummary = 'By colour.'\npaths = ['lib/colours.py']\n",
    );
    let overview = tree.open().overview();
    assert!(
        overview.contains("6. **Permission** By colour.\n   - `lib/colours.py::paint`\n7. "),
        "{overview}"
    );
}

#[test]
fn a_pin_names_functions() {
    let tree = agent();
    let pins = "[[stage]]\nname = 'Model call'\npaths = ['lib/one.py::with_backoff', 'lib/*.py::Backend::call_model']\n\
        [[stage]]\nname = 'Looks'\npaths = ['lib/colours.py::paint']\n";
    tree.write("handbook.toml", pins);
    let handbook = tree.open();
    let expected =
        "**Model call**\n   - `lib/one.py::with_backoff`\n   - `lib/one.py::Backend.call_model`\n";
    assert!(
        handbook.overview().contains(expected),
        "{}",
        handbook.overview()
    );
    assert!(
        handbook.show("paint").unwrap().contains("Looks") && handbook.unmatched_pins().is_empty()
    );
}

#[test]
fn a_slip_in_a_pin_is_named_and_leaves_the_stages_as_they_were() {
    let tree = agent();
    let unpinned = tree.open().overview();
    let diagram = unpinned.split("```").nth(1).unwrap();
    for (name, path, suggestion) in [
        ("Main loop", "app/cor.py", "`app/core.py`"),
        ("Main loop", "app/core.py::Agent.rnu", "`Agent.run`"),
        ("Model cal", "lib/colours.py", "`Model call`"),
    ] {
        tree.write(
            "handbook.toml",
            format!("[[stage]]\nname = '{name}'\npaths = ['{path}']\n"),
        );
        let handbook = tree.open();
        assert!(
            handbook.unmatched_pins()[0].ends_with(&format!("did you mean {suggestion}?")),
            "{path}"
        );
        assert!(
            handbook.overview().contains(diagram),
            "{}",
            handbook.overview()
        );
    }
}

/// The sample agent, with another loop and further files.
fn overview_with(core: &str, others: &[(&str, &str)]) -> String {
    let tree = agent();
    let imports =
        "from lib.one import Backend, parse_tool_calls\nfrom lib.two import execute_tool_call\n";
    tree.write("app/core.py", format!("{imports}{core}"));
    for (path, text) in others {
        tree.write(path, text);
    }
    tree.open().overview()
}

const ONE_ROUND: &str = "    tool_calls = parse_tool_calls(Backend().call_model(task, messages))\n    \
    if not tool_calls or step > max_steps:\n        return final_answer\n    \
    messages.extend(map(execute_tool_call, tool_calls))\n";

#[test]
fn a_loop_is_shown_with_the_function_that_does_one_round() {
    let core = format!(
        "def agent_loop(task, messages, max_steps):\n    while not done:\n        take_turn(task, messages, max_steps)\n\
        def take_turn(task, messages, max_steps):\n    'Runs one turn.'\n{ONE_ROUND}"
    );
    let overview = overview_with(&core, &[]);
    assert!(
        overview.contains("Main loop           agent_loop → take_turn\n"),
        "{overview}"
    );
}

#[test]
fn a_loop_may_repeat_by_calling_itself_through_another_function() {
    let core = format!(
        "def run_cycle(task, messages, max_steps):\n{ONE_ROUND}    return again(task)\n\
        def again(task):\n    return run_cycle(task, [], 9)\n\
        def serve(tasks):\n    while True:\n        run_cycle(tasks.pop(), [], 9)\n"
    );
    let overview = overview_with(&core, &[]);
    assert!(
        overview.contains("Main loop           run_cycle\n"),
        "{overview}"
    );
}

#[test]
fn a_step_with_many_implementations_is_named_before_a_tool_that_has_its_words() {
    let body = "        if count_tokens(history) > token_limit:\n            history[:] = truncate(summary(oldest(history)))\n";
    let mut policies = String::new();
    for name in ["Sliding", "Digest", "Newest", "Pinned"] {
        policies +=
            &format!("class {name}:\n    def reduce_context(self, history, token_limit):\n{body}");
    }
    let tool = format!("@tool\ndef summarize_context(history, token_limit):\n{body}");
    let core = format!("def agent_loop(task, messages, max_steps):\n  while True:\n{ONE_ROUND}");
    let others = [
        ("lib/policies.py", policies.as_str()),
        ("lib/offered.py", &tool),
        ("lib/two.py", ""),
    ];
    let overview = overview_with(&core, &others);
    assert!(
        overview.contains("Context management  Sliding.reduce_context\n"),
        "{overview}"
    );
}

#[test]
fn a_minor_step_is_not_guessed_from_a_name_alone() {
    let core = format!(
        "def agent_loop(task, messages, max_steps):\n  while True:\n{ONE_ROUND}    check_policy(task)\n"
    );
    let lookalike = format!(
        "def check_policy(holder):\n{}",
        "    holder.premium += holder.claims\n".repeat(30)
    );
    let overview = overview_with(&(core + &lookalike), &[("lib/two.py", "")]);
    let missing = overview
        .lines()
        .find(|line| line.starts_with("Not found"))
        .unwrap_or_default();
    assert!(
        overview.contains("**Main loop**") && missing.contains("permission"),
        "{overview}"
    );
}
