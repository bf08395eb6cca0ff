use std::path::Path;

use snaffle_handbook::{Handbook, Without};

const LOOP: &str = r#""""The agent's loop."""
import os
from net.client import Client

class Agent:
    def __init__(self):
        self.failure_count = 0
        self.client = Client()

    def step(self):
        """Takes one turn."""
        try:
            return self.client.send(os.environ["API_TOKEN"])
        except TimeoutError:
            self.failure_count += 1

    def give_up(self):
        return self.failure_count > 3
"#;
const CLIENT: &str = "class Client(Transport):\n    def send(self, token):\n        for attempt in range(3):\n            if not rate_limited():\n                return 1\n            backoff(attempt)\n        raise TimeoutError\n\nclass Fake(Transport):\n    def send(self, token):\n        return 0\n";

struct Tree(tempfile::TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        tree.write("core/agent.py", LOOP);
        tree.write("net/client.py", CLIENT);
        tree
    }

    fn root(&self) -> std::path::PathBuf {
        self.0.path().join("tree")
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.root().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        // Old enough for its stamp to be trusted.
        std::fs::File::options().write(true).open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }

    fn open(&self) -> Handbook {
        Handbook::open(&self.root(), Some(&self.0.path().join("store"))).unwrap()
    }
}

fn best(handbook: &Handbook, request: &str) -> String {
    handbook.locate(request, Without::default()).sites[0].locator.to_string()
}

#[test]
fn each_language_gives_its_units_and_the_real_sites_of_their_state() {
    let tree = Tree::new();
    tree.write("a.rs", "struct Pool { idle_count: u32 }\nimpl<T> Drain for Pool<T> {\n    /// Empties it.\n    fn drain(&mut self) { self.idle_count = 0; }\n    fn size(&self) -> u32 { self.idle_count }\n}\n#[cfg(test)]\nmod tests { fn hidden() {} }\n");
    tree.write("b.ts", "export class Chat extends Base {\n  count = 0;\n  send() { this.count++; }\n  size() { return this.count; }\n}\nexport const greet = () => new Chat();\n");
    tree.write("c.js", "function wave() { return process.env.HAND; }\n");
    tree.write("d.go", "package d\ntype Queue struct { size int }\nfunc (q *Queue) Push() { q.size++ }\nfunc (q *Queue) Len() int { return q.size }\n");
    tree.write("e.yaml", "agent:\n  failure_count: 3\n  prompt: |\n    Note: be brief\n");
    tree.write("h/harness.toml", "format = 1\n[[rule]]\nuse = \"guard\"\nid = \"no-rm\"\n");
    let handbook = tree.open();
    for (target, expected) in [
        ("Pool.drain", "# a.rs:3-4 Pool.drain"),
        ("Pool.drain", "Implements: Drain"),
        ("Pool.idle_count", "written at a.rs:4 Pool.drain\n- read at a.rs:5 Pool.size"),
        ("Chat.count", "written at b.ts:3 Chat.send\n- read at b.ts:4 Chat.size"),
        ("greet", "Uses: b.ts:1-5 Chat"),
        ("env:HAND", "read at c.js:1 wave"),
        ("Queue.size", "written at d.go:3 Queue.Push\n- read at d.go:4 Queue.Len"),
        (
            "Agent.failure_count",
            "written at core/agent.py:15 Agent.step\n- written at e.yaml:2 agent.failure_count\n- read at core/agent.py:18",
        ),
        ("Client.send", "Paths: error; retry"),
        ("Client.send", "Used by: core/agent.py:10-15 Agent.step"),
        ("rule.no-rm", "h/harness.toml:2-4"),
    ] {
        let page = handbook.show(target).unwrap_or_default();
        assert!(page.contains(expected), "{target}: {page}");
    }
    assert_eq!((handbook.show("hidden"), handbook.problems()), (None, vec![]));
}

#[test]
fn a_request_finds_its_site_with_a_reason_within_the_budget() {
    let mut located = Tree::new().open().locate("stop retrying after a rate limit", Without::default());
    assert_eq!(located.sites[0].locator.to_string(), "net/client.py:2-7 Client.send");
    assert!(located.sites[0].reason.contains("says"), "{located}");
    located.fit(40);
    assert!(!located.sites.is_empty() && located.to_string().len() <= 160);
}

