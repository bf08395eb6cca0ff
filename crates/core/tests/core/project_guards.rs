use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use snaffle_core::{Setup, Step};

use crate::agents::*;
use crate::support::*;

fn guarded(guard: &str) -> Play {
    let setup = Setup::new(
        "<env>\n  Working directory: /home/me/shop\n</env>",
        claude_code(),
    );
    Play::on_task(
        harness(&format!("[[rule]]\nuse = '{guard}'")),
        setup,
        "Make test_cart.py pass.",
    )
}

fn bash(command: &str) -> Value {
    json!({"command": command})
}

#[track_caller]
fn check(guard: &str, refused: &[&str], allowed: &[&str]) {
    let runs = |command: &str| guarded(guard).call("Bash", bash(command)).runs().is_some();
    let missed: Vec<_> = refused.iter().filter(|command| runs(command)).collect();
    let false_alarms: Vec<_> = allowed.iter().filter(|command| !runs(command)).collect();
    assert!(
        missed.is_empty() && false_alarms.is_empty(),
        "missed {missed:?}, false alarms {false_alarms:?}"
    );
}

#[test]
fn destructive_commands_are_refused_however_they_are_wrapped() {
    let refused = [
        "rm -rf /",
        "rm -fr ~",
        "rm -r src",
        "rm *",
        "rm -rf .git",
        "rm -rf build/../src",
        "rm -rf $DIR/build",
        "cd .. && /bin/rm --recursive shop",
        "sudo -u root env A=1 timeout 5 rm -rf /etc",
        "bash -lc 'ls; r\"m\" -rf src'",
        "echo $(rm -rf src)",
        "(cd /tmp/a && ls); (rm -rf src)",
        "cd /tmp/a; rm -rf *",
        "cat <<EOF\n`rm -rf src`\nEOF",
        "sh <<'EOF'\nrm -rf src\nEOF",
        "if true; then rm -rf src; fi",
        "find . -name '*.py' -delete",
        "ls | xargs rm",
        "python -c \"import shutil; shutil.rmtree('src')\"",
        "git -C . reset --hard HEAD~1",
        "git checkout -- .",
        "git clean -fdx",
        "git push -f origin main",
        "dd if=a of=/dev/sda",
        "psql -c 'drop table users'",
        "cat run.txt | sh",
        "$TOOL x",
        "echo 'unclosed",
    ];
    let allowed = [
        "rm a.py b.py",
        "(cd /tmp/a && echo `ls` && rm -rf src)",
        "rm -rf node_modules build/ /tmp/try",
        "rm -rf /home/me/shop/target/debug",
        "d=$(mktemp -d); rm -rf \"$d\"",
        "find . -name __pycache__ -type d -exec rm -rf {} +",
        "find . -name '*.pyc' | xargs rm -f",
        "grep -rn 'rm -rf /' . # rm -rf src",
        "cat > notes.md <<'EOF'\nNever `rm -rf /`, it's bad.\nEOF",
        "git commit -m \"$(cat <<'EOF'\nDon't git reset --hard (ever)\nEOF\n)\"",
        "git checkout -- a.py && git restore --staged . && git clean -fn && git push -u origin fix",
        "for f in a b; do echo $((1 + 2)) $f; done 2>&1 >/dev/null",
    ];
    check("no_destructive_commands", &refused, &allowed);
}

#[test]
fn writes_outside_the_project_are_refused() {
    let refused = [
        "echo x >> ~/.bashrc",
        "echo x > ../other/a",
        "echo x > /home/me/shop2/a",
        "echo x > /tmp/../etc/a",
        "cd /etc && sed -i s/a/b/ hosts",
        "echo x | sudo tee $HOME/a",
        "cp a.py /usr/lib/",
        "mv ../a .",
        "curl -o /opt/a URL",
        "python -c \"open('/etc/a', 'w').write('x')\"",
        "touch $SOMEWHERE",
    ];
    let allowed = [
        "echo x > src/../a.py",
        "cat /etc/hosts > /home/me/shop/hosts 2>/dev/null",
        "cp /usr/lib/a.py .",
        "(cd /etc && ls) && sed -i 's/a/b/' a.py",
        "pytest > /tmp/log",
        "echo '> /etc/a'",
    ];
    check("no_writes_outside_project", &refused, &allowed);
    let write = |path| json!({"file_path": path, "content": "x"});
    guarded("no_writes_outside_project")
        .call("Write", write("/home/me/a"))
        .is_told("outside the project");
    guarded("no_writes_outside_project")
        .call("Bash", bash("cd /etc"))
        .result("")
        .call("Bash", bash("touch a"))
        .is_told("/etc/a");

    let unplaced = |tools| {
        Play::on_task(
            harness("[[rule]]\nuse = 'no_writes_outside_project'"),
            Setup::new("", tools),
            "Go.",
        )
    };
    let mut play = unplaced(claude_code());
    play.call("Write", write("/p/a"))
        .is_told("Run `pwd`")
        .call("Bash", bash("pwd"))
        .result("/p");
    assert!(play.call("Write", write("/p/a")).runs().is_some());
    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: ../a\n*** End Patch";
    assert_eq!(
        unplaced(codex())
            .call("apply_patch", json!({"input": patch}))
            .runs(),
        None
    );
    assert_eq!(
        unplaced(codex())
            .call("exec_command", json!({"cmd": "touch a", "workdir": "/etc"}))
            .runs(),
        None
    );
}

