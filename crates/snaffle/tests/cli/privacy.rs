//! What leaves the store, and erasing what is in it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use base64::Engine;
use serde_json::{Value, json};

use crate::support::*;

/// A project whose store has one episode for each request.
fn imported(requests: &[&str]) -> Project {
    let project = Project::new();
    let line = |request: &&str| {
        let messages =
            json!([{"role": "user", "content": request}, {"role": "assistant", "content": "No."}]);
        format!("{}\n", json!({"messages": messages, "reward": 0}))
    };
    project.write("log.jsonl", &requests.iter().map(line).collect::<String>());
    assert_eq!(project.run("import log.jsonl").status, Some(0));
    project
}

fn unpacked_report(project: &Project) -> String {
    assert_eq!(project.run("report").status, Some(0));
    let page = std::fs::read_to_string(project.path("report.html")).unwrap();
    let mut text = String::new();
    for block in page.split("<script type=\"text/plain\" id=\"").skip(1) {
        let zipped = base64::prelude::BASE64_STANDARD
            .decode(block.split(['>', '<']).nth(1).unwrap())
            .unwrap();
        flate2::read::GzDecoder::new(&zipped[..])
            .read_to_string(&mut text)
            .unwrap();
    }
    text
}

#[test]
fn secrets_are_masked_in_reports_and_exports_unless_the_owner_asks() {
    let project =
        imported(&["Deploy with DB_PASSWORD=made-up-word to mysql://app:made-up-word@db/x"]);
    let exports = ["export", "export --format csv"].map(|command| project.run(command).stdout);
    for text in exports.into_iter().chain([unpacked_report(&project)]) {
        assert!(
            text.contains("Deploy with") && !text.contains("made-up"),
            "{text}"
        );
    }
    assert!(
        project
            .run("export --unmasked")
            .stdout
            .contains("made-up-word")
    );
}

#[test]
fn exports_and_reports_are_the_owners_alone_and_follow_no_link() {
    let project = imported(&["Hello"]);
    project.write("old.csv", "open to all");
    project.write("notes.txt", "mine");
    std::os::unix::fs::symlink("notes.txt", project.path("report.html")).unwrap();
    for command in [
        "export --out folder",
        "export --format csv --out old.csv",
        "report",
    ] {
        assert_eq!(project.run(command).status, Some(0));
    }
    for name in ["folder", "folder/1.json", "old.csv", "report.html"] {
        assert_eq!(
            project.path(name).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{name}"
        );
    }
    assert_eq!(
        project
            .run("export --format csv --episode 9 --out notes.txt")
            .status,
        Some(2)
    );
    assert_eq!(
        std::fs::read_to_string(project.path("notes.txt")).unwrap(),
        "mine"
    );
}

#[test]
fn no_command_prints_a_control_code_from_data() {
    let hostile = "a\u{1b}[31mb\u{9b}2J\u{7}\u{7f}\u{202e}\rc";
    let project = imported(&[hostile]);
    project.write("bad\u{1b}[2J/x.jsonl", "{");
    project.write(
        "h/harness.toml",
        "format = 1\n[[rule]]\nuse = \"a\\u001b[2J\"",
    );
    for command in [
        "export",
        "export --format csv",
        "diagnose",
        "diagnose --json",
        "import .",
        "check h",
        "replay",
    ] {
        let Ran { stdout, stderr, .. } = project.run(command);
        let is_code =
            |letter: char| (letter.is_control() && letter != '\n') || letter == '\u{202e}';
        assert!(
            !stdout.contains(is_code) && !stderr.contains(is_code),
            "{command}: {stdout:?} {stderr:?}"
        );
    }
    assert_eq!(
        project.run("export --episode 1").json()["steps"][0]["message"],
        hostile
    );
}

