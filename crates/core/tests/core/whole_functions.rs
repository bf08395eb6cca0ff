use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_core::{Call, Harness, Input, Reply, Setup, Step};

use crate::agents::*;
use crate::support::*;

const FILE: &str = "class Cart:\n    def area(self, w, h):\n        size = w + h\n        return size\n\n    def edge(self, w, h):\n        size = w + h\n        return size\n";
const FIXED: &str = "def area(self, w, h):\n    size = w * h\n    return size\n";

fn play(model: &str) -> Play {
    let mut setup = Setup::new("Be brief.", claude_code());
    setup.model = model.into();
    Play::on_task(
        Harness::shipped("coding").unwrap().into(),
        setup,
        "Fix it, so that `pytest` passes.",
    )
}

fn having_read(model: &str, text: &str) -> Play {
    let mut play = play(model);
    let numbered: Vec<String> = text
        .split('\n')
        .zip(1..)
        .map(|(line, number)| format!("{number}\t{line}"))
        .collect();
    play.call("Read", json!({"file_path": "/p/a.py"}))
        .result(&numbered.join("\n"));
    play
}

fn poor_edit() -> Value {
    json!({"file_path": "/p/a.py", "old_string": "area", "new_string": "mended"})
}

fn asked(text: &str) -> Play {
    let mut play = having_read("tiny:2b", text);
    play.call("Edit", poor_edit())
        .is_told("whole corrected function");
    play
}

fn block(code: &str) -> String {
    format!("```python\n{code}```\nThat should do it.")
}

fn with_call(text: String, name: &str, arguments: Value) -> Input {
    let mut reply = Reply::calls(vec![Call::new("c", name, arguments)]);
    reply.text = text;
    Input::Reply(reply)
}

/// The file after the edits that reach the agent.
#[track_caller]
fn applied(play: &Play, text: &str) -> String {
    let Step::Execute(reply) = &play.step else {
        panic!("{:?}", play.step)
    };
    let mut text = text.to_owned();
    for call in reply.calls.iter().filter(|call| call.name == "Edit") {
        let argument = |name| call.argument(name).unwrap().as_str().unwrap();
        assert_eq!(argument("file_path"), "/p/a.py");
        assert_eq!(text.matches(argument("old_string")).count(), 1, "{call}");
        text = text.replace(argument("old_string"), argument("new_string"));
    }
    text
}

#[test]
fn a_small_models_edit_is_replaced_by_the_function_that_it_then_writes() {
    let mut play = asked(FILE);
    assert!(!format!("{:?}", play.session.view().messages).contains("mended"));
    play.say(&block(FIXED));
    assert_eq!(applied(&play, FILE), FILE.replacen("w + h", "w * h", 1));
}

#[test]
fn only_models_whose_names_say_that_they_are_small_are_asked() {
    for model in [
        "granite-3.3-2b-instruct",
        "SmolLM3-3B",
        "qwen3:1.7b",
        "SmolLM2-360M-Instruct",
    ] {
        having_read(model, FILE)
            .call("Edit", poor_edit())
            .is_told("whole corrected function");
    }
    for model in [
        "granite-3.3-8b-instruct",
        "qwen3-30b-a3b",
        "qwen3:32b",
        "claude-sonnet-4",
        "qwen-7b-1m",
    ] {
        assert_eq!(
            having_read(model, FILE)
                .call("Edit", poor_edit())
                .arguments(),
            poor_edit()
        );
    }
}

#[test]
fn code_that_is_only_shown_changes_no_file() {
    let mut play = having_read("tiny:2b", FILE);
    assert!(matches!(play.say(&block(FIXED)).step, Step::Say(_)));

    let mut play = having_read("tiny:2b", FILE);
    play.give(with_call(
        block(FIXED),
        "Bash",
        json!({"command": "pytest"}),
    ));
    assert_eq!(play.arguments(), json!({"command": "pytest"}));
    play.result("Exit code 1\n1 failed in 0.1s");
    assert!(matches!(play.say(&block(FIXED)).step, Step::Say(_)));
}

#[test]
fn a_file_is_read_before_it_is_edited() {
    play("tiny:2b")
        .call("Edit", poor_edit())
        .is_told("Read it first");
    let new_file = json!({"file_path": "/p/b.py", "old_string": "", "new_string": "x = 1"});
    assert_eq!(
        play("tiny:2b").call("Edit", new_file.clone()).arguments(),
        new_file
    );
}

