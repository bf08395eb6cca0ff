//! Follows text, byte by byte, through a nondeterministic automaton.

use std::ops::RangeInclusive;
use std::sync::Arc;

pub type NodeId = usize;

pub enum Node {
    Byte(RangeInclusive<u8>, NodeId),
    /// Leads to any of these without taking a byte.
    Either(Vec<NodeId>),
    Done,
}

/// Every node that the text so far can have reached. From each of them, `Done` can be reached.
#[derive(Clone)]
pub struct Matcher {
    nodes: Arc<[Node]>,
    live: Vec<NodeId>,
}

impl Matcher {
    pub fn new(nodes: Vec<Node>, start: NodeId) -> Matcher {
        let nodes: Arc<[Node]> = nodes.into();
        Matcher {
            live: settle(&nodes, vec![start]),
            nodes,
        }
    }

    /// The matcher after `bytes`, if they are allowed here.
    pub fn after(&self, bytes: &[u8]) -> Option<Matcher> {
        let mut live: Option<Vec<NodeId>> = None;
        for byte in bytes {
            let moves = live
                .as_ref()
                .unwrap_or(&self.live)
                .iter()
                .filter_map(|&id| match &self.nodes[id] {
                    Node::Byte(range, next) if range.contains(byte) => Some(*next),
                    _ => None,
                });
            let moved: Vec<_> = moves.collect();
            if moved.is_empty() {
                return None;
            }
            live = Some(settle(&self.nodes, moved));
        }
        Some(Matcher {
            nodes: self.nodes.clone(),
            live: live?,
        })
    }

    pub fn is_done(&self) -> bool {
        self.live
            .iter()
            .any(|&id| matches!(self.nodes[id], Node::Done))
    }

    /// For each byte, whether it may come next.
    pub fn next_bytes(&self) -> [bool; 256] {
        let mut allowed = [false; 256];
        for &id in &self.live {
            if let Node::Byte(range, _) = &self.nodes[id] {
                allowed[usize::from(*range.start())..=usize::from(*range.end())].fill(true);
            }
        }
        allowed
    }

    /// The bytes that must come next, and whether they complete the text.
    pub fn forced(&self) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let mut matcher = self.clone();
        loop {
            let allowed = matcher.next_bytes();
            let mut options = (0..=255).filter(|&byte| allowed[usize::from(byte)]);
            let (Some(only), None) = (options.next(), options.next()) else {
                return (bytes, matcher.is_done());
            };
            bytes.push(only);
            matcher = matcher.after(&[only]).expect("the byte is allowed");
        }
    }
}

/// Replaces each `Either` by what it leads to.
fn settle(nodes: &[Node], mut pending: Vec<NodeId>) -> Vec<NodeId> {
    let mut live = Vec::with_capacity(pending.len());
    while let Some(id) = pending.pop() {
        match &nodes[id] {
            Node::Either(options) => pending.extend(options),
            _ => live.push(id),
        }
    }
    live.sort_unstable();
    live.dedup();
    live
}
