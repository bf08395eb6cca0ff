//! The turns of one named session wait for each other, so that each is judged by the totals that the last has left.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

#[derive(Default)]
pub(crate) struct SessionQueues {
    by_conversation: Mutex<HashMap<String, Weak<Queue<()>>>>,
}

/// A request's right to take its session's next turn, until this is dropped.
pub(crate) struct Ticket {
    _held: OwnedMutexGuard<()>,
    /// Another request was in flight when this one came. Its client was still listening, so this is no retry of it.
    pub has_waited: bool,
}

impl SessionQueues {
    pub async fn wait_for_turn(&self, conversation: &str) -> Ticket {
        let queue = self.queue_of(conversation);
        match queue.clone().try_lock_owned() {
            Ok(held) => Ticket {
                _held: held,
                has_waited: false,
            },
            Err(_) => Ticket {
                _held: queue.lock_owned().await,
                has_waited: true,
            },
        }
    }

    fn queue_of(&self, conversation: &str) -> Arc<Queue<()>> {
        let mut queues = self
            .by_conversation
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(queue) = queues.get(conversation).and_then(Weak::upgrade) {
            return queue;
        }
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = Arc::default();
        queues.insert(conversation.to_owned(), Arc::downgrade(&queue));
        queue
    }
}
