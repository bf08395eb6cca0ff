//! What a diff left alone.

use snaffle_handbook::DiffError;

use crate::support::*;

#[test]
fn a_diff_is_told_which_coupled_sites_it_missed() {
    let tree = Tree::new();
    let handbook = tree.open();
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
    assert_eq!(
        missed(state),
        ["Agent.__init__", "Agent.give_up"].map(String::from).into()
    );
    let signature = "--- a/net/client.py\n+++ b/net/client.py\n@@ -2 +2 @@\n-    def send(self):\n+    def send(self, token):\n";
    assert_eq!(
        missed(signature),
        ["Agent.step", "Fake.send"].map(String::from).into()
    );
    assert!(
        handbook
            .missed_by("not a diff")
            .is_err_and(|error| error == DiffError::NoMappedFile)
    );
}

fn fetcher(name: &str, status: &str) -> String {
    format!(
        "def {name}(session, address):\n    response = session.request(address, headers=DEFAULT_HEADERS)\n    if response.status_code {status}:\n        raise UpstreamBusy(response.reason)\n    return decode_payload(response.body)\n"
    )
}

#[test]
fn a_twin_is_named_by_its_likeness_or_by_a_line_that_it_still_has() {
    let other = "def poll(queue):\n    for response in queue.drain_everything():\n        if response.status_code == 429:\n            wake_scheduler()\n";
    let tree = Tree::of(&[
        ("a.py", &fetcher("fetch", "in (429, 503)")),
        ("b.py", &fetcher("afetch", ">= 400")),
        ("c.py", other),
        ("d.py", "def fetch(ball):\n    return ball\n"),
    ]);
    let diff = "--- a/a.py\n+++ b/a.py\n@@ -3 +3 @@\n-    if response.status_code == 429:\n+    if response.status_code in (429, 503):\n";
    let missed = tree.open().missed_by(diff).unwrap();
    let found: Vec<_> = missed
        .sites
        .iter()
        .map(|site| (&*site.locator.name, &*site.reason))
        .collect();
    assert_eq!(
        found,
        [
            ("afetch", "is a twin of fetch: its code is much the same"),
            (
                "poll",
                "is a twin of fetch, and still has a line that changed there"
            )
        ]
    );
}

#[test]
fn a_user_of_a_changed_or_renamed_function_is_shown_at_its_call() {
    let caller = format!(
        "from limits import is_full\ndef step(count):\n{}    return is_full(count)\n",
        "    count += 1\n".repeat(100)
    );
    for (name, parameter) in [("is_full", "size"), ("needs_room", "count")] {
        let definition = format!("def {name}({parameter}):");
        let limits = format!("{definition}\n    return True\n");
        let tree = Tree::of(&[("limits.py", &limits), ("agent.py", &caller)]);
        let diff = format!(
            "--- a/limits.py\n+++ b/limits.py\n@@ -1 +1 @@\n-def is_full(count):\n+{definition}\n"
        );
        let missed = tree.open().missed_by(&diff).unwrap();
        let shown: Vec<_> = missed
            .sites
            .iter()
            .map(|site| (&*site.locator.name, site.locator.last_line))
            .collect();
        assert!(shown.contains(&("step", 103)), "{name}: {shown:?}");
    }
}

#[test]
fn a_diff_that_is_not_applied_is_refused_and_one_that_has_moved_is_followed() {
    let (first, second) = ("def wait(seconds):\n", "    sleep(seconds)\n");
    let header = "--- a/a.py\n+++ b/a.py\n";
    let cases = [
        (
            "@@ -1,2 +1,2 @@\n def wait(seconds):\n-    sleep(seconds)\n+    pause()\n",
            format!("{first}    pause()\n"),
        ),
        (
            "@@ -2,0 +3 @@\n+    log()\n",
            format!("{first}{second}    log()\n"),
        ),
        (
            "@@ -1,2 +1 @@\n def wait(seconds):\n-    sleep(seconds)\n-- \n2.39.5\n",
            first.to_owned(),
        ),
        ("@@ -2 +1,0 @@\n-    sleep(seconds)\n", first.to_owned()),
    ];
    for (hunk, after) in cases {
        let missed = |source: &str| {
            Tree::of(&[("a.py", source)])
                .open()
                .missed_by(&format!("{header}{hunk}"))
        };
        let refusal = missed(&format!("{first}{second}")).unwrap_err().to_string();
        assert!(
            refusal.starts_with("the diff is not applied: a.py"),
            "{hunk}: {refusal}"
        );
        assert!(
            missed(&after).is_ok() && missed(&format!("import os\r\n\r\n{after}")).is_ok(),
            "{hunk}"
        );
    }
}
