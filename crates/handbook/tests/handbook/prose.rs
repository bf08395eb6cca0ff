//! What a model writes.

use snaffle_handbook::Handbook;

use crate::support::*;

#[test]
fn prose_follows_a_moved_and_renamed_unit_and_an_invented_locator_is_refused() {
    let tree = Tree::new();
    let mut handbook = tree.open();
    let questions: Vec<_> = handbook.questions().collect();
    assert!(
        !handbook
            .take_answer(&questions[1], "It lives in made/up.py:12.")
            .unwrap()
    );
    assert!(
        handbook
            .take_answer(questions.last().unwrap(), "Tries three times. And more.")
            .unwrap()
    );
    assert_eq!(tree.open().questions().count(), questions.len() - 2);
    std::fs::remove_file(tree.root().join("net/client.py")).unwrap();
    tree.write("net/other.py", CLIENT.replace("send", "transmit"));
    assert!(
        tree.open()
            .show("Client.transmit")
            .unwrap()
            .contains("Tries three times.\n")
    );
}

const OUTLINE: &str = "Here they are:\n1. **Reading**: Takes input.\n2. Reading mail: Opens the post.\n- Writing: Gives output.\n4. Ghost: Lives in made/up.py.\n";

/// A tree of ten files, which a model has grouped by `choose`.
fn grouped(choose: impl Fn(&str) -> &'static str) -> Tree {
    let tree = Tree::new();
    for number in 0..8 {
        tree.write(
            &format!("parts/p{number}.py"),
            format!("def part_{number}():\n    return {number}\n"),
        );
    }
    // Opened anew for each question, as after an interruption.
    while let Some(question) = tree.open().grouping_question() {
        let answer = question
            .prompt
            .split_once("The file ")
            .map_or(OUTLINE, |(_, file)| choose(file));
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
    for stage in [
        "**Reading mail** (2 files). Opens the post.",
        "**Reading** (3 files)",
        "**Writing** (4 files)",
    ] {
        assert!(overview.contains(stage), "{overview}");
    }
    assert!(
        !overview.contains("Ghost") && tree.open().grouped_by_model() == [9, 10],
        "{overview}"
    );

    std::fs::rename(
        tree.root().join("net/client.py"),
        tree.root().join("core/moved.py"),
    )
    .unwrap();
    tree.write("parts/p0.py", "def rewritten(): pass\n");
    tree.write(
        "handbook.toml",
        "[[stage]]\nname = 'Mine'\npaths = ['parts/p2.py', 'handbook.toml']",
    );
    let mut handbook = tree.open();
    assert!(handbook.grouping_question().is_none());
    assert!(
        ["**Reading mail** (2 files)", "**Reading** (2 files)"]
            .iter()
            .all(|stage| handbook.overview().contains(stage))
    );
    handbook.forget_answers().unwrap();
    assert!(
        !tree.open().overview().contains("Reading") && tree.open().grouping_question().is_some()
    );
}

#[test]
fn a_model_that_puts_everything_in_one_stage_leaves_the_folders_as_they_are() {
    let handbook = grouped(|_| "Writing").open();
    assert!(
        handbook.grouped_by_model() == [0, 10]
            && handbook.overview().contains("**parts** (8 files)")
    );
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
        (
            "At run time, this part of the program sends requests. It is good.",
            "Sends requests.",
        ),
        (
            "This part is responsible for retries, and is small.",
            "Responsible for retries, and is small.",
        ),
        (
            "This part of the program, which has two, or three, files, is used for retries.",
            "Used for retries.",
        ),
        (
            "This part of the program, in short, retries.",
            "This part of the program, in short, retries.",
        ),
        (
            "This part of the code retries.",
            "This part of the code retries.",
        ),
        ("This partly retries.", "This partly retries."),
    ] {
        let tree = Tree::new();
        let mut handbook = tree.open();
        let question = handbook.questions().nth(1).unwrap();
        handbook.take_answer(&question, answer).unwrap();
        assert!(
            handbook
                .overview()
                .contains(&format!("(1 file). {summary} ")),
            "{}",
            handbook.overview()
        );
    }
}

fn describe(mut handbook: Handbook) {
    while let Some(question) = { handbook.questions().next() } {
        handbook
            .take_answer(&question, "Keeps the ferry on time.")
            .unwrap();
    }
}

fn is_described(handbook: &Handbook) -> bool {
    handbook
        .show("Client.send")
        .unwrap()
        .contains("Keeps the ferry on time.\n")
}

#[test]
fn prose_survives_a_move_of_the_checkout_with_or_without_its_store() {
    for store_is_inside in [true, false] {
        let tree = Tree::new();
        let open = |root: &std::path::Path| {
            let store = if store_is_inside {
                root.join(".snaffle")
            } else {
                tree.0.path().join("far/store")
            };
            Handbook::open(root, Some(&store)).unwrap()
        };
        describe(open(&tree.root()));
        let moved = tree.0.path().join("moved");
        std::fs::rename(tree.root(), &moved).unwrap();
        assert!(is_described(&open(&moved)) && open(&moved).questions().next().is_none());
        open(&moved).forget_answers().unwrap();
        assert!(!is_described(&open(&moved)));
    }
}

#[test]
fn another_trees_prose_is_not_taken() {
    let tree = Tree::new();
    describe(tree.open());
    std::fs::remove_dir_all(tree.root()).unwrap();
    let other = Tree::of(&[("bread.py", "def bake(): pass\n")]);
    let handbook = Handbook::open(&other.root(), Some(&tree.0.path().join("store"))).unwrap();
    assert!(!handbook.overview().contains("ferry"));
}

/// As the first release wrote it for `Tree::new`.
const FORMAT_1: &str = r#"{
  "format": 1,
  "answers": {
    "stage name 20bdcb0913cb16f0": "A title",
    "stage name f9674871052243b1": "A title",
    "stage summary 20bdcb0913cb16f0": "Describes a stage.",
    "stage summary f9674871052243b1": "Describes a stage.",
    "system 2d2bcdaa3ef227b6": "Describes the program.",
    "unit 14023c4894036066": "Describes a function."
  }
}"#;

#[test]
fn prose_of_format_1_is_found_after_a_move() {
    let tree = Tree::new();
    let folder = tree.0.path().join("store/handbooks/0123456789abcdef");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("prose.json"), FORMAT_1).unwrap();
    let handbook = tree.open();
    assert!(
        handbook
            .show("Client.send")
            .unwrap()
            .contains("Describes a function.")
    );
    assert!(
        handbook
            .show("net/")
            .unwrap()
            .contains("A title: Describes a stage.")
    );
    assert!(handbook.overview().contains("Describes the program."));
}
