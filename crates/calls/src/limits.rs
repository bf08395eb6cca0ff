//! The bounds that keep hostile input cheap.

/// Bytes in a reply or in one call's arguments.
pub const INPUT_BYTES: usize = 4 << 20;
/// Nesting of arrays and objects in arguments.
pub const DEPTH: usize = 64;
/// Calls in one reply, and parameters in one tagged call.
pub const CALLS: usize = 256;
/// Openings that turn out not to be calls. Each may have been read to the end of the reply.
pub const FALSE_STARTS: usize = 32;
/// Bytes of lookahead for deciding whether a call starts at some position.
pub const LOOKAHEAD: usize = 256;
/// Bytes in a tool or parameter name.
pub const NAME_BYTES: usize = 128;
/// JSON values in a schema.
pub const SCHEMA_NODES: usize = 20_000;
/// Nesting in a schema, and links in a chain of `$ref`.
pub const SCHEMA_DEPTH: usize = 64;
/// Subschemas visited, and bytes copied in sixteens, while repairing one call.
pub const REPAIR_STEPS: usize = 1_000_000;
