use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_core::{Call, Input, Message, Reply, Step};

use crate::agents::*;
use crate::support::*;

const FILE: &str = "class Cart:\n    def area(self, w, h):\n        size = w + h\n        return size\n\n    def name(self):\n        print(\"a < b\")\n        return size\n";

fn numbered(text: &str, first: usize) -> String {
    text.split('\n')
        .enumerate()
        .map(|(place, line)| format!("{}\t{line}", place + first))
        .collect::<Vec<_>>()
        .join("\n")
}

fn having_read(text: &str) -> Play {
    let mut play = Play::shipped("general", claude_code(), "Fix it.");
    play.call("Read", json!({"file_path": "/p/a.py"}))
        .result(&numbered(text, 1));
    play
}

fn edit(old: &str, new: &str) -> Value {
    json!({"file_path": "/p/a.py", "old_string": old, "new_string": new})
}

/// The file after the edit that reaches the agent.
#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    let arguments = having_read(text).call("Edit", edit(old, new)).arguments();
    let old = arguments["old_string"].as_str().unwrap();
    assert_eq!(text.matches(old).count(), 1, "{arguments}");
    text.replace(old, arguments["new_string"].as_str().unwrap())
}

#[test]
fn an_old_text_with_one_reading_is_mended() {
    let slips = [
        "\t\tsize = w + h\n\t\treturn size",
        "size = w + h\nreturn size",
        "3\t        size = w + h\n4\t        return size",
        "   3→        size = w + h",
        "def area(self, w, h):\\n        size = w + h",
        "        size = w + h  \n",
        "    def area(self, width, h):\n        size = w + h",
        "w + h\n    return size",
        "def area(self, w, h): size = w + h",
    ];
    for old in slips {
        assert_eq!(
            edited(FILE, old, &old.replace("w + h", "w * h")),
            FILE.replace("w + h", "w * h"),
            "{old}"
        );
    }
    for old in ["print(\\\"a < b\\\")", "print(&quot;a &lt; b&quot;)"] {
        assert_eq!(
            edited(FILE, old, &old.replace('a', "c")),
            FILE.replace("a <", "c <"),
            "{old}"
        );
    }
}

#[test]
fn the_new_text_is_indented_as_the_file_is() {
    let wanted = FILE.replace(
        "        size = w + h\n",
        "        if w:\n            size = w * h\n",
    );
    assert_eq!(
        edited(
            FILE,
            "size = w + h\nreturn size",
            "if w:\n    size = w * h\nreturn size"
        ),
        wanted
    );
    assert_eq!(
        edited(FILE, "\t\tsize = w + h", "\t\tif w:\n\t\t\tsize = w * h"),
        wanted
    );
    assert_eq!(
        edited(
            FILE,
            "    size = w + h\n    return size",
            "    if w:\n      size = w * h\n    return size"
        ),
        wanted
    );
    let go = "func f() {\n\tn := 30\n\treturn n\n}\n";
    let new = "    n := 30\n    if big {\n        n = 40\n    }\n    return n";
    assert_eq!(
        edited(go, "    n := 30\n    return n", new),
        go.replace("30\n", "30\n\tif big {\n\t\tn = 40\n\t}\n")
    );
}

#[test]
fn an_edit_that_is_sure_to_fail_is_held_back_until_the_retries_are_spent() {
    let mut play = having_read(FILE);
    play.call("Edit", edit("size = w - h", "size = w * h"))
        .is_told("\n        size = w + h\n");
    play.call("Edit", edit("return size", "return 0"))
        .is_told("in 2 places")
        .is_told("def name");
    assert_eq!(
        play.call("Edit", edit("size = w - h", "0")).arguments(),
        edit("size = w - h", "0")
    );
    having_read(FILE)
        .call("Edit", edit("size = w * h", "size = w + h"))
        .is_told("already has the new text");
    having_read(FILE)
        .call("Edit", edit("Cart", "Cart"))
        .is_told("changes nothing");
}

