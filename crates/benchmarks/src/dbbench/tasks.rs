//! Reading the benchmark's task files.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use snaffle_runner::Fault;
use snaffle_runner::digest;

use super::mysql::Table;
use super::python;

const DATA_HINT: &str =
    "give --data the folder data/dbbench of github.com/THUDM/AgentBench, or leave it out";

/// One task, with its answer.
pub(super) struct Case {
    pub id: String,
    /// `INSERT`, `UPDATE`, or a kind of read.
    pub kind: String,
    pub request: String,
    pub table: Table,
    pub goal: Goal,
}

pub(super) enum Goal {
    Read {
        answers: Vec<String>,
        query: Option<String>,
    },
    Write {
        table_hash: String,
        statement: String,
    },
}

impl Case {
    pub(super) fn family(&self) -> &str {
        match self.goal {
            Goal::Read { .. } => "read",
            Goal::Write { .. } => &self.kind,
        }
    }
}

pub(super) struct TaskFile {
    pub cases: Vec<Case>,
    pub digest: String,
}

/// The folder with the task files: `data` itself, or where a checkout of AgentBench has them.
pub(super) fn locate(data: &Path) -> Result<PathBuf, Fault> {
    [data.to_owned(), data.join("data/dbbench")]
        .into_iter()
        .find(|dir| dir.join("standard.jsonl").is_file())
        .ok_or_else(|| {
            Fault::new(format!("there is no standard.jsonl in {}", data.display()))
                .with_hint(DATA_HINT)
        })
}

pub(super) fn read(dir: &Path, stem: &str) -> Result<TaskFile, Fault> {
    let path = dir.join(format!("{stem}.jsonl"));
    let fault = |place: &str, cause: &str| {
        Fault::new(format!("{}{place}: {cause}", path.display())).with_hint(DATA_HINT)
    };
    let text =
        snaffle_runner::read_text(&path, u64::MAX).map_err(|fault| fault.with_hint(DATA_HINT))?;

    let mut cases = Vec::new();
    let mut content = String::new();
    for (index, line) in text.lines().enumerate() {
        let at_line = |cause: &str| fault(&format!(":{}", index + 1), cause);
        let line = line.trim();
        if !line.is_empty() {
            cases.push(
                parse(format!("{stem}-{}", cases.len()), line).map_err(|cause| at_line(&cause))?,
            );
            content += line;
        }
    }
    if cases.is_empty() {
        return Err(fault("", "the file holds no tasks"));
    }
    Ok(TaskFile {
        cases,
        digest: digest(&content),
    })
}

#[derive(Deserialize)]
#[serde(expecting = "a task object")]
struct Record {
    description: String,
    add_description: String,
    table: TableRecord,
    #[serde(rename = "type")]
    kinds: Vec<String>,
    label: Vec<Value>,
    answer_md5: Option<String>,
    #[serde(default)]
    sql: Value,
}

#[derive(Deserialize)]
struct TableRecord {
    table_name: String,
    table_info: TableInfo,
}

#[derive(Deserialize)]
struct TableInfo {
    columns: Vec<Column>,
    rows: Vec<Vec<Value>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
}

fn parse(id: String, line: &str) -> Result<Case, String> {
    // The parser sees one line at a time, so its own line number would mislead.
    let record: Record = serde_json::from_str(line)
        .map_err(|error| error.to_string().replace(" at line 1 column", " at column"))?;
    let kind = record.kinds.first().ok_or("`type` is empty")?.clone();
    let labels: Vec<String> = record.label.iter().map(python::str).collect();
    let goal = if ["INSERT", "UPDATE", "DELETE"].contains(&kind.as_str()) {
        let wrapped = record.answer_md5.unwrap_or_default();
        let hash = wrapped
            .split(|c: char| !c.is_ascii_hexdigit())
            .find(|run| run.len() == 32);
        Goal::Write {
            table_hash: hash
                .ok_or("a write needs an `answer_md5` that holds 32 hex digits")?
                .to_lowercase(),
            statement: labels.into_iter().next().ok_or("`label` is empty")?,
        }
    } else {
        Goal::Read {
            answers: labels,
            query: record.sql["query"].as_str().map(str::to_owned),
        }
    };
    let request = format!(
        "Additional table information about the question: {}\nQuestion: {}\n",
        record.add_description, record.description
    );
    Ok(Case {
        id,
        kind,
        request,
        table: table(record.table)?,
        goal,
    })
}

fn table(
    TableRecord {
        table_name,
        table_info,
    }: TableRecord,
) -> Result<Table, String> {
    let TableInfo { columns, rows } = table_info;
    if columns.is_empty() {
        return Err("the table has no columns".into());
    }
    if let Some(index) = rows.iter().position(|row| row.len() != columns.len()) {
        return Err(format!(
            "row {} has {} cells for {} columns",
            index + 1,
            rows[index].len(),
            columns.len()
        ));
    }
    Ok(Table {
        name: table_name,
        columns: columns.into_iter().map(|column| column.name).collect(),
        rows: rows
            .iter()
            .map(|row| row.iter().map(python::str).collect())
            .collect(),
    })
}
