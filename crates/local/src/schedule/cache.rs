//! A radix tree of tokens whose edges are pages of keys and values.
//!
//! A sequence holds a path from the root. Full pages are shared and never change. A partly filled
//! page is a leaf, with at most one holder. Pages that nobody holds stay until room is needed.

use crate::model::{KvStore, PAGE, PageId};

#[derive(Default)]
struct Page {
    tokens: Vec<u32>,
    /// How many of `tokens` have been computed. The others will be by the end of this step.
    ready: usize,
    parent: Option<PageId>,
    children: Vec<PageId>,
    holders: usize,
    last_used: u64,
}

/// The pages of one sequence, and how many tokens they hold.
#[derive(Default)]
pub struct Path {
    pub pages: Vec<PageId>,
    pub len: usize,
}

pub struct Cache {
    pub kv: KvStore,
    pages: Vec<Page>,
    roots: Vec<PageId>,
    free: Vec<PageId>,
    capacity: usize,
    held: usize,
    clock: u64,
}

impl Cache {
    pub fn new(kv: KvStore, capacity: usize) -> Cache {
        Cache {
            kv,
            pages: Vec::new(),
            roots: Vec::new(),
            free: Vec::new(),
            capacity,
            held: 0,
            clock: 0,
        }
    }

    /// Pages that are free or can be evicted.
    pub fn available(&self) -> usize {
        self.capacity - self.held
    }

    /// Takes hold of the longest cached prefix of `tokens`. Refuses if that is still being computed,
    /// or unless the rest would fit with `spare` pages left over.
    pub fn claim(&mut self, tokens: &[u32], spare: usize) -> Option<Path> {
        let Path { mut pages, len } = self.longest_prefix(tokens);
        if pages
            .iter()
            .enumerate()
            .any(|(depth, &id)| self.pages[id].ready < (len - depth * PAGE).min(PAGE))
        {
            return None;
        }
        let partial = if len.is_multiple_of(PAGE) {
            None
        } else {
            pages.pop()
        };
        let already_held = pages
            .iter()
            .filter(|&&id| self.pages[id].holders > 0)
            .count();
        if (tokens.len() + 1).div_ceil(PAGE) - already_held + spare > self.available() {
            return None;
        }
        for &id in pages.iter() {
            self.hold(id);
        }
        if let Some(source) = partial {
            let shared = &tokens[pages.len() * PAGE..len];
            if self.pages[source].holders == 0 && self.pages[source].tokens == shared {
                self.hold(source);
                pages.push(source);
            } else {
                let copy = self.allocate(pages.last().copied());
                self.kv.copy(source, copy);
                self.pages[copy].tokens = shared.to_vec();
                self.pages[copy].ready = shared.len();
                pages.push(copy);
            }
        }
        Some(Path { pages, len })
    }

    /// Sequences that ran side by side can leave equal siblings, so every equal branch is followed.
    fn longest_prefix(&self, tokens: &[u32]) -> Path {
        let mut best = None;
        let mut len = 0;
        let mut pending: Vec<_> = self.roots.iter().map(|&id| (id, 0)).collect();
        while let Some((id, start)) = pending.pop() {
            let page = &self.pages[id];
            let shared = common_prefix(&page.tokens, &tokens[start..]);
            if start + shared > len {
                best = Some(id);
                len = start + shared;
            }
            if shared == PAGE {
                pending.extend(page.children.iter().map(|&child| (child, start + PAGE)));
            }
        }
        let mut pages: Vec<_> = std::iter::successors(best, |&id| self.pages[id].parent).collect();
        pages.reverse();
        Path { pages, len }
    }

    /// How many tokens `path` could still take.
    pub fn room(&self, path: &Path) -> usize {
        (path.pages.len() + self.available()) * PAGE - path.len
    }

    /// Appends tokens that this step will compute. There must be `room` for them.
    pub fn extend(&mut self, path: &mut Path, tokens: &[u32]) {
        for &token in tokens {
            if path.len.is_multiple_of(PAGE) {
                path.pages.push(self.allocate(path.pages.last().copied()));
            }
            self.pages[path.pages[path.len / PAGE]].tokens.push(token);
            path.len += 1;
        }
    }

    /// Ends a step: keeps the first `len` tokens, and drops those of this step that follow.
    pub fn commit(&mut self, path: &mut Path, len: usize) {
        for id in path.pages.drain(len.div_ceil(PAGE)..).rev() {
            self.held -= 1;
            self.unlink(id);
            self.free.push(id);
        }
        for (depth, &id) in path.pages.iter().enumerate() {
            let page = &mut self.pages[id];
            page.tokens.truncate(len - depth * PAGE);
            page.ready = page.tokens.len();
        }
        path.len = len;
    }

    pub fn release(&mut self, path: Path) {
        self.clock += 1;
        for id in path.pages {
            let page = &mut self.pages[id];
            page.holders -= 1;
            page.last_used = self.clock;
            self.held -= usize::from(page.holders == 0);
        }
    }

    fn hold(&mut self, id: PageId) {
        self.held += usize::from(self.pages[id].holders == 0);
        self.pages[id].holders += 1;
    }

    fn allocate(&mut self, parent: Option<PageId>) -> PageId {
        let id = self.free.pop().unwrap_or_else(|| self.grow_or_evict());
        self.pages[id] = Page {
            parent,
            ..Page::default()
        };
        self.children_of(parent).push(id);
        self.hold(id);
        id
    }

    fn grow_or_evict(&mut self) -> PageId {
        if self.pages.len() < self.capacity {
            self.pages.push(Page::default());
            return self.pages.len() - 1;
        }
        let leaves = self
            .pages
            .iter()
            .enumerate()
            .filter(|(_, page)| page.holders == 0 && page.children.is_empty());
        let (id, _) = leaves
            .min_by_key(|(_, page)| page.last_used)
            .expect("callers check for room");
        self.unlink(id);
        id
    }

    fn unlink(&mut self, id: PageId) {
        self.children_of(self.pages[id].parent)
            .retain(|&child| child != id);
    }

    fn children_of(&mut self, parent: Option<PageId>) -> &mut Vec<PageId> {
        match parent {
            Some(id) => &mut self.pages[id].children,
            None => &mut self.roots,
        }
    }
}

pub fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
