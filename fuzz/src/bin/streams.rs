//! An event stream reads the same wherever the network splits it.
#![no_main]

use serde_json::Value;
use snaffle_wire::{Assembler, Protocol};

fn assemble(protocol: Protocol, bytes: &[u8], size: usize) -> Option<Value> {
    let mut assembler = Assembler::new(protocol);
    bytes
        .chunks(size)
        .try_for_each(|piece| assembler.push(piece, &mut Vec::new()))
        .ok()?;
    assembler.finish().ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for protocol in [Protocol::Chat, Protocol::Messages, Protocol::Responses] {
        let whole = assemble(protocol, bytes, usize::MAX);
        assert_eq!(whole, assemble(protocol, bytes, 1 + bytes.len() % 7));
        let _ = whole.map(|body| protocol.read_response(&body, None));
    }
});
