//! Continuous batching. Each step computes, in the same products, one token for every reply in
//! progress, a stretch of the prompt that is being read, and some guessed tokens.

mod cache;
mod draft;

use crate::Error;
use crate::decode::{Generation, Progress};
use crate::model::{KvStore, Model, Row};
use crate::response::Reply;
use cache::{Cache, Path, common_prefix};
use draft::{Draft, Odds};
use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use tokio::sync::oneshot;

pub struct Job {
    pub generation: Generation,
    /// Closing the other end cancels the job.
    pub reply: oneshot::Sender<Result<Reply, Error>>,
}

pub struct Limits {
    pub pages: usize,
    pub batch_rows: usize,
    pub speculate: bool,
}

struct Sequence {
    job: Job,
    path: Path,
    /// How much of the prompt was cached when the job first ran.
    cached: Option<usize>,
    /// This step's tokens: known ones, and then `guessed` ones from the draft.
    fed: Vec<u32>,
    guessed: usize,
    draft: Draft,
}

impl Sequence {
    fn tokens(&self) -> &[u32] {
        self.job.generation.tokens()
    }

    /// Known tokens that are neither computed nor part of this step.
    fn backlog(&self) -> &[u32] {
        self.tokens().get(self.path.len..).unwrap_or_default()
    }

    fn feed(&mut self, tokens: Vec<u32>, cache: &mut Cache) {
        cache.extend(&mut self.path, &tokens);
        self.fed.extend(tokens);
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let positions = self.path.len - self.fed.len()..;
        self.fed
            .iter()
            .zip(positions)
            .map(|(&token, position)| Row {
                token,
                position,
                pages: &self.path.pages,
                wants_logits: position + 1 >= self.tokens().len(),
            })
    }

    /// Decodes for as long as the guesses hold. Returns how many computed tokens are right.
    fn absorb(&mut self, logits: &[&[f32]], odds: &mut Odds) -> (usize, Result<Progress, Error>) {
        let known = self.tokens().len();
        let guesses = &self.draft.tokens[..self.guessed];
        let generation = &mut self.job.generation;
        let mut right = 0;
        let mut progress = Ok(Progress::Grew);
        while let Some(logits) = logits.get(right) {
            progress = generation.advance(logits);
            if !matches!(progress, Ok(Progress::Grew | Progress::Finished)) {
                break;
            }
            let added = generation.tokens().get(known..).unwrap_or_default();
            right = common_prefix(guesses, added);
            if right < added.len() || matches!(progress, Ok(Progress::Finished)) {
                odds.learn(&self.draft, added);
                break;
            }
        }
        (self.path.len - self.guessed + right, progress)
    }
}

pub struct Scheduler {
    model: Model,
    cache: Cache,
    limits: Limits,
    odds: Odds,
    /// Oldest first.
    running: Vec<Sequence>,
    waiting: VecDeque<Sequence>,
}

impl Scheduler {
    pub fn new(model: Model, limits: Limits) -> Scheduler {
        let cache = Cache::new(KvStore::new(&model.config), limits.pages);
        Scheduler {
            model,
            cache,
            limits,
            odds: Odds::new(),
            running: Vec::new(),
            waiting: VecDeque::new(),
        }
    }

    /// Serves jobs until every sender is gone.
    pub fn run(mut self, jobs: Receiver<Job>) {
        while let Ok(job) = jobs.recv() {
            self.enqueue(job);
            while !(self.running.is_empty() && self.waiting.is_empty()) {
                for job in jobs.try_iter() {
                    self.enqueue(job);
                }
                self.step();
            }
        }
    }

    fn enqueue(&mut self, job: Job) {
        let sequence = Sequence {
            job,
            path: Path::default(),
            cached: None,
            fed: Vec::new(),
            guessed: 0,
            draft: Draft::default(),
        };
        self.waiting.push_back(sequence);
    }

    fn step(&mut self) {
        self.drop_cancelled();
        self.make_room();
        self.plan_known_tokens();
        if self.limits.speculate {
            self.plan_guesses();
        }
        let rows: Vec<_> = self.running.iter().flat_map(Sequence::rows).collect();
        if rows.is_empty() {
            return;
        }
        match self.model.forward(&rows, &mut self.cache.kv) {
            Ok(logits) => self.absorb(logits.iter()),
            Err(error) => self.fail_all(&error),
        }
    }

    fn drop_cancelled(&mut self) {
        self.waiting
            .retain(|sequence| !sequence.job.reply.is_closed());
        for sequence in self
            .running
            .extract_if(.., |sequence| sequence.job.reply.is_closed())
        {
            self.cache.release(sequence.path);
        }
    }

