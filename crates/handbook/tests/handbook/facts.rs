//! Reading files, and keeping up with them.

use std::path::Path;

use proptest::prelude::*;
use snaffle_handbook::Without;

use crate::support::*;

#[test]
fn each_language_gives_its_units_and_the_real_sites_of_their_state() {
    let tree = Tree::new();
    tree.write("a.rs", "struct Pool { idle_count: u32 }\nimpl<T> Drain for Pool<T> {\n    /// Empties it.\n    fn drain(&mut self) { self.idle_count = 0; }\n    fn size(&self) -> u32 { self.idle_count }\n}\n#[cfg(test)]\nmod tests { fn hidden() {} }\n");
    tree.write("b.ts", "export class Chat extends Base {\n  count = 0;\n  send() { this.count++; }\n  size() { return this.count; }\n}\nexport const greet = () => new Chat();\n");
    tree.write("c.js", "function wave() { return process.env.HAND; }\n");
    tree.write("d.go", "package d\ntype Queue struct { size int }\nfunc (q *Queue) Push() { q.size++ }\nfunc (q *Queue) Len() int { return q.size }\n");
    tree.write(
        "e.yaml",
        "agent:\n  failure_count: 3\n  prompt: |\n    Note: be brief\n",
    );
    tree.write(
        "h/harness.toml",
        "format = 1\n[[rule]]\nuse = \"guard\"\nid = \"no-rm\"\n",
    );
    let handbook = tree.open();
    for (target, expected) in [
        ("Pool.drain", "# a.rs:3-4 Pool.drain"),
        ("Pool.drain", "Implements: Drain"),
        (
            "Pool.idle_count",
            "written at a.rs:4 Pool.drain\n- read at a.rs:5 Pool.size",
        ),
        (
            "Chat.count",
            "written at b.ts:3 Chat.send\n- read at b.ts:4 Chat.size",
        ),
        ("greet", "Uses: `b.ts::Chat`"),
        ("env:HAND", "read at c.js:1 wave"),
        (
            "Queue.size",
            "written at d.go:3 Queue.Push\n- read at d.go:4 Queue.Len",
        ),
        (
            "Agent.failure_count",
            "written at core/agent.py:15 Agent.step\n- written at e.yaml:2 agent.failure_count\n- read at core/agent.py:18",
        ),
        ("Client.send", "Paths: error; retry"),
        ("Client.send", "Used by: `core/agent.py::Agent.step`"),
        ("rule.no-rm", "h/harness.toml:2-4"),
    ] {
        let page = handbook.show(target).unwrap_or_default();
        assert!(page.contains(expected), "{target}: {page}");
    }
    assert_eq!(
        (handbook.show("hidden"), handbook.problems()),
        (None, vec![])
    );
}

#[test]
fn only_changed_files_are_read_again_and_no_locator_is_stale() {
    let tree = Tree::new();
    assert_eq!((tree.open().files_read(), tree.open().files_read()), (2, 0));
    let mut handbook = tree.open();
    tree.write("net/client.py", format!("\n\n\n{CLIENT}"));
    handbook.resync().unwrap();
    assert_eq!(
        (handbook.files_read(), best(&handbook, "rate limit")),
        (1, "net/client.py:5-10 Client.send".into())
    );
    std::fs::remove_file(tree.root().join("net/client.py")).unwrap();
    assert!(
        !tree
            .open()
            .locate("rate limit", Without::default())
            .files
            .contains(&"net/client.py".to_owned())
    );
}

