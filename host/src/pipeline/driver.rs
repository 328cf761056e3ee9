//! A pipeline's own thread: feeds the controller, and passes its commands to the other threads.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::consumer::{Consumer, Order, Queued};
use super::controller::{Command, Controller, Event, Limits, Piece, Positions, Seek};
use super::lane::{Answer, Job, Lane, Payload};
use super::memory::{Gauge, Shares};
use super::plan::Plan;
use super::publisher::Publisher;
use crate::config::Topic;
use crate::kafka::Rebalance;
use crate::observe::{Stats, Throttle};
use crate::schema::{Fault, FaultKind};

const WATCH_EVERY: Duration = Duration::from_secs(2);
const STOP_DEADLINE: Duration = Duration::from_secs(25);
const LEAVE_DEADLINE: Duration = Duration::from_secs(3);

/// Work for the pool of publisher threads.
pub type Task = Box<dyn FnOnce() + Send>;

pub enum Input {
    /// From the consumer with this index.
    Rebalanced(usize, Rebalance),
    Fetched(Queued),
    Interrupted(Seek),
    ReachedEnd(Seek),
    Drained,
    Published(Box<Publisher>, Seek, Result<Piece<Payload>, Fault>),
    /// From the lane with this index.
    Answered(usize, Answer),
    Halt(Fault),
    Stop,
}

/// A pipeline that is ready to run.
pub struct Launch {
    pub topic: Topic,
    pub plan: Arc<Plan>,
    /// Each with the checkpoints that it found.
    pub lanes: Vec<(Lane, Positions)>,
    pub ends: BTreeMap<i32, i64>,
    pub until_caught_up: bool,
    pub budget: usize,
    pub stats: Arc<Stats>,
    pub pool: Sender<Task>,
}

struct LaneHandle {
    jobs: Sender<Job>,
    /// By partition, the lowest checkpoint of its stores, whoever owns the partition.
    stored: BTreeMap<i32, i64>,
    watching: bool,
}

struct Stopping {
    deadline: Instant,
    undrained: usize,
}

struct Driver {
    controller: Controller<Payload>,
    began: Instant,
    inputs: Sender<Input>,
    consumers: Vec<Sender<Order>>,
    lanes: Vec<LaneHandle>,
    /// The consumer of each partition.
    owners: BTreeMap<i32, usize>,
    /// The owned partitions that have not been read to their fixed end.
    unfinished: BTreeSet<i32>,
    fixed_ends: Option<BTreeMap<i32, i64>>,
    live_ends: BTreeMap<i32, i64>,
    queue: VecDeque<Queued>,
    idle_publishers: Vec<Publisher>,
    busy_publishers: usize,
    pool: Sender<Task>,
    stats: Arc<Stats>,
    stopping: Option<Stopping>,
    halt: Option<Fault>,
    warnings: Throttle,
    notices: Throttle,
}