#[test]
fn a_model_that_insists_on_its_call_gets_its_way() {
    assert_eq!(
        asked(FILE).call("Edit", poor_edit()).arguments(),
        poor_edit()
    );
}

#[test]
fn a_model_that_goes_on_as_if_it_had_edited_gets_its_edit() {
    let mut play = asked(FILE);
    play.call("Bash", json!({"command": "pytest"}));
    assert_eq!(applied(&play, FILE), FILE.replace("area", "mended"));
}

#[test]
fn a_block_that_repeats_a_valid_edit_changes_nothing_else() {
    let file =
        "def area(x):\n    check(x)\n    y = x - 1\n    save(y)\n\ndef edge():\n    return 2\n";
    let edit = json!({"file_path": "/p/a.py", "old_string": "x - 1", "new_string": "x + 1"});
    for code in [
        "def area(x):\n    y = x + 1\n    save(y)\n",
        "def area(x):\n    check(x)\n    y = x + 1\n",
        "def area(x):\n    check(x)\n    y = x + 1\n    save(y)\n\ndef edge():\n    return None\n",
    ] {
        let mut play = having_read("tiny:2b", file);
        play.call("Edit", edit.clone()).say(&block(code));
        assert_eq!(
            applied(&play, file),
            file.replace("x - 1", "x + 1"),
            "{code}"
        );
    }
}

#[test]
fn an_unchanged_function_is_sent_back() {
    asked(FILE)
        .say(&block(&FIXED.replace('*', "+")))
        .is_told("just as it was");
}

#[test]
fn a_second_fix_beside_the_failing_tests_builds_on_the_first() {
    let mut play = asked(FILE);
    play.say(&block(&FIXED.replace('*', "-")));
    let first = applied(&play, FILE);
    play.result("The file has been updated.");
    play.call("Bash", json!({"command": "pytest"}))
        .result("Exit code 1\n1 failed in 0.1s");
    play.give(with_call(
        block(FIXED),
        "Bash",
        json!({"command": "pytest"}),
    ));
    assert_eq!(applied(&play, &first), FILE.replacen("w + h", "w * h", 1));
    assert!(matches!(&play.step, Step::Execute(reply) if reply.calls[1].name == "Bash"));
}

#[test]
fn the_models_own_edit_runs_in_place_of_a_block_with_no_sure_reading() {
    let margin = "def area(self, w, h):\n    sizes = [\n1, 2]\n    return sizes\n";
    let documented = "def area(self, w, h):\n    \"\"\"Why.\"\"\"\n    return w\n";
    let long = format!("def area(self, w, h):\n{}", "    log(w)\n".repeat(6));
    let commented = "def area(self, w, h):\n    # Why.\n    return w\n";
    let cases = [
        (FILE, format!("import math\n\n{FIXED}")),
        (FILE, format!("{FIXED}\ndef helper():\n    pass\n")),
        (
            FILE,
            format!("{FIXED}```\nAnd not:\n```\n{}", FIXED.replace('*', "/")),
        ),
        (FILE, FIXED.replace("self, ", "")),
        (FILE, FIXED.replace("    ", "\t")),
        (FILE, FIXED.replace("size = w * h", "...")),
        (FILE, "def area(self, w, h):\n".to_owned()),
        (FILE, "function area(w, h) {\n    return w\n}\n".to_owned()),
        (documented, FIXED.to_owned()),
        (commented, FIXED.to_owned()),
        (
            "def area(self, w, h):\n    return w  # noqa\n",
            FIXED.to_owned(),
        ),
        (
            documented,
            documented
                .replace("Why.", "W")
                .replace("return w", "return h"),
        ),
        (&long, FIXED.to_owned()),
    ];
    for (file, code) in cases {
        assert_eq!(
            asked(file).say(&block(&code)).arguments(),
            poor_edit(),
            "{code}"
        );
    }
    assert_eq!(
        having_read("tiny:2b", margin)
            .call("Edit", poor_edit())
            .arguments(),
        poor_edit()
    );
}

