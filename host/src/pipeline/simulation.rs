//! Runs several controllers against a model of Kafka and the stores, under seeded faults.
//!
//! After every commit each store must hold exactly the messages below its checkpoint, once each and
//! in order. When the faults end, loading must finish.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;

use super::controller::{
    Command, Controller, Event, Limits, Millis, Piece, Position, Positions, Seek, Transaction, advanced,
};

const SCHEDULES: u64 = 5_000;
const FAULTY_STEPS: usize = 600;
const CALM_STEPS: usize = 60_000;

/// The offsets of a chunk's messages.
type Offsets = Vec<i64>;

/// A rule broken on purpose, to show that the checks would notice.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    None,
    /// Chunks are committed in the order in which they were decoded.
    Ordering,
    /// A commit does not compare the checkpoint.
    Comparison,
    /// A commit does not compare the generation.
    Generation,
    /// Rows are committed before their checkpoint, not with it.
    Atomicity,
    /// A store that is ahead of the others writes what it holds already.
    Skipping,
}

/// One store's part of one partition.
#[derive(Clone)]
struct Shard {
    checkpoint: Position,
    loaded: Offsets,
}

enum Job {
    Load(Vec<Seek>),
    Commit(Transaction<Offsets>),
    Watch,
}

struct Process {
    controller: Controller<Offsets>,
    /// The partitions that it believes are its own. It hears of rebalances late.
    owned: Vec<i32>,
    readings: BTreeMap<i32, (Seek, i64)>,
    decoding: Vec<Piece<Offsets>>,
    jobs: Vec<VecDeque<Job>>,
    answers: Vec<VecDeque<Event<Offsets>>>,
    frozen_until: usize,
}

struct World {
    random: Rng,
    sabotage: Sabotage,
    now: Millis,
    limits: Limits,
    chunk_size: i64,
    queue_size: usize,
    /// How many of 100 calls to a store fail.
    failure_rate: u8,
    /// By partition: the offsets that hold a message, and the end.
    log: Vec<(Offsets, i64)>,
    owners: Vec<usize>,
    /// By lane, partition and store.
    shards: Vec<Vec<Vec<Shard>>>,
    /// Commits whose connection was lost, and which the server may yet carry out.
    orphans: Vec<(usize, Transaction<Offsets>)>,
    processes: Vec<Process>,
}

impl World {
    fn new(seed: u64, sabotage: Sabotage) -> Self {
        let mut random = Rng::with_seed(seed);
        let partition = |random: &mut Rng| {
            let (end, density) = (random.i64(0..80), random.u8(3..=10));
            ((0..end).filter(|_| random.u8(..10) < density).collect::<Offsets>(), end)
        };
        let log: Vec<_> = (0..random.usize(1..=4)).map(|_| partition(&mut random)).collect();
        let lane = |random: &mut Rng| {
            let stores = random.usize(1..=2);
            let mut shard = |(messages, end): &(Offsets, i64)| {
                let offset = if random.u8(..4) == 0 { random.i64(0..=*end) } else { 0 };
                Shard { checkpoint: Position { offset, generation: 0 }, loaded: below(messages, offset).into() }
            };
            log.iter().map(|partition| (0..stores).map(|_| shard(partition)).collect()).collect()
        };
        let mut world = Self {
            shards: (0..random.usize(1..=2)).map(|_| lane(&mut random)).collect(),
            limits: Limits {
                drain_messages: random.usize(1..40),
                drain_bytes: random.usize(10..400),
                drain_time: random.u64(1..3000),
            },
            chunk_size: random.i64(1..10),
            queue_size: random.usize(1..8),
            failure_rate: random.u8(0..30),
            owners: vec![0; log.len()],
            log,
            random,
            sabotage,
            now: 0,
            orphans: Vec::new(),
            processes: Vec::new(),
        };
        world.processes = (0..world.random.usize(1..=3)).map(|_| world.process()).collect();
        world
    }

    fn process(&self) -> Process {
        Process {
            controller: Controller::new(self.limits, self.shards.len(), self.now),
            owned: Vec::new(),
            readings: BTreeMap::new(),
            decoding: Vec::new(),
            jobs: self.shards.iter().map(|_| VecDeque::new()).collect(),
            answers: self.shards.iter().map(|_| VecDeque::new()).collect(),
            frozen_until: 0,
        }
    }

    fn run(mut self) -> Result<(), String> {
        for step in 0..FAULTY_STEPS + CALM_STEPS {
            let index = self.random.usize(..self.processes.len());
            if step < FAULTY_STEPS {
                self.inject_fault(step, index)?;
            } else if step == FAULTY_STEPS {
                self.failure_rate = 0;
            } else if self.shards.iter().all(|lane| {
                lane.iter()
                    .zip(&self.log)
                    .all(|(stores, (_, end))| stores.iter().all(|shard| shard.checkpoint.offset == *end))
            }) {
                return Ok(());
            }
            if self.processes[index].frozen_until <= step {
                self.act(index)?;
            }
        }
        Err("loading did not finish".into())
    }

