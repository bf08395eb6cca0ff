//! A result as a page of paragraphs and tables, for a terminal or as Markdown.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::output;

#[derive(clap::Args, Clone, Debug)]
pub struct MarkdownArgs {
    /// Also add the result to this file as Markdown, such as $GITHUB_STEP_SUMMARY
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl MarkdownArgs {
    /// Finds out before any episode that the file cannot be written.
    pub fn check(&self) -> anyhow::Result<()> {
        self.markdown
            .as_deref()
            .map_or(Ok(()), |path| append(path, ""))
    }

    pub fn write(&self, fill: impl FnOnce(&mut Page)) -> anyhow::Result<()> {
        let Some(path) = &self.markdown else {
            return Ok(());
        };
        let mut page = Page {
            text: String::new(),
            is_markdown: true,
        };
        fill(&mut page);
        append(path, &format!("{}\n\n", page.finish()))
    }
}

fn append(path: &Path, text: &str) -> anyhow::Result<()> {
    let file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// All that is put on it stays text: a task's id can neither steer a terminal nor become a link.
#[derive(Default)]
pub struct Page {
    text: String,
    is_markdown: bool,
}

impl Page {
    pub fn heading(&mut self, text: &str) {
        self.gap();
        if self.is_markdown {
            self.text += "### ";
        }
        self.line(text);
    }

    pub fn line(&mut self, text: &str) {
        self.text += &self.escaped(text);
        self.text += if self.is_markdown { "\n\n" } else { "\n" };
    }

    /// A column whose heading is empty is left out, other than the first.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows: Vec<[String; N]> = rows
            .into_iter()
            .map(|row| row.map(|cell| self.escaped(&cell)))
            .collect();
        let header = header.map(|cell| self.escaped(cell));
        self.gap();
        if self.is_markdown {
            let shown: Vec<usize> = (0..N)
                .filter(|column| *column == 0 || !header[*column].is_empty())
                .collect();
            let alignment =
                std::array::from_fn(|column| if column == 0 { "---" } else { "---:" }.to_owned());
            for row in [header, alignment].into_iter().chain(rows) {
                let cells: Vec<&str> = shown.iter().map(|column| row[*column].trim()).collect();
                self.text += &format!("| {} |\n", cells.join(" | "));
            }
        } else {
            for line in output::table(header.each_ref().map(String::as_str), rows).lines() {
                self.text += line.trim_end();
                self.text.push('\n');
            }
        }
        self.gap();
    }

    /// Ends a paragraph.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.text.trim_end().to_owned()
    }

    fn escaped(&self, text: &str) -> String {
        let mut escaped = String::new();
        for letter in output::plain(text).chars() {
            if self.is_markdown && "\\`*_[]<>|#~&$@!".contains(letter) {
                escaped.push('\\');
            }
            escaped.push(letter);
        }
        escaped
    }
}