/// Runs until it is told to stop, catches up or halts.
pub fn drive(launch: Launch, inputs: &Sender<Input>, received: &Receiver<Input>) -> Result<(), Fault> {
    let Launch { topic, plan, lanes, ends, until_caught_up, budget, stats, pool } = launch;
    let tuning = topic.tuning;
    let gauge = Gauge::new(Shares::new(budget, &tuning));
    let limits = Limits {
        drain_messages: tuning.max_tx_drain_size,
        drain_bytes: gauge.shares.transaction,
        drain_time: tuning.max_tx_drain_time_ms,
    };
    let mut driver = Driver {
        controller: Controller::new(limits, lanes.len(), 0),
        began: Instant::now(),
        inputs: inputs.clone(),
        consumers: Vec::new(),
        lanes: lanes
            .into_iter()
            .enumerate()
            .map(|(index, (lane, found))| spawn_lane(index, lane, &found, inputs.clone()))
            .collect(),
        owners: BTreeMap::new(),
        unfinished: BTreeSet::new(),
        fixed_ends: until_caught_up.then(|| ends.clone()),
        live_ends: ends,
        queue: VecDeque::new(),
        idle_publishers: (0..tuning.num_publishers).map(|_| Publisher::new(plan.clone())).collect(),
        busy_publishers: 0,
        pool,
        stats,
        stopping: None,
        halt: None,
        warnings: Throttle::new(3, Duration::from_secs(30)),
        notices: Throttle::new(1, Duration::from_secs(30)),
    };
    driver.show_lag();
    if driver.is_caught_up() {
        return Ok(());
    }
    let (alive, all_left) = unbounded::<()>();
    for index in 0..tuning.num_consumers {
        let consumer = Consumer::join(&topic, index, gauge.clone(), inputs.clone())?;
        let ((orders, received), alive) = (unbounded(), alive.clone());
        driver.consumers.push(orders);
        spawn("consumer", move || {
            consumer.run(&received);
            drop(alive);
        });
    }
    let result = driver.run(received);
    drop((driver, alive));
    // Leaving the group lets others take over at once, but needs a broker that answers.
    all_left.recv_timeout(LEAVE_DEADLINE).ok();
    result
}

/// A thread whose log lines say which topic they are about.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    let span = tracing::Span::current();
    std::thread::Builder::new()
        .name(name.into())
        .spawn(move || span.in_scope(work))
        .expect("the system can start a thread");
}

fn spawn_lane(index: usize, mut lane: Lane, found: &Positions, inputs: Sender<Input>) -> LaneHandle {
    let (jobs, received) = unbounded();
    spawn("lane", move || received.iter().for_each(|job| drop(inputs.send(Input::Answered(index, lane.serve(job))))));
    let mut handle = LaneHandle { jobs, stored: BTreeMap::new(), watching: false };
    handle.note(found);
    handle
}

impl LaneHandle {
    fn note(&mut self, positions: &Positions) {
        self.stored.extend(
            positions
                .iter()
                .filter_map(|(&partition, all)| Some((partition, all.iter().map(|position| position.offset).min()?))),
        );
    }
}

impl Driver {
    fn run(&mut self, received: &Receiver<Input>) -> Result<(), Fault> {
        let mut next_watch = Instant::now() + WATCH_EVERY;
        loop {
            let due =
                self.controller.deadline().and_then(|millis| self.began.checked_add(Duration::from_millis(millis)));
            match received.recv_deadline(due.map_or(next_watch, |due| due.min(next_watch))) {
                Ok(input) => self.handle(input),
                Err(_) => self.step(Event::Tick),
            }
            if Instant::now() >= next_watch {
                next_watch = Instant::now() + WATCH_EVERY;
                self.explain_waiting();
                for lane in self.lanes.iter_mut().filter(|lane| !lane.watching && self.stopping.is_none()) {
                    lane.watching = lane.jobs.send(Job::Watch).is_ok();
                }
            }
            self.dispatch();
            let all_decoded = self.queue.is_empty() && self.busy_publishers == 0;
            if all_decoded && matches!(self.stopping, Some(Stopping { undrained: 0, .. })) && self.finish() {
                return self.halt.take().map_or(Ok(()), Err);
            }
            match &self.stopping {
                Some(stopping) if Instant::now() >= stopping.deadline => {
                    let late = format!(
                        "gave up waiting for the last commit after {STOP_DEADLINE:?}; the next run resumes from the checkpoints"
                    );
                    return Err(self.halt.take().unwrap_or_else(|| Fault::halt(late)));
                }
                None if self.fixed_ends.is_some() && self.unfinished.is_empty() && all_decoded => {
                    self.step(Event::Flush)
                }
                _ => {}
            }
        }
    }

    /// With nothing of its own left to load, a run that is to catch up would otherwise wait in silence.
    fn explain_waiting(&self) {
        let waits = self.fixed_ends.is_some() && self.unfinished.is_empty() && self.controller.is_idle();
        if waits && self.stopping.is_none() && self.notices.allows() {
            tracing::info!("waiting for other members of the group to load their partitions, or to time out");
        }
    }