    fn inject_fault(&mut self, step: usize, index: usize) -> Result<(), String> {
        let partition = self.random.usize(..self.log.len());
        match self.random.u8(..200) {
            0 => self.processes[index] = self.process(),
            1 => self.processes[index].frozen_until = step + self.random.usize(..200),
            2..=5 => self.owners[partition] = index,
            // Someone sets a checkpoint back, and deletes the rows after it.
            6 | 7 => {
                let stores = &mut self.random.choice(&mut self.shards).expect("there is a lane")[partition];
                let shard = self.random.choice(stores).expect("there is a store");
                let offset = if self.random.bool() {
                    shard.checkpoint.offset
                } else {
                    self.random.i64(0..=shard.checkpoint.offset)
                };
                shard.checkpoint = Position { offset, generation: shard.checkpoint.generation + 1 };
                shard.loaded.retain(|&loaded| loaded < offset);
            }
            8 => {
                let seeks = self.processes[index].readings.get(&(partition as i32)).map(|(seek, _)| *seek);
                self.step(index, Event::Interrupted(seeks.into_iter().collect()))?;
            }
            9..30 if let Some((lane, transaction)) = self.orphans.pop() => drop(self.commit(lane, &transaction)?),
            _ => {}
        }
        Ok(())
    }

    fn act(&mut self, index: usize) -> Result<(), String> {
        let lane = self.random.usize(..self.shards.len());
        let process = &mut self.processes[index];
        match self.random.u8(..20) {
            0 => {
                let now: Vec<i32> =
                    (0..self.log.len() as i32).filter(|&partition| self.owners[partition as usize] == index).collect();
                let before = std::mem::replace(&mut process.owned, now.clone());
                process.readings.retain(|partition, _| now.contains(partition));
                self.step(
                    index,
                    Event::Revoked(before.iter().copied().filter(|partition| !now.contains(partition)).collect()),
                )?;
                self.step(
                    index,
                    Event::Assigned(now.into_iter().filter(|partition| !before.contains(partition)).collect()),
                )?;
            }
            // The clock moves only to a deadline that the controller names, so a missing one stalls.
            1 if let Some(deadline) = process.controller.deadline() => {
                self.now = self.now.max(deadline);
                self.step(index, Event::Tick)?;
            }
            2 if process.jobs[lane].is_empty() => process.jobs[lane].push_back(Job::Watch),
            3..8 => self.fetch(index),
            8..12 if !process.decoding.is_empty() => {
                let piece = self.decode(index);
                self.step(index, Event::Decoded(piece))?;
            }
            12..16 if let Some(job) = process.jobs[lane].pop_front() => {
                let answer = self.serve(lane, job)?;
                self.processes[index].answers[lane].push_back(answer);
            }
            16..20 if let Some(answer) = process.answers[lane].pop_front() => self.step(index, answer)?,
            _ => {}
        }
        Ok(())
    }

    fn fetch(&mut self, index: usize) {
        let process = &mut self.processes[index];
        let Some((seek, at)) = self.random.choice(process.readings.values_mut()) else { return };
        let (messages, end) = &self.log[seek.partition as usize];
        if *at < *end && process.decoding.len() < self.queue_size {
            let (from, next) = (*at, (*at + self.random.i64(1..=self.chunk_size)).min(*end));
            let payload = below(messages, next)[below(messages, from).len()..].to_vec();
            process.decoding.push(Piece {
                seek: *seek,
                from,
                next,
                messages: payload.len(),
                bytes: 10 * payload.len(),
                payload,
            });
            *at = next;
        }
    }

    /// Publishers finish in any order.
    fn decode(&mut self, index: usize) -> Piece<Offsets> {
        let decoding = &mut self.processes[index].decoding;
        let finished = self.random.usize(..decoding.len());
        let oldest = decoding.iter().position(|piece| piece.seek == decoding[finished].seek).unwrap_or(finished);
        if self.sabotage == Sabotage::Ordering && oldest != finished {
            let [one, other] = decoding.get_disjoint_mut([oldest, finished]).expect("they differ");
            std::mem::swap(&mut one.payload, &mut other.payload);
            return decoding.remove(oldest);
        }
        decoding.remove(finished)
    }

