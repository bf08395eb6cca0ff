//! A page of Markdown under construction: its links, and its cut into parts that an agent can afford to read.

use crate::graph::Id;
use crate::text::clipped;
use crate::{Handbook, printable};

/// About 4,000 tokens, since paths and names take a token for every three bytes.
pub const MAX_PAGE_BYTES: usize = 12_000;
const MAX_LINE_BYTES: usize = 1_500;
/// Kept free in each part for its title and its link to the next, or for a skill's front matter.
const RESERVED_BYTES: usize = 1_500;
const MAX_TITLE_BYTES: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    Overview,
    /// The list of registers.
    State,
    /// The list of all that has one name.
    Search(String),
    Stage(usize),
    Folder(String),
    File(usize),
    Unit(Id),
    Register(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    /// A link is the argument for `show`.
    Command,
    /// A link is to another file.
    Skill,
}

pub(super) struct Page<'h> {
    pub handbook: &'h Handbook,
    pub medium: Medium,
    target: Target,
    title: String,
    lines: Vec<String>,
    /// What it links to.
    pub links: Vec<Target>,
}

impl<'h> Page<'h> {
    pub fn new(handbook: &'h Handbook, medium: Medium, target: &Target) -> Self {
        Self {
            handbook,
            medium,
            target: target.clone(),
            title: String::new(),
            lines: Vec::new(),
            links: Vec::new(),
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.title = clipped(&printable(title), MAX_TITLE_BYTES);
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.lines.push(clipped(
            &printable(line.as_ref().trim_end()),
            MAX_LINE_BYTES,
        ));
    }

    /// Nothing is written for an empty text.
    pub fn paragraph(&mut self, text: impl AsRef<str>) {
        if !text.as_ref().trim().is_empty() {
            self.line("");
            self.line(text.as_ref().trim());
        }
    }

    /// Nothing is written for an empty list.
    pub fn section(&mut self, title: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.paragraph(format!("## {title}"));
            self.line("");
            for line in lines {
                self.line(line);
            }
        }
    }

    fn address(&self, target: &Target, part: usize) -> String {
        let up = if self.handbook.skill_path(&self.target, 1).contains('/') {
            "../"
        } else {
            ""
        };
        format!("{up}{}", self.handbook.skill_path(target, part))
    }

    /// The target by its name for `show`, as a link in a skill.
    pub fn link(&mut self, target: Target) -> String {
        let name = format!("`{}`", self.handbook.argument(&target));
        // A skill has no copy of the source, which its reader can open.
        if self.medium == Medium::Command || matches!(target, Target::Unit(_)) {
            return name;
        }
        let link = format!("[{name}]({})", self.address(&target, 1));
        self.links.push(target);
        link
    }

    pub fn stage_link(&mut self, stage: usize) -> String {
        let name = self.handbook.stage_name(stage);
        if self.medium == Medium::Command {
            return format!("**{name}**");
        }
        self.links.push(Target::Stage(stage));
        format!("[**{name}**]({})", self.address(&Target::Stage(stage), 1))
    }

    /// A unit with its lines and what it says of itself.
    pub fn unit_entry(&mut self, id: Id) -> String {
        let lines = self.handbook.unit(id).lines;
        format!(
            "{} {}-{} {}",
            self.link(Target::Unit(id)),
            lines.first,
            lines.last,
            self.handbook.unit_summary(id)
        )
    }

    /// At least one part, each of at most `MAX_PAGE_BYTES`.
    pub fn parts(&self) -> Vec<String> {
        let mut bodies = vec![String::new()];
        for line in &self.lines {
            match bodies
                .last_mut()
                .filter(|body| body.len() + line.len() < MAX_PAGE_BYTES - RESERVED_BYTES)
            {
                Some(body) => *body += &format!("{line}\n"),
                None => bodies.push(format!("\n{line}\n")),
            }
        }
        let count = bodies.len();
        let part = |(number, body): (usize, &String)| {
            let place = if count > 1 {
                format!(" (part {number} of {count})")
            } else {
                String::new()
            };
            let next = match self.medium {
                _ if number == count => String::new(),
                Medium::Command => {
                    format!(
                        "\nNext part: `{}#{}`\n",
                        printable(&self.handbook.argument(&self.target)),
                        number + 1
                    )
                }
                Medium::Skill => format!(
                    "\n[Next part]({})\n",
                    self.address(&self.target, number + 1)
                ),
            };
            format!("# {}{place}\n{body}{next}", self.title)
        };
        (1..).zip(&bodies).map(part).collect()
    }
}