#[test]
fn only_changed_files_are_read_again_and_no_locator_is_stale() {
    let tree = Tree::new();
    assert_eq!((tree.open().files_read(), tree.open().files_read()), (2, 0));
    let mut handbook = tree.open();
    tree.write("net/client.py", format!("\n\n\n{CLIENT}"));
    handbook.resync().unwrap();
    assert_eq!((handbook.files_read(), best(&handbook, "rate limit")), (1, "net/client.py:5-10 Client.send".into()));
    std::fs::remove_file(tree.root().join("net/client.py")).unwrap();
    assert!(tree.open().locate("rate limit", Without::default()).sites.is_empty());
}

#[test]
fn prose_follows_a_moved_and_renamed_unit_and_an_invented_locator_is_refused() {
    let tree = Tree::new();
    let mut handbook = tree.open();
    let questions: Vec<_> = handbook.questions().collect();
    assert!(!handbook.take_answer(&questions[1], "It lives in made/up.py:12.").unwrap());
    assert!(handbook.take_answer(questions.last().unwrap(), "Tries three times. And more.").unwrap());
    assert_eq!(tree.open().questions().count(), questions.len() - 2);
    std::fs::remove_file(tree.root().join("net/client.py")).unwrap();
    tree.write("net/other.py", CLIENT.replace("send", "transmit"));
    assert!(tree.open().show("Client.transmit").unwrap().contains("Tries three times.\n"));
}

#[test]
fn a_pinned_stage_survives_rebuilds_and_a_newer_format_is_refused() {
    let tree = Tree::new();
    tree.write("handbook.toml", "\u{feff}format = 1\r\n[[stage]]\r\nname = \"Talking\"\r\nsummary = \"To the model.\"\r\npaths = [\"net/\"]\r\n");
    tree.open();
    tree.write("net/new.py", "def ping(): pass\n");
    assert!(tree.open().overview().contains("**Talking** (2 files). To the model."));
    tree.write("handbook.toml", "format = 2");
    assert!(Handbook::open(&tree.root(), None).err().unwrap().to_string().contains("upgrade Snaffle"));
}

#[test]
fn a_diff_is_told_which_coupled_sites_it_missed() {
    let handbook = Tree::new().open();
    let missed = |diff: &str| {
        handbook
            .missed_by(diff)
            .unwrap()
            .sites
            .into_iter()
            .map(|site| site.locator.name)
            .collect::<std::collections::BTreeSet<_>>()
    };
    let state = "--- a/core/agent.py\n+++ b/core/agent.py\n@@ -15 +15 @@\n-            pass\n+            self.failure_count += 1\n";
    assert_eq!(missed(state), ["Agent.__init__", "Agent.give_up"].map(String::from).into());
    let signature =
        "--- a/net/client.py\n+++ b/net/client.py\n@@ -2 +2 @@\n-    def send(self):\n+    def send(self, token):\n";
    assert_eq!(missed(signature), ["Agent.step", "Fake.send"].map(String::from).into());
    assert!(handbook.missed_by("not a diff").is_none());
}

#[test]
fn odd_files_are_reported_and_the_rest_is_mapped() {
    let tree = Tree::new();
    tree.write("broken.py", "def fine():\n    return 1\n\ndef (((:\n");
    tree.write("latin.py", b"def caf():\n    return 'caf\xe9'\n");
    tree.write("min.js", "var a=1;".repeat(2000));
    tree.write("huge.py", "x = 1\n".repeat(400_000));
    tree.write("deep.py", format!("x = {}{}\n", "[\n".repeat(20_000), "]\n".repeat(20_000)));
    tree.write(".gitignore", "secret.py\n");
    tree.write("secret.py", "def secret(): pass\n");
    std::os::unix::fs::symlink(Path::new("."), tree.root().join("loop")).unwrap();
    let handbook = tree.open();
    let problems = handbook.problems().join("\n");
    for expected in [
        "broken.py: it has syntax",
        "latin.py: it is not UTF-8",
        "min.js: it is minified",
        "huge.py: it is over",
        "loop: it is a link",
    ] {
        assert!(problems.contains(expected), "{problems}");
    }
    assert_eq!(
        ["fine", "caf", "Agent.step", "secret"].map(|name| handbook.show(name).is_some()),
        [true, true, true, false]
    );
}

#[test]
fn source_text_cannot_escape_the_site_and_the_skill_has_a_page_for_each_stage() {
    let tree = Tree::new();
    tree.write("x.py", "def x():\n    '''a </script><img src=x> b'''\n");
    let handbook = tree.open();
    assert!(!handbook.site_page().contains("<img"));
    let skill = handbook.skill("map");
    assert!(skill["SKILL.md"].starts_with("---\nname: map\n") && skill.len() == handbook.size()[2] + 2);
}

