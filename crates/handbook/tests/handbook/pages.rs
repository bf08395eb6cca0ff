//! Disclosure in steps.

use std::collections::BTreeSet;
use std::path::Path;

use snaffle_handbook::{MAX_PAGE_BYTES, Without};

use crate::support::*;

/// The agent, with a huge file, a huge function and a crowded folder.
fn large_tree() -> Tree {
    let tree = agent();
    let readers: String = (0..900)
        .map(|number| format!("def reader_{number}():\n    return os.environ['HOME']\n"))
        .collect();
    tree.write("big/many.py", readers);
    tree.write(
        "big/long.py",
        format!("def long():\n{}", "    count = count + 1\n".repeat(2000)),
    );
    for number in 0..200 {
        tree.write(
            &format!("crowd/a_file_with_quite_a_long_name_{number}.py"),
            "\"\"\"Is one of a crowd of files that say much.\"\"\"\n",
        );
    }
    tree
}

#[test]
fn a_long_page_comes_in_parts_that_lose_nothing() {
    let tree = large_tree();
    let handbook = tree.open();
    for (target, sign, count) in [
        ("big/many.py", "reader_", 900),
        ("long", "count + 1", 2000),
        ("crowd/", "long_name", 200),
        ("env:HOME", "read at", 900),
    ] {
        let mut parts = vec![handbook.show(target).unwrap()];
        while let Some((_, next)) = parts[parts.len() - 1].split_once("Next part: ") {
            parts.push(handbook.show(next.trim().trim_matches('`')).unwrap());
        }
        assert!(
            parts.len() > 1 && parts.iter().all(|part| part.len() <= MAX_PAGE_BYTES),
            "{target}"
        );
        assert_eq!(parts.concat().matches(sign).count(), count, "{target}");
    }
}

#[test]
fn every_page_of_a_skill_is_small_and_its_links_reach_every_file() {
    let handbook = large_tree().open();
    let skill = handbook.skill("map");
    assert!(skill["SKILL.md"].starts_with("---\nname: map\n"));
    let mut reached = BTreeSet::from(["SKILL.md".to_owned()]);
    let mut waiting = vec!["SKILL.md".to_owned()];
    while let Some(path) = waiting.pop() {
        assert!(skill[&path].len() <= MAX_PAGE_BYTES, "{path}");
        for link in skill[&path]
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
        {
            assert_eq!(
                link.starts_with("../"),
                Path::new(&path).components().count() == 2,
                "{link} in {path}"
            );
            let target = link.trim_start_matches("../").to_owned();
            if reached.insert(target.clone()) {
                waiting.push(target);
            }
        }
    }
    let file_pages = reached
        .iter()
        .filter(|path| path.starts_with("files/") && !path.contains("-part-"));
    assert_eq!(file_pages.count(), handbook.size().files);
}

#[test]
fn all_that_the_overview_puts_in_backticks_can_be_shown() {
    let handbook = agent().open();
    let overview = handbook.overview();
    let names: Vec<&str> = overview
        .split_once("## Stages")
        .unwrap()
        .1
        .split('`')
        .skip(1)
        .step_by(2)
        .collect();
    assert!(names.len() > 10);
    for name in names {
        assert!(handbook.show(name).is_some(), "{name}");
    }
}

