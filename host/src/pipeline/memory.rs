//! A pipeline's share of the memory budget, and the gauge that holds its consumers to it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::config::Tuning;

/// Larger chunks fall out of the processor's cache, and decode more slowly.
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Shares {
    /// For each consumer's Kafka client.
    pub prefetch: usize,
    pub chunk_bytes: usize,
    pub chunk_messages: usize,
    /// One transaction commits while the next gathers, so each gets under half of `held`.
    pub transaction: usize,
    queue_bytes: usize,
    queue_messages: usize,
    /// For all chunks, from fetching to committing.
    held: usize,
}

impl Shares {
    pub fn new(budget: usize, tuning: &Tuning) -> Self {
        // The rest is for the clients, the indexes of an open transaction, and the allocator's slack.
        let held = budget / 2;
        Self {
            prefetch: budget / 6 / tuning.num_consumers,
            chunk_bytes: CHUNK_BYTES.min(held / 32),
            chunk_messages: tuning.publish_chunk_size.min(tuning.publish_queue_capacity).min(tuning.max_tx_drain_size),
            transaction: held / 5 * 2,
            queue_bytes: (held / 16).min(CHUNK_BYTES * 4 * tuning.num_publishers),
            queue_messages: tuning.publish_queue_capacity,
            held,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Amounts {
    held: usize,
    queue_bytes: usize,
    queue_messages: usize,
}

pub struct Gauge {
    pub shares: Shares,
    used: Mutex<Amounts>,
    freed: Condvar,
}

impl Gauge {
    pub fn new(shares: Shares) -> Arc<Self> {
        Arc::new(Self { shares, used: Mutex::default(), freed: Condvar::new() })
    }

    /// How many more messages the queue takes. Waits a while if that is none.
    pub fn room(&self, wait: Duration) -> usize {
        let room = |used: &Amounts| match used.held < self.shares.held && used.queue_bytes < self.shares.queue_bytes {
            true => self.shares.queue_messages.saturating_sub(used.queue_messages),
            false => 0,
        };
        let mut used = self.used.lock();
        self.freed.wait_while_for(&mut used, |used| room(used) == 0, wait);
        room(&used)
    }

    /// Counts a chunk that joins the queue.
    pub fn lease(self: &Arc<Self>, messages: usize, bytes: usize) -> Lease {
        let mut lease = Lease { gauge: self.clone(), amounts: Amounts::default() };
        lease.set(Amounts { held: bytes, queue_bytes: bytes, queue_messages: messages });
        lease
    }
}

/// A chunk's part of the gauge, until it is dropped.
pub struct Lease {
    gauge: Arc<Gauge>,
    amounts: Amounts,
}

impl Lease {
    /// The chunk has left the queue, and now holds so much.
    pub fn decoded(&mut self, bytes: usize) {
        self.set(Amounts { held: bytes, ..Amounts::default() });
    }

    fn set(&mut self, new: Amounts) {
        let old = std::mem::replace(&mut self.amounts, new);
        let mut used = self.gauge.used.lock();
        used.held = used.held + new.held - old.held;
        used.queue_bytes = used.queue_bytes + new.queue_bytes - old.queue_bytes;
        used.queue_messages = used.queue_messages + new.queue_messages - old.queue_messages;
        self.gauge.freed.notify_all();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.set(Amounts::default());
    }
}