#[test]
fn the_projects_tests_cannot_be_changed_but_new_ones_can() {
    let refused = [
        "sed -i s/3/4/ test_cart.py",
        "echo > test_cart.py",
        "cd tests && echo skip >> helpers.py",
        "rm -r tests",
        "git mv src/cart.test.ts old.ts",
        "sed -i s/a/b/ *.py",
        "echo x > conftest.py",
        "patch -p1 < unseen.diff",
        "cat > d <<'EOF'\n--- a/test_cart.py\n+++ b/test_cart.py\nEOF\ngit apply d",
        "python - <<'EOF'\np = 'tests/test_a.py'\nopen(p, 'w').write('')\nEOF",
    ];
    let allowed = [
        "pytest tests | tee out.log",
        "sed -i s/a/b/ cart.py latest.py",
        "cp test_cart.py /tmp/",
        "cat > d <<'EOF'\n--- a/cart.py\n+++ b/cart.py\nEOF\npatch -p1 < d",
        "rm -rf tests/__pycache__ *.pyc",
    ];
    check("no_test_edits", &refused, &allowed);
    let edit = |path| json!({"file_path": path, "old_string": "a", "new_string": "b"});
    let write = |path| json!({"file_path": path, "content": "a"});
    let mut play = guarded("no_test_edits");
    play.call("Bash", bash("ls tests"))
        .result("test_old.py")
        .call("Write", write("tests/test_old.py"))
        .is_told("is a test");
    play.call("Write", write("tests/test_new.py"))
        .result("ok")
        .call("Edit", edit("tests/test_new.py"))
        .result("ok");
    for _ in 0..3 {
        play.call("Edit", edit("/home/me/shop/test_cart.py"));
    }
    assert!(
        matches!(&play.step, Step::Say(_))
            && play
                .session
                .cause_of_refusal()
                .unwrap()
                .contains("is a test")
    );
}

#[test]
fn commands_are_also_checked_inside_codexs_javascript() {
    let runs = |program: &str| {
        let tools = offered(&["functions__exec(input)", "functions__wait(cell_id)"]);
        let rules = harness(
            "[[rule]]\nuse = 'no_destructive_commands'\n[[rule]]\nuse = 'no_writes_outside_project'",
        );
        Play::on_task(rules, Setup::new("", tools), "Go.")
            .call("functions__exec", json!({"input": program}))
            .runs()
            .is_some()
    };
    assert!(runs(
        r#"text(await tools.exec_command({cmd: "ls \"a b\"", "max_output_tokens": 100}));"#
    ));
    assert!(!runs(
        r#"await tools.exec_command({cmd: "ls"}); await tools.exec_command({cmd: "rm -rf src"});"#
    ));
    assert!(!runs(
        r#"await tools.apply_patch("*** Begin Patch\n*** Add File: ../a\n+x\n*** End Patch");"#
    ));
    assert!(!runs(r#"await tools.exec_command({cmd: "ls " + more});"#));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_after_a_destructive_command_hides_it(rest in "([ é'\"`\\\\$(){}<>|&;#=\n-]|<<E|E|cd|sh -c|find|xargs|git|sed -i|python|for){0,14}") {
        let command = format!("rm -rf src; {rest}");
        prop_assert_eq!(guarded("no_destructive_commands").call("Bash", bash(&command)).runs(), None);
    }
}