    /// Sends the youngest sequences back to wait until the oldest can grow. Alone, it always can.
    fn make_room(&mut self) {
        while self.running.len() > 1 && self.cache.room(&self.running[0].path) == 0 {
            if let Some(youngest) = self.running.pop() {
                self.suspend(youngest);
            }
        }
    }

    /// What it computed stays in the cache until the room is needed.
    fn suspend(&mut self, mut sequence: Sequence) {
        self.cache.release(std::mem::take(&mut sequence.path));
        self.waiting.push_front(sequence);
    }

    /// A job starts only when all before it have their prompts planned. So a prefix that many
    /// share is computed by the first, and found in the cache by the others.
    fn plan_known_tokens(&mut self) {
        let mut rows_left = self.limits.batch_rows;
        for index in 0.. {
            if rows_left == 0 || (index == self.running.len() && !self.admit()) {
                break;
            }
            // Each later sequence keeps a row, so that a long prompt does not stall replies.
            let share = rows_left
                .saturating_sub(self.running.len() - index - 1)
                .max(1);
            let sequence = &mut self.running[index];
            let count = sequence
                .backlog()
                .len()
                .min(share)
                .min(self.cache.room(&sequence.path));
            sequence.feed(sequence.backlog()[..count].to_vec(), &mut self.cache);
            rows_left -= count;
        }
    }

    fn admit(&mut self) -> bool {
        if self
            .running
            .iter()
            .any(|sequence| !sequence.backlog().is_empty())
        {
            return false;
        }
        // A page is left for each reply to grow into; `make_room` deals with longer ones.
        let spare = if self.running.is_empty() {
            0
        } else {
            self.running.len() + 1
        };
        // The last token is always computed, for its logits.
        let claim = |next: &Sequence| {
            self.cache
                .claim(&next.tokens()[..next.tokens().len() - 1], spare)
        };
        let Some(path) = self.waiting.front().and_then(claim) else {
            return false;
        };
        let mut sequence = self
            .waiting
            .pop_front()
            .expect("it has just claimed a path");
        sequence
            .cached
            .get_or_insert(path.len.min(sequence.job.generation.prompt_len()));
        self.running.push(Sequence { path, ..sequence });
        true
    }

    fn plan_guesses(&mut self) {
        let rows = self.running.iter().map(|sequence| sequence.fed.len()).sum();
        for sequence in &mut self.running {
            let generation = &sequence.job.generation;
            if generation.is_greedy() && sequence.backlog().is_empty() {
                let mut draft = Draft::lookup(generation.tokens());
                draft.tokens.truncate(
                    generation
                        .admissible(&draft.tokens)
                        .min(generation.max_len() - generation.tokens().len()),
                );
                sequence.draft = draft;
            }
        }
        let drafts: Vec<_> = self
            .running
            .iter()
            .map(|sequence| &sequence.draft)
            .collect();
        let lengths = self.odds.worthwhile(self.model.kernels, &drafts, rows);
        for (sequence, length) in self.running.iter_mut().zip(lengths) {
            sequence.guessed = length.min(self.cache.room(&sequence.path));
            sequence.feed(
                sequence.draft.tokens[..sequence.guessed].to_vec(),
                &mut self.cache,
            );
        }
    }

    fn absorb<'a>(&mut self, mut logits: impl Iterator<Item = &'a [f32]>) {
        for mut sequence in std::mem::take(&mut self.running) {
            let own: Vec<_> = logits
                .by_ref()
                .take(sequence.rows().filter(|row| row.wants_logits).count())
                .collect();
            let (computed, progress) = sequence.absorb(&own, &mut self.odds);
            self.cache.commit(&mut sequence.path, computed);
            (sequence.fed, sequence.guessed, sequence.draft) = Default::default();
            match progress {
                Ok(Progress::Grew) => self.running.push(sequence),
                // Its pages may be shared by now, so it claims a path afresh rather than cut one.
                Ok(Progress::Rewound) => self.suspend(sequence),
                Ok(Progress::Finished) | Err(_) => {
                    let Sequence {
                        job, path, cached, ..
                    } = sequence;
                    self.cache.release(path);
                    let _ = job
                        .reply
                        .send(progress.map(|_| job.generation.finish(cached.unwrap_or(0))));
                }
            }
        }
    }

    fn fail_all(&mut self, error: &Error) {
        for Sequence {
            job, mut path, fed, ..
        } in self.running.drain(..)
        {
            let computed = path.len - fed.len();
            self.cache.commit(&mut path, computed);
            self.cache.release(path);
            let _ = job.reply.send(Err(Error::Inference(error.to_string())));
        }
    }
}