const OUTLINE: &str = "Here they are:\n1. **Reading**: Takes input.\n2. Reading mail: Opens the post.\n- Writing: Gives output.\n4. Ghost: Lives in made/up.py.\n";

/// A tree of ten files, which a model has grouped by `choose`.
fn grouped(choose: impl Fn(&str) -> &'static str) -> Tree {
    let tree = Tree::new();
    for number in 0..8 {
        tree.write(&format!("parts/p{number}.py"), format!("def part_{number}():\n    return {number}\n"));
    }
    // Opened anew for each question, as after an interruption.
    while let Some(question) = tree.open().grouping_question() {
        let answer = question.prompt.split_once("The file ").map_or(OUTLINE, |(_, file)| choose(file));
        tree.open().take_answer(&question, answer).unwrap();
    }
    tree
}

#[test]
fn a_model_groups_files_across_folders_and_they_stay_there_after_a_move_or_an_edit() {
    let tree = grouped(|file| match &file[..8] {
        "parts/p0" | "net/clie" => "It is reading mail, not Writing.",
        "parts/p1" => "Ghost",
        "parts/p2" | "parts/p3" | "parts/p4" => "Reading",
        _ => "writing",
    });
    let overview = tree.open().overview();
    for stage in ["**Reading mail** (2 files). Opens the post.", "**Reading** (3 files)", "**Writing** (4 files)"] {
        assert!(overview.contains(stage), "{overview}");
    }
    assert!(!overview.contains("Ghost") && tree.open().grouped_by_model() == [9, 10], "{overview}");

    std::fs::rename(tree.root().join("net/client.py"), tree.root().join("core/moved.py")).unwrap();
    tree.write("parts/p0.py", "def rewritten(): pass\n");
    tree.write("handbook.toml", "[[stage]]\nname = 'Mine'\npaths = ['parts/p2.py', 'handbook.toml']");
    let mut handbook = tree.open();
    assert!(handbook.grouping_question().is_none());
    assert!(
        ["**Reading mail** (2 files)", "**Reading** (2 files)"].iter().all(|stage| handbook.overview().contains(stage))
    );
    handbook.forget_answers().unwrap();
    assert!(!tree.open().overview().contains("Reading") && tree.open().grouping_question().is_some());
}

#[test]
fn a_model_that_puts_everything_in_one_stage_leaves_the_folders_as_they_are() {
    let handbook = grouped(|_| "Writing").open();
    assert!(handbook.grouped_by_model() == [0, 10] && handbook.overview().contains("**parts** (8 files)"));
}

#[test]
fn so_does_a_model_that_finds_no_stage_for_many_files() {
    let tree = grouped(|file| match &file[..8] {
        "parts/p0" | "parts/p1" | "parts/p2" => "I cannot tell.",
        "parts/p3" | "parts/p4" | "parts/p5" => "Reading",
        _ => "Writing",
    });
    assert_eq!(tree.open().grouped_by_model(), [0, 10]);
}

#[test]
fn a_summary_loses_the_words_that_only_repeat_the_question() {
    for (answer, summary) in [
        ("At run time, this part of the program sends requests. It is good.", "Sends requests."),
        ("This part is responsible for retries, and is small.", "Responsible for retries, and is small."),
        ("This part of the program, which has two, or three, files, is used for retries.", "Used for retries."),
        ("This part of the program, in short, retries.", "This part of the program, in short, retries."),
        ("This part of the code retries.", "This part of the code retries."),
        ("This partly retries.", "This partly retries."),
    ] {
        let tree = Tree::new();
        let mut handbook = tree.open();
        let question = handbook.questions().nth(1).unwrap();
        handbook.take_answer(&question, answer).unwrap();
        assert!(handbook.overview().contains(&format!("(1 file). {summary} ")), "{}", handbook.overview());
    }
}

#[test]
fn a_folder_whose_name_says_nothing_is_named_by_its_files_too() {
    let tree = Tree::new();
    tree.write("utils/merge_settings.py", "def merge(a, b):\n    return a | b\n");
    let overview = tree.open().overview();
    assert!(overview.contains("**utils: merge settings**") && overview.contains("**net**"), "{overview}");
}

#[test]
fn any_line_ending_gives_the_same_locators() {
    for ending in ["\r\n", "\r"] {
        let tree = Tree::new();
        tree.write("net/client.py", CLIENT.replace('\n', ending));
        assert_eq!(best(&tree.open(), "rate limit"), "net/client.py:2-7 Client.send");
    }
}