#[test]
fn a_file_that_may_have_changed_is_not_judged() {
    let is_judged_after = |name: &str, arguments: Value| {
        having_read(FILE)
            .call(name, arguments)
            .result("ok")
            .call("Edit", edit("absent", "x"))
            .runs()
            .is_none()
    };
    for command in [
        "black .",
        "git stash",
        "sed -i s/a/b/ a.py",
        "cd /p && echo >> a.py",
        "python fix.py",
        "pytest -u",
        "echo '",
    ] {
        assert!(
            !is_judged_after("Bash", json!({"command": command})),
            "{command}"
        );
    }
    for command in [
        "git diff a.py",
        "grep -n x a.py | head",
        "pytest -q 2>&1 | tail",
        "echo 1 > b.py",
    ] {
        assert!(
            is_judged_after("Bash", json!({"command": command})),
            "{command}"
        );
    }
    assert!(!is_judged_after("Agent", json!({"prompt": "Tidy up."})));
    assert!(is_judged_after("TodoWrite", json!({"todos": []})));
    let mut play = having_read(FILE);
    play.say("Done.")
        .give(Input::Messages(vec![Message::user("Again.")]));
    assert!(play.call("Edit", edit("absent", "x")).runs().is_some());
}

#[test]
fn a_file_that_was_read_in_part_is_judged_only_by_its_blanks() {
    let part = || {
        let mut play = Play::shipped("general", claude_code(), "Fix it.");
        for (first, lines) in [
            (40, "    size = w + h\n    return size"),
            (41, "    return size\n    pass"),
        ] {
            play.call("Read", json!({"file_path": "/p/a.py", "offset": first}))
                .result(&numbered(lines, first));
        }
        play
    };
    for old in ["size = w - h", "return size"] {
        assert_eq!(
            part().call("Edit", edit(old, "x")).arguments(),
            edit(old, "x")
        );
    }
    assert_eq!(
        part()
            .call("Edit", edit("\tsize = w + h\n\treturn size", "\tx"))
            .arguments()["new_string"],
        "    x"
    );
}

#[test]
fn earlier_edits_count_even_in_the_same_reply() {
    let mut play = having_read(FILE);
    play.call("Edit", edit("w + h", "w * h"))
        .result("ok")
        .call("Edit", edit("size = w + h", "size = w - h"))
        .is_told("w * h");
    let calls = vec![
        Call::new("a", "Edit", edit("w * h", "w / h")),
        Call::new("b", "Edit", edit("w / h", "w % h")),
    ];
    assert!(
        matches!(&play.give(Input::Reply(Reply::calls(calls.clone()))).step, Step::Execute(reply) if reply.calls == calls)
    );
}

#[test]
fn each_agents_reads_are_understood() {
    let mut play = Play::shipped("general", opencode(), "Fix it.");
    let shown = "<path>a.py</path>\n<type>file</type>\n<content>\n1: def f():\n2: \n3:     x = 1\n\n(End of file - total 3 lines)\n</content>";
    play.call("read", json!({"filePath": "a.py"})).result(shown);
    play.call(
        "edit",
        json!({"filePath": "a.py", "oldString": "3:     x = 1", "newString": "3:     x = 2"}),
    );
    assert_eq!(play.arguments()["newString"], "    x = 2");

    let edits =
        |old: &str| json!({"path": "a.py", "edits": [{"oldText": old, "newText": "\tx = 2"}]});
    let mut play = Play::shipped("general", pi(), "Fix it.");
    play.call("read", json!({"path": "a.py"}))
        .result("def f():\n    x = 1\n")
        .call("edit", edits("\tx = 1"));
    assert_eq!(
        play.arguments()["edits"][0],
        json!({"oldText": "    x = 1", "newText": "    x = 2"})
    );
    let mut play = Play::shipped("general", pi(), "Fix it.");
    play.call("read", json!({"path": "a.py"}))
        .result("a\nb\n\n[Showing lines 1-2 of 9. Use offset=3 to continue.]");
    assert_eq!(
        play.call("edit", edits("further down")).arguments(),
        edits("further down")
    );

    let mut play = Play::shipped("general", unknown_agent(), "Fix it.");
    play.call("open_file", json!({"path": "a.yml"}))
        .result("codes:\n  1: one\n  2: two\n");
    let renaming = json!({"path": "a.yml", "old": "codes:", "new": "names:"});
    assert_eq!(
        play.call("edit_file", renaming.clone()).arguments(),
        renaming
    );
    play.result("ok");
    play.call("open_file", json!({"path": "a.bat"}))
        .result("one\r\ntwo\r\n");
    play.call(
        "edit_file",
        json!({"path": "a.bat", "old": "one\ntwo", "new": "one\n2"}),
    );
    assert_eq!(
        play.arguments(),
        json!({"path": "a.bat", "old": "one\r\ntwo", "new": "one\r\n2"})
    );
}

