//! A consumer thread: keeps its place in the group, and cuts what it fetches into chunks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::controller::{Piece, Seek};
use super::driver::Input;
use super::memory::{Gauge, Lease};
use crate::config::Topic;
use crate::kafka::{Chunk, Fetched, Fetcher, Member, Rebalance};
use crate::observe::Throttle;
use crate::schema::{Fault, FaultKind};

/// How long a message waits for others to join its chunk.
const LINGER: Duration = Duration::from_millis(10);
/// How long the thread goes without looking at its orders and its group.
const TURN: Duration = Duration::from_millis(20);

/// The consumer leaves the group when its orders end.
pub enum Order {
    /// Read from `offset`, and up to `end` if there is one.
    Read {
        seek: Seek,
        offset: i64,
        end: Option<i64>,
    },
    Hold(i32),
    Report(Vec<(i32, i64)>),
    /// Hand over what has been fetched, and fetch no more.
    Drain,
}

pub type Queued = Piece<(Arc<Chunk>, Lease)>;

struct Reading {
    seek: Seek,
    /// The offsets that `chunk` covers.
    from: i64,
    next: i64,
    end: i64,
    chunk: Chunk,
}

/// The open chunk of each partition.
struct Cutter {
    readings: BTreeMap<i32, Reading>,
    gauge: Arc<Gauge>,
    inputs: Sender<Input>,
    /// Partitions whose fetching is to stop.
    ended: Vec<i32>,
}

impl Cutter {
    #[inline]
    fn take(&mut self, partition: i32, fetched: Fetched<'_>) {
        let Some(reading) = self.readings.get_mut(&partition) else { return };
        let shares = &self.gauge.shares;
        match fetched {
            Fetched::Record(record) if record.offset < reading.next => return,
            Fetched::Record(record) if record.offset < reading.end => {
                reading.chunk.push(&record);
                reading.next = record.offset + 1;
                if reading.chunk.len() >= shares.chunk_messages || reading.chunk.used_bytes() >= shares.chunk_bytes {
                    reading.cut(&self.gauge, &self.inputs);
                }
            }
            Fetched::Record(_) => reading.next = reading.end,
            Fetched::End(offset) => reading.next = reading.next.max(offset.min(reading.end)),
            Fetched::OutOfRange | Fetched::Failed(_) => return self.end(partition, Input::Interrupted),
        }
        if reading.next >= reading.end {
            self.end(partition, Input::ReachedEnd);
        }
    }

    fn end(&mut self, partition: i32, why: fn(Seek) -> Input) {
        if let Some(mut reading) = self.readings.remove(&partition) {
            reading.cut(&self.gauge, &self.inputs);
            self.inputs.send(why(reading.seek)).ok();
            self.ended.push(partition);
        }
    }

    fn cut_all(&mut self) {
        self.readings.values_mut().for_each(|reading| reading.cut(&self.gauge, &self.inputs));
    }

    /// The messages and bytes of the open chunks, if any chunk covers an offset.
    fn open(&self) -> Option<(usize, usize)> {
        let open = self.readings.values().filter(|reading| reading.next > reading.from);
        open.map(|reading| (reading.chunk.len(), reading.chunk.used_bytes()))
            .reduce(|sum, one| (sum.0 + one.0, sum.1 + one.1))
    }
}

impl Reading {
    fn cut(&mut self, gauge: &Arc<Gauge>, inputs: &Sender<Input>) {
        if self.next == self.from {
            // An idle partition keeps no buffer.
            self.chunk = self.chunk.successor();
            return;
        }
        let successor = self.chunk.successor();
        let mut chunk = std::mem::replace(&mut self.chunk, successor);
        chunk.shrink();
        let (messages, bytes) = (chunk.len(), chunk.bytes());
        let payload = (Arc::new(chunk), gauge.lease(messages, bytes));
        let from = std::mem::replace(&mut self.from, self.next);
        inputs.send(Input::Fetched(Piece { seek: self.seek, from, next: self.next, messages, bytes, payload })).ok();
    }
}

pub struct Consumer {
    index: usize,
    topic: Arc<str>,
    member: Member,
    fetcher: Fetcher,
    cutter: Cutter,
    draining: bool,
    warnings: Throttle,
}

