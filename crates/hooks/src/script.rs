//! Running one job, inside the worker.

use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Function, Module, Runtime};
use serde_json::{Value, json};

use crate::Job;

const MAX_MEMORY_BYTES: usize = 64 << 20;
const MAX_STACK_BYTES: usize = 512 << 10;
/// QuickJS polls about once in 10,000 branches and calls.
const MAX_POLLS: u32 = 1000;
const MAX_ANSWER_BYTES: usize = 1 << 20;

/// Removes what would make two runs differ, and gives the function that makes the call.
const PRELUDE: &str = r#"
for (const name of ["Date", "performance", "WeakRef", "FinalizationRegistry", "Atomics", "SharedArrayBuffer"]) delete globalThis[name];
delete Math.random;
(module, job) => {
  const call = JSON.parse(job);
  if (!call) return JSON.stringify(Object.keys(module).filter((name) => typeof module[name] === "function"));
  const [name, context, state] = call;
  const answer = module[name](context, state);
  if (answer instanceof Promise) throw new Error("a hook cannot be async");
  // JSON has null for such a number, which would set a total back.
  JSON.stringify(state, (key, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`its state has ${value} in ${key}`);
    return value;
  });
  return JSON.stringify([answer || null, state]);
}"#;

pub(crate) fn run(job: &Job) -> Result<Value, String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    runtime.set_memory_limit(MAX_MEMORY_BYTES);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    let mut polls = 0;
    runtime.set_interrupt_handler(Some(Box::new(move || {
        polls += 1;
        polls > MAX_POLLS
    })));
    let context = Context::full(&runtime).map_err(|error| error.to_string())?;
    let answer =
        context.with(|context| evaluate(&context, job).catch(&context).map_err(describe))?;
    if answer.len() > MAX_ANSWER_BYTES {
        return Err(format!(
            "its answer and state are over {MAX_ANSWER_BYTES} bytes"
        ));
    }
    serde_json::from_str(&answer).map_err(|error| format!("its answer is not JSON: {error}"))
}

fn evaluate(context: &Ctx, job: &Job) -> rquickjs::Result<String> {
    let caller: Function = context.eval(PRELUDE)?;
    let (module, loading) =
        Module::declare(context.clone(), "hook", job.source.as_str())?.eval()?;
    loading.finish::<()>()?;
    caller.call((module.namespace()?, json!(job.call).to_string()))
}

fn describe(error: CaughtError) -> String {
    let CaughtError::Exception(exception) = &error else {
        return snaffle_core::shorten(error.to_string().trim(), 300);
    };
    let stack = exception.stack().unwrap_or_default();
    let line = stack
        .split("hook:")
        .nth(1)
        .and_then(|place| place.split(|letter: char| !letter.is_ascii_digit()).next());
    let message = match exception.message().unwrap_or_default() {
        message if message == "interrupted" => "it ran for too many steps".to_owned(),
        message => snaffle_core::shorten(&message, 300),
    };
    line.map_or_else(|| message.clone(), |line| format!("line {line}: {message}"))
}
