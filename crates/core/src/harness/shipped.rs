//! The harnesses that come with Snaffle.

use super::Harness;

const GENERAL: &str = include_str!("../../harnesses/general/harness.toml");
const SAVERS: &str = include_str!("../../harnesses/lean/savers.toml");
const RUNBOOK: &str = include_str!("../../harnesses/coding/runbook.toml");

const TAU: &str =
    "`general`, and guards that a model wrote from the domain's policy. Checked by replay, and uncertified.";

/// The files of a benchmark's harness, which has one skill.
macro_rules! folder {
    ($name:literal, $skill:literal) => {
        [
            ("harness.toml", include_str!(concat!("../../harnesses/", $name, "/harness.toml"))),
            (
                concat!("skills/", $skill, "/SKILL.md"),
                include_str!(concat!("../../harnesses/", $name, "/skills/", $skill, "/SKILL.md")),
            ),
        ]
    };
}

impl Harness {
    /// The harness that changes nothing.
    pub fn none() -> Self {
        Self::from_manifest("format = 1\n").expect("a shipped harness loads")
    }

    pub fn shipped(name: &str) -> Option<Self> {
        let general_and = |description: &str, more: &str| {
            let rules = &GENERAL[GENERAL.find("[[rule]]").unwrap_or_default()..];
            format!("format = 1\ndescription = \"{description}\"\n\n{rules}\n{more}")
        };
        let load = |files: [(&str, &str); 2]| {
            let files = files.map(|(path, text)| (path.to_owned(), text.to_owned()));
            Some(Self::from_files(files.into()).expect("a shipped harness loads"))
        };
        let manifest = match name {
            "dbbench" => return load(folder!("dbbench", "one-statement")),
            "os" => return load(folder!("os", "count")),
            "alfworld" => return load(folder!("alfworld", "chore")),
            "webshop" => return load(folder!("webshop", "buy")),
            "none" => return Some(Self::none()),
            "general" => GENERAL.to_owned(),
            "lean" => general_and("`general`, and the savers that need no second model.", SAVERS),
            "coding" => general_and("`general`, and a plan, do, verify runbook for coding agents.", RUNBOOK),
            "tau-airline" => general_and(TAU, include_str!("../../harnesses/tau-airline/guards.toml")),
            "tau-retail" => general_and(TAU, include_str!("../../harnesses/tau-retail/guards.toml")),
            "tau-telecom" => general_and(TAU, include_str!("../../harnesses/tau-telecom/guards.toml")),
            _ => return None,
        };
        Some(Self::from_manifest(&manifest).expect("a shipped harness loads"))
    }

    pub fn shipped_names() -> &'static [&'static str] {
        &[
            "none",
            "general",
            "lean",
            "coding",
            "dbbench",
            "os",
            "alfworld",
            "webshop",
            "tau-airline",
            "tau-retail",
            "tau-telecom",
        ]
    }
}