impl Consumer {
    pub fn join(topic: &Topic, index: usize, gauge: Arc<Gauge>, inputs: Sender<Input>) -> Result<Self, Fault> {
        Ok(Self {
            index,
            topic: topic.broker_topic.as_str().into(),
            fetcher: Fetcher::new(topic, gauge.shares.prefetch)?,
            member: Member::join(topic, index)?,
            cutter: Cutter { readings: BTreeMap::new(), gauge, inputs, ended: Vec::new() },
            draining: false,
            warnings: Throttle::new(1, Duration::from_secs(30)),
        })
    }

    pub fn run(mut self, orders: &Receiver<Order>) {
        let (mut polled, mut opened) = (Instant::now(), Instant::now());
        loop {
            let idle = self.draining || self.cutter.readings.is_empty();
            let turn = match orders.recv_timeout(if idle { TURN } else { Duration::ZERO }) {
                Ok(order) => self.obey(order),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) if idle || polled.elapsed() >= TURN => {
                    polled = Instant::now();
                    self.follow_group()
                }
                Err(RecvTimeoutError::Timeout) => Ok(()),
            };
            let turn = turn.and_then(|()| {
                if idle || self.draining || !orders.is_empty() { Ok(()) } else { self.fetch(&mut opened) }
            });
            if let Err(fault) = turn {
                self.cutter.readings.clear();
                self.cutter.inputs.send(Input::Halt(fault)).ok();
            }
        }
    }

    fn obey(&mut self, order: Order) -> Result<(), Fault> {
        match order {
            Order::Read { .. } if self.draining => {}
            Order::Read { seek, offset, end: Some(end) } if offset >= end => {
                drop(self.cutter.inputs.send(Input::ReachedEnd(seek)))
            }
            Order::Read { seek, offset, end } => {
                let chunk = Chunk::new(self.topic.clone(), seek.partition);
                self.cutter.readings.insert(
                    seek.partition,
                    Reading { seek, from: offset, next: offset, end: end.unwrap_or(i64::MAX), chunk },
                );
                self.fetcher.start(seek.partition, offset)?;
            }
            Order::Hold(partition) => {
                self.cutter.readings.remove(&partition);
                self.fetcher.stop(partition)?;
            }
            Order::Report(offsets) => self.member.report(&offsets),
            Order::Drain => {
                self.draining = true;
                self.cutter.cut_all();
                self.cutter.inputs.send(Input::Drained).ok();
            }
        }
        Ok(())
    }

    fn follow_group(&mut self) -> Result<(), Fault> {
        self.fetcher.serve_events();
        for rebalance in self.member.poll()? {
            if let Rebalance::Revoked(partitions) = &rebalance {
                partitions.iter().try_for_each(|&partition| self.obey(Order::Hold(partition)))?;
            }
            self.cutter.inputs.send(Input::Rebalanced(self.index, rebalance)).ok();
        }
        Ok(())
    }

    /// While the queue is full nothing is read, and the client stops prefetching at its own limit.
    fn fetch(&mut self, opened: &mut Instant) -> Result<(), Fault> {
        let open = self.cutter.open();
        let (open_messages, open_bytes) = open.unwrap_or_default();
        let wait = if open.is_some() { LINGER.saturating_sub(opened.elapsed()) } else { TURN };
        let room = self.cutter.gauge.room(wait).saturating_sub(open_messages);
        if open.is_some()
            && (room == 0 || wait < Duration::from_millis(1) || open_bytes > 4 * self.cutter.gauge.shares.chunk_bytes)
        {
            self.cutter.cut_all();
            return Ok(());
        }
        let mut halt = None;
        if room > 0 {
            self.fetcher.read(room, wait, |partition, fetched| match fetched {
                // The client tries again by itself.
                Fetched::Failed(fault) if fault.kind == FaultKind::Retry => {
                    if self.warnings.allows() {
                        tracing::warn!("fetching from topic {}: {fault}", self.topic);
                    }
                }
                Fetched::Failed(fault) => {
                    self.cutter.take(partition, Fetched::Failed(fault.clone()));
                    halt = Some(fault);
                }
                fetched => self.cutter.take(partition, fetched),
            });
        }
        if open.is_none() {
            *opened = Instant::now();
        }
        self.cutter.ended.drain(..).try_for_each(|partition| self.fetcher.stop(partition))?;
        halt.map_or(Ok(()), Err)
    }
}