#[test]
fn forget_erases_what_it_is_told_to_and_nothing_else() {
    let project = imported(&["first-request", "second-request", "third-request"]);
    let connection = rusqlite::Connection::open(project.path(".snaffle/snaffle.db")).unwrap();
    connection
        .execute(
            "UPDATE episodes SET ended = ended - 40 * 86400 WHERE id = 1",
            [],
        )
        .unwrap();
    connection
        .execute(
            "UPDATE episodes SET session = ? WHERE id = 2",
            [snaffle_store::session_hash("s")],
        )
        .unwrap();
    project.run("report --out .snaffle/report.html");
    for refused in [
        "forget",
        "forget --source import",
        "forget --episode 9",
        "forget --session other",
    ] {
        assert_eq!(project.run(refused).status, Some(2), "{refused}");
    }
    for (flags, count, left) in [
        ("--older-than 0 --dry-run", 3, 3),
        ("--older-than 30 --source proxy", 0, 3),
        ("--older-than 30", 1, 2),
        ("--session s", 1, 1),
        ("--episode 3", 1, 0),
    ] {
        assert_eq!(
            project.run(&format!("forget --json {flags}")).json()["episodes"],
            count,
            "{flags}"
        );
        assert_eq!(
            project.run("export").stdout.lines().count(),
            left,
            "{flags}"
        );
    }
    assert!(!project.path(".snaffle/report.html").exists());
}

#[test]
fn a_proxy_erases_by_age_only_in_a_store_that_was_given_a_retention() {
    let project = imported(&["Hello"]);
    let connection = rusqlite::Connection::open(project.path(".snaffle/snaffle.db")).unwrap();
    connection
        .execute(
            "UPDATE episodes SET source = 'proxy', ended = ended - 400 * 86400",
            [],
        )
        .unwrap();
    for (flags, left) in [
        ("", 1),
        ("--retention 500", 1),
        ("", 1),
        ("--retention 30", 0),
    ] {
        assert_eq!(
            project
                .run(&format!(
                    "wrap --upstream http://127.0.0.1:1/v1 {flags} -- true"
                ))
                .status,
            Some(0)
        );
        assert_eq!(
            project.run("export").stdout.lines().count(),
            left,
            "{flags}"
        );
    }
}

#[tokio::test]
async fn the_live_report_opens_only_with_its_own_secret() {
    let project = imported(&["Hello"]);
    for token in ["", "the-clients-token"] {
        let mut serve =
            project.command("serve --json --upstream http://127.0.0.1:1/v1 --listen 127.0.0.1:0");
        let mut server = serve
            .env("SNAFFLE_TOKEN", token)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let line = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["report_url"]
            .as_str()
            .unwrap()
            .to_owned();
        let client = snaffle_model::client_for(&url.parse().unwrap())
            .tls_certs_only([])
            .build()
            .unwrap();
        let bare = url.split('?').next().unwrap();
        let mut statuses = Vec::new();
        for request in [
            client.get(bare).bearer_auth(token),
            client.get(format!("{bare}?key={token}")),
            client.get(&url),
        ] {
            statuses.push(
                request
                    .send()
                    .await
                    .map(|response| response.status().as_u16())
                    .ok(),
            );
        }
        server.kill().unwrap();
        server.wait().unwrap();
        assert_eq!(statuses, [Some(403), Some(403), Some(200)]);
    }
}

#[test]
fn a_suggestion_destroys_no_harness() {
    let project = imported(&["Hello"]);
    project.write("h/harness.toml", "format = 1\n[[rule]]\nuse = 'unfinished");
    assert_eq!(project.run("diagnose --suggest --out h").status, Some(2));

    let mine = "format = 1\n# A week of work.\n";
    project.write("h/harness.toml", mine);
    let version = project.run("check h --json").json()["version"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        project
            .run("diagnose --suggest --out h")
            .stderr
            .contains(&version)
    );
    project.run(&format!("history {version} --out back"));
    assert_eq!(
        std::fs::read_to_string(project.path("back/harness.toml")).unwrap(),
        mine
    );
}
