//! What keeps a model's SQL inside its own small database, and makes it end.

use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

/// Counting steps ends a runaway query at the same point on every machine.
const MAX_STEPS: i32 = 5_000_000;
const STEPS_PER_CHECK: i32 = 200;
/// For queries whose steps are few but slow.
const MAX_TIME: Duration = Duration::from_secs(5);
const MAX_VALUE_BYTES: i32 = 32 << 10;
const MAX_COLUMNS: i32 = 200;
pub(super) const MAX_STATEMENT_BYTES: usize = 32 << 10;

pub(super) fn install(connection: &mut Connection) -> rusqlite::Result<()> {
    // 16 MiB of tables. Large sorts spill to a file and not to memory.
    connection.execute_batch(
        "PRAGMA temp_store = FILE; PRAGMA max_page_count = 4096; PRAGMA temp.max_page_count = 4096",
    )?;
    for (limit, value) in [
        (Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES),
        (Limit::SQLITE_LIMIT_COLUMN, MAX_COLUMNS),
        (Limit::SQLITE_LIMIT_EXPR_DEPTH, 200),
        (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000),
        (Limit::SQLITE_LIMIT_VDBE_OP, 100_000),
        (Limit::SQLITE_LIMIT_ATTACHED, 0),
    ] {
        connection.set_limit(limit, value)?;
    }
    connection.authorizer(Some(authorize))
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Attach { .. }
        | AuthAction::Detach { .. }
        | AuthAction::Pragma { .. }
        | AuthAction::CreateVtable { .. }
        | AuthAction::CreateTrigger { .. }
        | AuthAction::CreateTempTrigger { .. }
        | AuthAction::Unknown { .. }
        | AuthAction::Function {
            function_name:
                "load_extension" | "fts3_tokenizer" | "zeroblob" | "randomblob" | "printf",
        } => Authorization::Deny,
        _ => Authorization::Allow,
    }
}

/// Gives the next statement a full budget of steps and time.
pub(super) fn renew_budget(connection: &mut Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    let mut steps = 0i32;
    let is_spent = move || {
        steps = steps.saturating_add(STEPS_PER_CHECK);
        steps > MAX_STEPS || started.elapsed() > MAX_TIME
    };
    connection.progress_handler(STEPS_PER_CHECK, Some(is_spent))
}