    /// Commits what is left, and says whether that is done.
    fn finish(&mut self) -> bool {
        self.step(Event::Stop);
        self.controller.is_idle()
    }

    fn handle(&mut self, input: Input) {
        match input {
            Input::Rebalanced(consumer, rebalance) => self.rebalance(consumer, rebalance),
            Input::Fetched(queued) => self.queue.push_back(queued),
            Input::Interrupted(seek) => self.step(Event::Interrupted(vec![seek])),
            Input::ReachedEnd(seek) if self.controller.is_current(seek) => {
                self.unfinished.remove(&seek.partition);
            }
            Input::ReachedEnd(_) => {}
            Input::Drained => self.stopping.iter_mut().for_each(|stopping| stopping.undrained -= 1),
            Input::Published(publisher, seek, result) => {
                self.idle_publishers.push(*publisher);
                self.busy_publishers -= 1;
                match result {
                    Ok(piece) => self.step(Event::Decoded(piece)),
                    Err(fault) if fault.kind == FaultKind::Retry => self.retry(&fault, Event::Interrupted(vec![seek])),
                    Err(fault) => self.handle(Input::Halt(fault)),
                }
            }
            Input::Answered(lane, answer) => self.answered(lane, answer),
            Input::Halt(fault) => {
                self.halt.get_or_insert(fault);
                self.queue.clear();
                self.stop();
            }
            Input::Stop => self.stop(),
        }
    }

    fn rebalance(&mut self, consumer: usize, rebalance: Rebalance) {
        match rebalance {
            Rebalance::Assigned(partitions) if partitions.is_empty() => {}
            Rebalance::Assigned(partitions) => {
                tracing::info!("assigned partitions {partitions:?}");
                self.owners.extend(partitions.iter().map(|&partition| (partition, consumer)));
                self.step(Event::Assigned(partitions));
            }
            Rebalance::Revoked(mut partitions) => {
                // Another of this pipeline's consumers may have reported gaining them first.
                partitions.retain(|partition| self.owners.get(partition) == Some(&consumer));
                tracing::info!("revoked partitions {partitions:?}");
                self.owners.retain(|partition, _| !partitions.contains(partition));
                self.unfinished.retain(|partition| !partitions.contains(partition));
                // An order to read may have crossed the consumer's report.
                partitions.iter().for_each(|&partition| _ = self.consumers[consumer].send(Order::Hold(partition)));
                self.step(Event::Revoked(partitions));
            }
        }
    }

    fn answered(&mut self, lane: usize, answer: Answer) {
        let handle = &mut self.lanes[lane];
        handle.watching &= !matches!(answer, Answer::Watched(_));
        match answer {
            Answer::Loaded(seeks, Ok(positions)) => {
                handle.note(&positions);
                self.step(Event::Loaded { lane, seeks, positions });
            }
            Answer::Committed(Ok(Some(positions))) => {
                handle.note(&positions);
                self.step(Event::Committed { lane });
            }
            Answer::Committed(Ok(None)) => {
                tracing::info!(
                    "a checkpoint was moved by another process, so this transaction is undone and reading resumes from there"
                );
                self.step(Event::CommitFailed { lane });
            }
            Answer::Watched(Ok((positions, ends))) => {
                handle.note(&positions);
                self.live_ends = ends;
                self.step(Event::Observed { lane, positions });
            }
            Answer::Loaded(seeks, Err(fault)) if fault.kind == FaultKind::Retry => {
                self.retry(&fault, Event::Interrupted(seeks))
            }
            Answer::Committed(Err(fault)) if fault.kind == FaultKind::Retry => {
                self.retry(&fault, Event::CommitFailed { lane })
            }
            Answer::Watched(Err(fault)) if fault.kind == FaultKind::Retry => self.retry(&fault, Event::Tick),
            Answer::Loaded(_, Err(fault)) | Answer::Committed(Err(fault)) | Answer::Watched(Err(fault)) => {
                self.step(Event::Halted { lane });
                self.handle(Input::Halt(fault));
            }
        }
        self.show_lag();
        if self.is_caught_up() {
            self.stop();
        }
    }