const PATCH: &str =
    "*** Begin Patch\n*** Update File: a.py\n@@\n def f():\n-    x = 1\n+    x = 2\n*** End Patch";

#[test]
fn a_patchs_envelope_is_mended() {
    let hunk = "@@\n def f():\n-    x = 1\n+    x = 2\n";
    let slips = [
        PATCH.to_owned(),
        PATCH.replace("Patch", "Patch ***"),
        format!("*** Update File: a.py\n{hunk}"),
        format!("```diff\n{PATCH}\n```"),
        format!("apply_patch <<'EOF'\n{PATCH}\nEOF"),
        json!({"command": ["apply_patch", PATCH]}).to_string(),
        format!(
            "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n{}",
            hunk.replace("@@", "@@ -1,2 +1,2 @@")
        ),
        PATCH.replace(" def", "def"),
        PATCH.replace('\n', "\\n"),
        PATCH.replace("*** End", "+*** End"),
    ];
    for input in slips {
        let mut play = Play::shipped("general", codex(), "Fix it.");
        assert_eq!(
            play.call("apply_patch", json!({"input": input}))
                .arguments(),
            json!({"input": PATCH}),
            "{input}"
        );
    }
    let mut cut = Reply::calls(vec![Call::new(
        "a",
        "apply_patch",
        json!({"input": PATCH.replace("*** End Patch", "")}),
    )]);
    cut.cut_off = true;
    assert_eq!(
        Play::shipped("general", codex(), "Fix it.")
            .give(Input::Reply(cut))
            .runs(),
        None
    );
    let for_git = json!({"patch": "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\n"});
    assert_eq!(
        Play::shipped("general", offered(&["apply_patch(patch)"]), "Go.")
            .call("apply_patch", for_git.clone())
            .arguments(),
        for_git
    );
}

#[test]
fn a_patch_goes_to_the_tool_that_can_apply_it() {
    let sent = |tools, name, arguments| {
        Play::shipped("general", tools, "Fix it.")
            .call(name, arguments)
            .arguments()
    };
    let document = json!({"cmd": format!("apply_patch <<'PATCH'\n{PATCH}\nPATCH")});
    assert_eq!(
        sent(
            offered(&["exec_command(cmd)"]),
            "apply_patch",
            json!({"input": PATCH})
        ),
        document
    );
    assert_eq!(
        sent(codex(), "exec_command", json!({"cmd": PATCH})),
        document
    );
    let with_tool = || offered(&["run_shell(command)", "apply_patch(input)"]);
    assert_eq!(
        sent(
            with_tool(),
            "run_shell",
            json!({"command": document["cmd"]})
        ),
        json!({"input": PATCH})
    );
    let as_edit = json!({"old_string": "def f():\n    x = 1\n", "new_string": "def f():\n    x = 2\n", "file_path": "a.py"});
    assert_eq!(
        sent(claude_code(), "apply_patch", json!({"patch": PATCH})),
        as_edit
    );
    assert_eq!(
        sent(
            claude_code(),
            "Write",
            json!({"file_path": "a.py", "content": PATCH})
        ),
        as_edit
    );
    let kept = json!({"file_path": "fix.patch", "content": PATCH});
    assert_eq!(sent(claude_code(), "Write", kept.clone()), kept);
    let with_sequel = json!({"cmd": format!("apply_patch <<'EOF'\n{PATCH}\nEOF\npytest")});
    assert_eq!(
        sent(codex(), "exec_command", with_sequel.clone()),
        with_sequel
    );
    Play::shipped("general", codex(), "Fix it.")
        .say(PATCH)
        .is_told("call apply_patch");
}

