//! No command that writes a harness destroys what the user wrote.

use crate::depot::*;
use crate::support::Ran;

const GUARD: &str = "format = 1\n# Finance asked for this.\n[[rule]]\nid = 'cap'\nuse = 'guard'\ntools = ['ship']\nrequire = 'false'\n";
const SKILL: &str = "---\nname: mine\ndescription: unrelated\n---\nA week of work.\n";

fn depot_with_own_harness() -> Depot {
    let depot = Depot::open(12, |_, noted| if noted { "right" } else { "no" });
    depot.project.write("harness/harness.toml", GUARD);
    depot.project.write("harness/skills/mine/SKILL.md", SKILL);
    depot.project.write("harness/NOTES.md", "Mine too.");
    depot
}

fn version(depot: &Depot, folder: &str) -> String {
    depot.project.run(&format!("check {folder} --json")).json()["version"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn evolve_builds_on_the_folder_and_the_same_command_resumes() {
    let depot = depot_with_own_harness();
    let own = version(&depot, "harness");
    let first = depot.evolve("--json").json();
    let manifest = depot.read("harness/harness.toml");
    assert!(
        manifest.starts_with(GUARD) && manifest.contains("decisive"),
        "{manifest}"
    );
    assert_eq!(
        [
            depot.read("harness/skills/mine/SKILL.md"),
            depot.read("harness/NOTES.md")
        ],
        [SKILL, "Mine too."]
    );

    let requests = depot.requests();
    let second = depot.evolve("--json").json();
    assert_eq!(second["certificate"], first["certificate"]);
    assert!(
        depot.requests() <= requests + 1,
        "one request finds out which model the server has"
    );
    assert_eq!(second["baseline_version"], own);

    depot.project.write(
        "harness/harness.toml",
        &format!("# A later thought.\n{manifest}"),
    );
    depot.evolve("");
    assert!(
        depot
            .read("harness/harness.toml")
            .starts_with("# A later thought.")
    );
}

#[test]
fn what_is_replaced_can_be_brought_back_and_what_does_not_load_is_left_alone() {
    let depot = depot_with_own_harness();
    let own = version(&depot, "harness");
    assert!(
        depot
            .evolve("--harness none")
            .stderr
            .contains(&format!("snaffle history {own}"))
    );
    assert!(depot.project.run("history").stdout.contains(&own));
    let evolved = version(&depot, "harness");
    depot.project.run(&format!("history {own} --out harness"));
    assert_eq!(
        [
            depot.read("harness/harness.toml"),
            depot.read("harness/skills/mine/SKILL.md")
        ],
        [GUARD, SKILL]
    );
    assert_eq!(
        depot.project.run("history --json").json()["replaced"][1]["version"],
        evolved
    );

    depot
        .project
        .write("harness/harness.toml", "format = 1\n[[rule");
    assert_eq!(depot.evolve("--harness none").status, Some(2));
    assert_eq!(depot.read("harness/harness.toml"), "format = 1\n[[rule");
}

#[test]
fn no_drift_pruning_or_proposer_takes_a_users_guard_away() {
    let depot = depot_with_own_harness();
    let fitted = "[fitted]\ntools = { ship = { parcel = '00000000' } }\n";
    depot
        .project
        .write("harness/harness.toml", &format!("{GUARD}{fitted}"));
    depot.evolve("--prune");
    assert!(depot.read("harness/harness.toml").starts_with(GUARD));

    for edit in [
        "sed -i s/false/true/ harness/harness.toml",
        "printf '[[switch]]\\nmode = \"off\"\\n' >> harness/harness.toml",
    ] {
        depot.project.write("harness/harness.toml", GUARD);
        depot
            .project
            .write("weaken.sh", &format!("grep -q 'any layer' && {edit}; true"));
        let ran = Ran::of(
            depot
                .command("evolve --budget 20 --json")
                .args(["--proposer", "command:sh weaken.sh"]),
        );
        assert_eq!(
            ran.json()["search"]["trials"][0]["reason"],
            "it changes the guard `cap`, which is the user's own"
        );
    }
}