    fn retry(&mut self, fault: &Fault, event: Event<Payload>) {
        if self.warnings.allows() {
            tracing::warn!("{fault}; trying again from the checkpoints");
        }
        self.step(event);
    }

    fn stop(&mut self) {
        if self.stopping.is_none() {
            self.stopping =
                Some(Stopping { deadline: Instant::now() + STOP_DEADLINE, undrained: self.consumers.len() });
            self.consumers.iter().for_each(|consumer| drop(consumer.send(Order::Drain)));
        }
    }

    fn step(&mut self, event: Event<Payload>) {
        let mut commands = Vec::new();
        self.controller.step(self.began.elapsed().as_millis() as u64, event, &mut commands);
        for command in commands {
            match command {
                Command::Load { lane, seeks } => drop(self.lanes[lane].jobs.send(Job::Load(seeks))),
                Command::Commit { lane, transaction } => drop(self.lanes[lane].jobs.send(Job::Commit(transaction))),
                Command::Read { seek, offset } => {
                    let end = self.fixed_ends.as_ref().map(|ends| ends.get(&seek.partition).copied().unwrap_or(0));
                    self.consumers[self.owners[&seek.partition]].send(Order::Read { seek, offset, end }).ok();
                }
                Command::Hold(partition) => {
                    self.unfinished.insert(partition);
                    self.consumers.iter().for_each(|consumer| drop(consumer.send(Order::Hold(partition))));
                }
                Command::Report(offsets) => {
                    for (index, consumer) in self.consumers.iter().enumerate() {
                        let own: Vec<_> = offsets
                            .iter()
                            .copied()
                            .filter(|(partition, _)| self.owners.get(partition) == Some(&index))
                            .collect();
                        (!own.is_empty()).then(|| consumer.send(Order::Report(own)));
                    }
                }
            }
        }
    }

    /// Hands queued chunks to the pool, at most `num-publishers` at a time.
    fn dispatch(&mut self) {
        while let Some(Piece { seek, from, next, messages, payload: (chunk, mut lease), .. }) =
            self.queue.pop_front_if(|_| !self.idle_publishers.is_empty())
        {
            let Some(mut publisher) =
                self.idle_publishers.pop_if(|_| self.controller.is_current(seek) && self.halt.is_none())
            else {
                continue;
            };
            let (inputs, span) = (self.inputs.clone(), tracing::Span::current());
            self.busy_publishers += 1;
            let task = move || {
                let result = span.in_scope(|| publisher.publish(chunk)).map(|published| {
                    let bytes = published.bytes();
                    lease.decoded(bytes);
                    Piece { seek, from, next, messages, bytes, payload: Arc::new((published, lease)) }
                });
                inputs.send(Input::Published(Box::new(publisher), seek, result)).ok();
            };
            self.pool.send(Box::new(task)).ok();
        }
    }

    fn behind(&self, ends: &BTreeMap<i32, i64>) -> u64 {
        let lag = |(partition, end): (&i32, &i64)| {
            self.lanes.iter().map(|lane| end - lane.stored.get(partition).unwrap_or(&0)).max().unwrap_or(0)
        };
        ends.iter().map(|entry| lag(entry).max(0) as u64).sum()
    }

    /// Every partition counts, also those that other processes own.
    fn is_caught_up(&self) -> bool {
        self.fixed_ends.as_ref().is_some_and(|ends| self.behind(ends) == 0)
    }

    fn show_lag(&self) {
        *self.stats.lag.lock() = Some(self.behind(&self.live_ends));
    }
}