#[test]
fn source_text_can_neither_escape_the_site_nor_steer_a_terminal() {
    let tree = Tree::new();
    tree.write(
        "x\u{1b}[2J.py",
        "def odd():\n    '''Tell \u{1b}]0;title\u{7} \u{9b}1m </script><img src=x> all.'''\n(((",
    );
    tree.write(
        "handbook.toml",
        "[[stage]]\nname = \"A\\u001b\"\npaths = ['*.py', \"\\u001b\"]",
    );
    let handbook = tree.open();
    assert!(
        !handbook.site_page().contains("<img") && handbook.site_page().contains("rate_limited()")
    );
    let mut printed = vec![
        handbook.overview(),
        handbook.locate("tell all", Without::default()).to_string(),
    ];
    printed.extend(["odd", "1", ".", "x\u{1b}[2J.py"].map(|target| handbook.show(target).unwrap()));
    printed.extend(
        handbook
            .problems()
            .into_iter()
            .chain(handbook.unmatched_pins())
            .chain(handbook.skill("map").into_values()),
    );
    assert!(printed.concat().contains("Tell \u{fffd}]0;title"));
    for text in printed {
        assert!(
            !text.contains(|letter: char| letter.is_control() && letter != '\n'),
            "{text:?}"
        );
    }
}

#[test]
fn show_takes_a_files_line_and_suggests_names_for_a_slip() {
    let tree = Tree::new();
    let handbook = tree.open();
    let absolute = format!(
        "{}:13",
        tree.root()
            .canonicalize()
            .unwrap()
            .join("core/agent.py")
            .display()
    );
    for place in [
        "core/agent.py:13",
        "agent.py:13:5",
        "core/agent.py:10-15 Agent.step",
        &absolute,
    ] {
        assert_eq!(handbook.show(place), handbook.show("Agent.step"), "{place}");
    }
    assert_eq!(handbook.show("core/agent.py:999"), None);
    for (slip, meant) in [
        ("Agent.stpe", "Agent.step"),
        ("giveup", "give_up"),
        ("core/agnet.py", "core/agent.py"),
        ("core/agent.py:999", "core/agent.py"),
        ("net/client.py::give_up", "give_up"),
    ] {
        assert_eq!(handbook.names_near(slip)[0], meant);
    }
    assert!(handbook.names_near("nothing like it").is_empty());
}

const ROLE: &str = "pub struct Role { dirty: bool }\nimpl Role {\n    pub fn prompt(&self) {}\n    pub fn forget_examples(&self) {}\n\
    \x20   pub fn dirty(&self) -> bool { self.dirty }\n    pub fn touch(&mut self) { self.dirty = true; }\n}\n\
    fn greet(role: &Role) { role.prompt(); role.dirty(); }\n\
    fn pick() { inquire::Select::new().prompt(); all.each(|one| one.forget_examples()); }\n";

#[test]
fn a_method_is_not_used_by_those_who_call_its_namesake_or_touch_a_field_of_its_name() {
    let handbook = Tree::of(&[("role.rs", ROLE)]).open();
    let prompt = handbook.show("Role.prompt").unwrap();
    assert!(
        prompt.contains("- Used by: `role.rs::greet`\n- Left out: 1 caller "),
        "{prompt}"
    );
    assert!(
        handbook
            .show("Role.forget_examples")
            .unwrap()
            .contains("- Used by: `role.rs::pick`\n")
    );
    let both = handbook.show("Role.dirty").unwrap();
    assert!(
        both.contains("- `role.rs::Role.dirty`\n- `field:Role.dirty`"),
        "{both}"
    );
    let method = handbook.show("role.rs::Role.dirty").unwrap();
    assert!(
        method.contains("- Used by: `role.rs::greet`\n") && !method.contains("touch"),
        "{method}"
    );
    assert!(
        handbook
            .show("field:Role.dirty")
            .unwrap()
            .contains("Role.touch")
    );
}

#[test]
fn show_says_that_a_stage_was_not_found_and_how_long_a_file_is() {
    let tree = Tree::of(&[("role.rs", ROLE)]);
    let handbook = tree.open();
    let page = handbook.show("prompt").unwrap();
    assert!(
        page.contains("The stage Prompt was not found") && page.contains("`role.rs::Role.prompt`"),
        "{page}"
    );
    assert_eq!(
        handbook.line_out_of_range("role.rs:9999").unwrap(),
        "`role.rs` has 9 lines"
    );
    assert_eq!(handbook.line_out_of_range("role.rs:9"), None);
}