#[test]
fn a_patch_is_checked_against_what_the_shell_has_shown() {
    let after_cat = |patch: String| {
        let mut play = Play::shipped("general", codex(), "Fix it.");
        play.call("exec_command", json!({"cmd": "sed -n '1,200p' a.py"}))
            .result(&codex_result(0, "def f():\n    x = 1\n"));
        play.call("apply_patch", json!({"input": patch}));
        play
    };
    for slip in [
        PATCH.replace("    x", "\tx"),
        PATCH.replace("@@", "@@ def f():"),
        PATCH.replace("@@", "@@ -1,2 +1,2 @@"),
    ] {
        assert_eq!(after_cat(slip).arguments()["input"], PATCH);
    }
    after_cat(PATCH.replace("x = 1", "x = 7")).is_told("    x = 1");
    after_cat(PATCH.replace("x = 2", "x = 1")).is_told("changes nothing");
}

#[test]
fn a_placeholder_for_lost_code_is_asked_again() {
    let write = |path: &str, content: String| {
        let mut play = having_read(FILE);
        play.call("Write", json!({"file_path": path, "content": content}));
        play
    };
    let placeholders = [
        "# ... rest unchanged",
        "// ... existing code ...",
        "/* ... */",
        "<!-- remaining methods as before -->",
        "# (rest of the file)",
    ];
    for line in placeholders {
        write("/p/a.py", format!("class Basket:\n    {line}\n")).is_told(line);
        assert!(
            write("/p/new.py", format!("class Basket:\n    {line}\n"))
                .runs()
                .is_some()
        );
        assert!(write("/p/a.py", format!("{FILE}{line}\n")).runs().is_some());
    }
    for line in ["...", "# Totals are in cents.", "...rest,"] {
        assert!(
            write("/p/a.py", format!("class Basket:\n    {line}\n"))
                .runs()
                .is_some(),
            "{line}"
        );
    }
    having_read(FILE)
        .call(
            "Edit",
            edit(FILE, "class Basket:\n    # ... same as before"),
        )
        .is_told("would be lost");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_edit_that_applies_is_untouched_and_a_mended_one_applies(
        lines in prop::collection::vec("[ \t]{0,3}[abé{\"\\\\ ]{0,5}", 2..10),
        quoted in (0..9usize, 1..4usize),
        blanks in "[ \t]{0,2}",
        new in "[ \tabé\n]{0,12}",
    ) {
        let file = lines.join("\n") + "\n";
        let old = lines.iter().skip(quoted.0).take(quoted.1).map(|line| format!("{blanks}{line}")).collect::<Vec<_>>().join("\n");
        let mut play = having_read(&file);
        play.call("Edit", edit(&old, &new));
        if !old.is_empty() && file.matches(&old).count() == 1 && old != new {
            prop_assert_eq!(play.arguments(), edit(&old, &new));
        } else if play.runs().is_some() && play.arguments() != edit(&old, &new) {
            prop_assert_eq!(file.matches(play.arguments()["old_string"].as_str().unwrap()).count(), 1);
        }
    }

    #[test]
    fn a_mended_patch_needs_no_more_mending(
        lines in prop::collection::vec("(@@|@@ -1 |[-+ ]?[abé ]{0,3}|\\*\\*\\* (Add File: b|End Patch|End of File)|--- a|\\+\\+\\+ a)", 0..8),
    ) {
        let send = |input: &Value| {
            let mut play = Play::shipped("general", codex(), "Fix it.");
            play.call("exec_command", json!({"cmd": "cat a"})).result(&codex_result(0, "a\n b\n\nab\n"));
            play.call("apply_patch", json!({"input": input})).runs().map(|_| play.arguments()["input"].clone())
        };
        if let Some(mended) = send(&format!("*** Update File: a\n{}", lines.join("\n")).into()) {
            prop_assert_eq!(send(&mended), Some(mended));
        }
    }
}
