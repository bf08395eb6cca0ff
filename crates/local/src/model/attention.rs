//! Attention over paged keys and values.
//!
//! A page is read once for all the rows that see it, so a prefix that many sequences share costs
//! one pass over memory. Each row folds in its pages in order with a running softmax, so its result
//! does not depend on which other rows are there.

use super::kv::{KvStore, PAGE, PageId};
use super::{Config, Model, Row, Rows, pool, threads};
use std::collections::BTreeMap;
use std::ops::Range;

/// Which rows read which pages in one step. It is the same for every layer.
pub struct Plan {
    /// Ranges of rows that threads take separately.
    parts: Vec<Part>,
}

struct Part {
    rows: Range<usize>,
    /// Keyed by depth first, which puts each row's pages in order.
    visits: BTreeMap<(usize, PageId), Vec<Reader>>,
}

#[derive(Clone, Copy)]
pub struct Reader {
    /// Counts query heads: those that share a key head are adjacent.
    pub query: usize,
    /// How many of the page's tokens are not in its future.
    pub visible: usize,
}

impl Plan {
    pub fn new(config: &Config, rows: &[Row]) -> Plan {
        let group = config.num_attention_heads / config.kv_heads();
        let heads_divide_well = config.kv_heads().is_multiple_of(threads::count());
        let part_len = rows
            .len()
            .div_ceil(if heads_divide_well {
                1
            } else {
                threads::count()
            })
            .max(1);
        let parts = rows.chunks(part_len).enumerate().map(|(number, rows)| {
            let mut visits = BTreeMap::<_, Vec<_>>::new();
            for (index, row) in rows.iter().enumerate() {
                for (depth, &page) in row.pages[..=row.position / PAGE].iter().enumerate() {
                    let visible = (row.position + 1 - depth * PAGE).min(PAGE);
                    let readers =
                        (index * group..(index + 1) * group).map(|query| Reader { query, visible });
                    visits.entry((depth, page)).or_default().extend(readers);
                }
            }
            Part {
                rows: number * part_len..number * part_len + rows.len(),
                visits,
            }
        });
        Plan {
            parts: parts.collect(),
        }
    }

    /// Attends with the queries at the start of each row of `queries`.
    pub fn attend(
        &self,
        model: &Model,
        kv: &KvStore,
        layer: usize,
        queries: &Rows,
        out: &mut Rows,
    ) {
        let config = &model.config;
        let size = config.head_size();
        let scale = config.attention_scale();
        let width = config.query_width() / config.kv_heads();
        let tasks: Vec<_> = (0..config.kv_heads())
            .flat_map(|head| self.parts.iter().map(move |part| (head, part)))
            .collect();
        let results = pool::map(&tasks, |&(head, part)| {
            let mut scaled = Vec::with_capacity(part.rows.len() * width);
            for row in part.rows.clone() {
                scaled.extend(
                    queries.row(row)[head * width..][..width]
                        .iter()
                        .map(|value| value * scale),
                );
            }
            let mut pages = part
                .visits
                .iter()
                .map(|(&(_, page), readers)| (kv.block(page, layer, head), &readers[..]));
            model.kernels.attend(scaled, size, &mut pages)
        });
        for ((head, part), result) in tasks.into_iter().zip(results) {
            for (row, values) in part.rows.clone().zip(result.chunks_exact(width)) {
                out.row_mut(row)[head * width..][..width].copy_from_slice(values);
            }
        }
    }
}