#[test]
fn lines_that_the_file_has_and_the_old_version_may_stand_beside_the_new() {
    let method =
        "class Cart:\n    def area(self, w, h):\n        size = w * h\n        return size\n";
    let mut play = asked(FILE);
    play.say(&format!(
        "{}\nIt was:\n{}",
        block(method),
        block(&FIXED.replace('*', "+"))
    ));
    assert_eq!(applied(&play, FILE), FILE.replacen("w + h", "w * h", 1));
}

#[test]
fn an_edit_outside_any_function_is_left_alone() {
    let edit = json!({"file_path": "/p/a.py", "old_string": "N = 1", "new_string": "N = 2"});
    let mut play = having_read("tiny:2b", &format!("{FILE}\nN = 1\n"));
    assert_eq!(play.call("Edit", edit.clone()).arguments(), edit);

    let file = format!("{FILE}\nN = 1\n");
    let mut play = having_read("tiny:2b", &file);
    play.give(with_call(block(FIXED), "Edit", edit));
    assert_eq!(
        applied(&play, &file),
        file.replacen("w + h", "w * h", 1).replace("N = 1", "N = 2")
    );
}

#[test]
fn an_edit_that_one_function_could_not_stand_for_runs_as_it_is() {
    let file = "def area(w):\n    return w - 1\n\ndef edge(w):\n    return w\n";
    let edit = |old, new| json!({"file_path": "/p/a.py", "old_string": old, "new_string": new});
    let mut everywhere = edit("return w", "return 2 * w");
    everywhere["replace_all"] = true.into();
    for edit in [
        edit("def area(w):", "import math\n\ndef area(w):"),
        edit("w - 1", "less(w)\n\ndef less(w):\n    return w - 1"),
        edit("- 1\n\ndef edge(w)", "+ 1\n\ndef edge(w, h)"),
        everywhere,
    ] {
        assert_eq!(
            having_read("tiny:2b", file)
                .call("Edit", edit.clone())
                .arguments(),
            edit
        );
    }
    let calls = vec![
        Call::new("a", "Edit", edit("- 1", "+ 1")),
        Call::new("b", "Bash", json!({"command": "touch x"})),
    ];
    let mut play = having_read("tiny:2b", file);
    play.give(Input::Reply(Reply::calls(calls.clone())));
    assert!(matches!(&play.step, Step::Execute(reply) if reply.calls == calls));
}

#[test]
fn a_summary_or_a_proposal_after_a_failure_changes_no_file() {
    let old = block(&FIXED.replace('*', "+"));
    let cases = [
        (
            "pytest",
            "Exit code 1\n1 failed in 0.1s",
            format!("It is fixed. The old code was:\n{old}"),
        ),
        (
            "ruff check .",
            "Exit code 1\nE501 line too long",
            old.clone(),
        ),
        (
            "pytest",
            "Exit code 1\n1 failed in 0.1s",
            format!("{old} Shall I?"),
        ),
    ];
    for (command, result, closing) in cases {
        let mut play = asked(FILE);
        play.say(&block(FIXED)).result("The file has been updated.");
        play.call("Bash", json!({"command": command}))
            .result(result);
        assert_eq!(play.say(&closing).runs(), None, "{command}");
    }
}

#[test]
fn functions_in_braces_end_at_their_brace() {
    for header in [
        "pub(crate) fn area(w: u8) -> u8",
        "export async function area(w)",
        "func (c *Cart) area(w int) int",
    ] {
        let function = |body: &str| format!("{header} {{\n\tif w {{\n\t\t{body}\n\t}}\n}}\n");
        let file = format!("// class Cart\n{}\nlet other = w + 1\n", function("w + 1"));
        let mut play = asked(&file);
        play.say(&block(&function("w - 1")));
        assert_eq!(applied(&play, &file), file.replacen("w + 1", "w - 1", 1));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_file_ends_up_with_exactly_the_function_shown(
        old in prop::collection::vec("[abc] = 1", 1..5),
        new in prop::collection::vec("[abc] = 1", 1..5),
    ) {
        prop_assume!(old != new);
        let function = |name, body: &[String]| format!("def {name}():\n    {}\n", body.join("\n    "));
        let file = |body| format!("# class Cart\n{}\n{}", function("area", body), function("edge", &old));
        let mut play = asked(&file(&old));
        play.say(&block(&function("area", &new)));
        prop_assert_eq!(applied(&play, &file(&old)), file(&new));
    }
}