#[test]
fn odd_files_are_reported_and_the_rest_is_mapped() {
    let tree = Tree::new();
    tree.write("broken.py", "def fine():\n    return 1\n\ndef (((:\n");
    tree.write("latin.py", b"def caf():\n    return 'caf\xe9'\n");
    tree.write("min.js", "var a=1;".repeat(2000));
    tree.write("huge.py", "x = 1\n".repeat(400_000));
    tree.write(
        "deep.py",
        format!("x = {}{}\n", "[\n".repeat(20_000), "]\n".repeat(20_000)),
    );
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
fn any_line_ending_gives_the_same_locators() {
    for ending in ["\r\n", "\r"] {
        let tree = Tree::new();
        tree.write("net/client.py", CLIENT.replace('\n', ending));
        assert_eq!(
            best(&tree.open(), "rate limit"),
            "net/client.py:2-7 Client.send"
        );
    }
}

#[test]
fn a_file_in_utf_16_reads_like_a_clean_one() {
    let tree = Tree::new();
    let wide: Vec<u8> = format!("\u{feff}{CLIENT}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    tree.write("net/client.py", wide);
    assert_eq!(
        best(&tree.open(), "rate limit"),
        "net/client.py:2-7 Client.send"
    );
}

#[test]
fn warnings_about_test_files_are_one_line() {
    let tree = Tree::new();
    for name in [
        "tests/a.py",
        "src/b.test.ts",
        "integration-tests/c.py",
        "src/real.py",
    ] {
        tree.write(name, "def (((:\n");
    }
    let problems = tree.open().problems();
    assert_eq!(problems.len(), 2, "{problems:?}");
    assert!(
        problems[0].starts_with("src/real.py") && problems[1].starts_with("3 files of tests"),
        "{problems:?}"
    );
}

#[test]
fn a_call_goes_to_the_type_of_its_object_and_to_what_overrides_it() {
    let tree = Tree::of(&[
        (
            "a.py",
            "class Base:\n    def go(self): pass\nclass Sub(Base):\n    def go(self): pass\nclass Other:\n    def go(self): pass\n",
        ),
        (
            "b.py",
            "from a import Base\ndef use(base: Base):\n    base.go()\ndef shadow(helper):\n    return helper\ndef helper(): pass\n",
        ),
    ]);
    let handbook = tree.open();
    assert!(
        handbook
            .show("use")
            .unwrap()
            .contains("Uses: `a.py::Base`; `a.py::Base.go`; `a.py::Sub.go`\n")
    );
    assert!(!handbook.show("shadow").unwrap().contains("Uses"));
}

const PIECES: [&str; 30] = [
    "def ", "class ", "fn ", "impl ", "func ", "const ", "import ", "from ", "use ", "self", "run",
    "Agent", "é", "(", ")", "{", "}", "[", "]", "\"", ":", "::", ".", " = ", ", ", "\n", "\n    ",
    "while ", "crate", "!",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_is_mapped_and_every_site_lies_in_its_file(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..120)) {
        let text = pieces.concat();
        let names = ["a.py", "b.rs", "c.ts", "d.go", "e.js", "f.yaml", "g.toml"];
        let tree = Tree::of(&names.map(|name| (name, text.as_str())));
        let handbook = tree.open();
        prop_assert_eq!(handbook.size().files, names.len());
        for site in handbook.locate("run the agent", Without::default()).sites {
            let (first, last) = (site.locator.first_line, site.locator.last_line);
            prop_assert!(1 <= first && first <= last && last as usize <= text.split('\n').count());
            let target = format!("{}::{}", site.locator.path, site.locator.name);
            prop_assert!(handbook.show(&target).is_some(), "{}", target);
        }
    }
}

#[test]
fn a_bundle_is_left_out_however_short_its_lines_are_on_average_and_long_text_is_not() {
    let packed = "function a(b){return b.c(d,e)};".repeat(20);
    let bundle = format!("{packed}const css=`\n{}`;\n", "  .node {}\n".repeat(100));
    let prompt = format!(
        "export const wording = \"{}\";\n",
        "Read the file (all of it), then act. ".repeat(20)
    );
    let icon = format!("export const icon = \"{}\";\n", "iVBORw0KGgo".repeat(60));
    let files = [
        ("web/x-1f.js", &*bundle),
        ("web/y-2e.js", &packed),
        ("prompt.js", &prompt),
        ("icon.js", &icon),
    ];
    let handbook = Tree::of(&files).open();
    assert_eq!(
        handbook.problems(),
        ["2 files are minified, and are left out, such as web/x-1f.js"]
    );
    assert_eq!(
        ["a", "wording", "icon"].map(|name| handbook.show(name).is_some()),
        [false, true, true]
    );
}
