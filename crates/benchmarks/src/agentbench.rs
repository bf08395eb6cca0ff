//! What AgentBench's environments have in common.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use snaffle_core::{Call, Reply, Tool};
use snaffle_runner::Fault;

/// A tool that takes one string.
pub(super) fn tool(name: &str, description: &str, argument: &str, meaning: &str) -> Tool {
    let properties = json!({argument: {"type": "string", "description": meaning}});
    let schema = json!({"type": "object", "properties": properties, "required": [argument], "additionalProperties": false});
    Tool::new(name, description, schema)
}

pub(super) fn reply(tool: &str, argument: &str, value: &str) -> Reply {
    Reply::calls(vec![Call::new("", tool, json!({argument: value}))])
}

/// The benchmark takes a call's first argument, whatever its name.
pub(super) fn first_argument(call: &Call) -> Option<String> {
    let value = call.arguments.value()?.as_object()?.values().next()?;
    Some(
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    )
}

/// The first of `names` that is a file under `folder`, as it is or gzipped.
pub(super) fn find(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    names
        .iter()
        .flat_map(|name| [folder.join(name), folder.join(format!("{name}.gz"))])
        .find(|path| path.is_file())
}

/// A file's text as a stream, unzipped and without a byte order mark.
pub(super) fn open(path: &Path) -> Result<BufReader<Box<dyn std::io::Read>>, Fault> {
    let file = std::fs::File::open(path).map_err(Fault::at(path))?;
    let is_zipped = path.extension().is_some_and(|extension| extension == "gz");
    let source: Box<dyn std::io::Read> = if is_zipped {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    Ok(BufReader::new(Box::new(snaffle_text::decode(source))))
}

pub(super) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, Fault> {
    serde_json::from_reader(open(path)?).map_err(Fault::at(path))
}

/// A list's items, or a single value as one.
pub(super) fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}