    fn serve(&mut self, lane: usize, job: Job) -> Result<Event<Offsets>, String> {
        let fails = self.random.u8(..100) < self.failure_rate;
        let positions: Positions = (0..)
            .zip(&self.shards[lane])
            .map(|(partition, stores)| (partition, stores.iter().map(|shard| shard.checkpoint).collect()))
            .collect();
        Ok(match job {
            Job::Load(seeks) if fails => Event::Interrupted(seeks),
            Job::Load(seeks) => Event::Loaded { lane, seeks, positions },
            Job::Watch if fails => Event::Tick,
            Job::Watch => Event::Observed { lane, positions },
            Job::Commit(transaction) if fails => {
                match self.random.u8(..3) {
                    0 if self.sabotage == Sabotage::Atomicity => self.write_rows(lane, &transaction),
                    0 => {}
                    1 => drop(self.commit(lane, &transaction)?),
                    _ => self.orphans.push((lane, transaction)),
                }
                Event::CommitFailed { lane }
            }
            Job::Commit(transaction) if self.commit(lane, &transaction)? => Event::Committed { lane },
            Job::Commit(_) => Event::CommitFailed { lane },
        })
    }

    fn write_rows(&mut self, lane: usize, transaction: &Transaction<Offsets>) {
        for piece in &transaction.pieces {
            let partition = piece.seek.partition;
            for (shard, from) in self.shards[lane][partition as usize].iter_mut().zip(&transaction.from[&partition]) {
                shard.loaded.extend(
                    piece
                        .payload
                        .iter()
                        .filter(|&&offset| offset >= from.offset || self.sabotage == Sabotage::Skipping),
                );
            }
        }
    }

    fn commit(&mut self, lane: usize, transaction: &Transaction<Offsets>) -> Result<bool, String> {
        let same = |stored: Position, from: &Position| match self.sabotage {
            Sabotage::Comparison => true,
            Sabotage::Generation => stored.offset == from.offset,
            _ => stored == *from,
        };
        let stores = |partition: &i32| self.shards[lane][*partition as usize].iter();
        if !transaction
            .from
            .iter()
            .all(|(partition, from)| stores(partition).zip(from).all(|(shard, from)| same(shard.checkpoint, from)))
        {
            return Ok(false);
        }
        self.write_rows(lane, transaction);
        for (partition, to) in
            advanced(&transaction.from, transaction.pieces.iter().map(|piece| (piece.seek.partition, piece.next)))
        {
            for (shard, to) in self.shards[lane][partition as usize].iter_mut().zip(to) {
                if to.generation < std::mem::replace(&mut shard.checkpoint, to).generation {
                    return Err(format!("a commit overrode a reset of partition {partition}"));
                }
                if shard.loaded != below(&self.log[partition as usize].0, to.offset) {
                    return Err(format!("at {to:?}, partition {partition} has loaded {:?}", shard.loaded));
                }
            }
        }
        Ok(true)
    }

    fn step(&mut self, index: usize, event: Event<Offsets>) -> Result<(), String> {
        let (process, mut commands) = (&mut self.processes[index], Vec::new());
        process.controller.step(self.now, event, &mut commands);
        for command in commands {
            match command {
                Command::Load { lane, seeks } => process.jobs[lane].push_back(Job::Load(seeks)),
                Command::Read { seek, offset } => drop(process.readings.insert(seek.partition, (seek, offset))),
                Command::Hold(partition) => drop(process.readings.remove(&partition)),
                Command::Commit { lane, transaction } => {
                    if transaction.pieces.iter().rev().skip(1).map(|piece| piece.messages).sum::<usize>()
                        >= self.limits.drain_messages
                    {
                        return Err("a transaction grew past its size".into());
                    }
                    process.jobs[lane].push_back(Job::Commit(transaction));
                }
                Command::Report(offsets) => {
                    let is_behind =
                        |shard: &Shard, offset| shard.checkpoint.generation == 0 && shard.checkpoint.offset < offset;
                    if offsets.iter().any(|&(partition, offset)| {
                        self.shards
                            .iter()
                            .flat_map(|lane| &lane[partition as usize])
                            .any(|shard| is_behind(shard, offset))
                    }) {
                        return Err(format!("the group was told {offsets:?}, which a store has not reached"));
                    }
                }
            }
        }
        Ok(())
    }
}

fn below(offsets: &[i64], bound: i64) -> &[i64] {
    &offsets[..offsets.partition_point(|&offset| offset < bound)]
}

fn first_failure(sabotage: Sabotage) -> Option<String> {
    (0..SCHEDULES).find_map(|seed| World::new(seed, sabotage).run().err().map(|why| format!("seed {seed}: {why}")))
}

#[test]
fn every_schedule_loads_each_message_once_in_order_and_finishes() {
    assert_eq!(first_failure(Sabotage::None), None);
}

#[test]
fn the_checks_notice_each_broken_rule() {
    for sabotage in
        [Sabotage::Ordering, Sabotage::Comparison, Sabotage::Generation, Sabotage::Atomicity, Sabotage::Skipping]
    {
        let failure = first_failure(sabotage).unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(failure.contains("has loaded") || failure.contains("overrode"), "{sabotage:?}: {failure}");
    }
}
