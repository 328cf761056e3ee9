//! Runs every pipeline of a config, each to its own end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, never, select, tick, unbounded};

use super::driver::{Input, Launch, Task, drive, spawn};
use super::lane::Lane;
use super::ledger::Rewind;
use super::plan::Plan;
use super::site::Site;
use super::source::Source;
use crate::config::Topic;
use crate::kafka::Moment;
use crate::observe::{Counts, Progress, Stats};
use crate::schema::{Fault, FaultKind};

/// How long a server may be unreachable at the start. Later it is waited for without end.
const START_PATIENCE: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    pub until_caught_up: bool,
    /// Start as if there were no checkpoints.
    pub reset_offsets: Option<Rewind>,
}

/// How one pipeline ended.
pub struct Report {
    pub name: String,
    pub counts: Counts,
    /// Why it halted, if it did. It has been logged.
    pub halt: Option<anyhow::Error>,
}

/// Returns when all pipelines have ended. A message on `stop` makes them commit and end.
pub fn run(site: &Arc<Site>, options: RunOptions, stop: &Receiver<()>) -> Vec<Report> {
    let topics = &site.config.topics;
    let (pool, tasks) = unbounded::<Task>();
    // A plugin that hangs in one pipeline holds at most that pipeline's publishers, so one more
    // thread keeps the others going.
    let publishers = topics.iter().map(|topic| topic.tuning.num_publishers);
    let threads = (publishers.clone().max().unwrap_or(1) + 1)
        .max(std::thread::available_parallelism().map_or(1, usize::from))
        .min(publishers.sum());
    for tasks in std::iter::repeat_n(tasks, threads) {
        spawn("publisher", move || tasks.iter().for_each(|task| task()));
    }

    let (ended, endings) = unbounded();
    let mut running = Vec::new();
    for (index, topic) in topics.iter().enumerate() {
        let stats = Arc::new(Stats { name: topic.name.clone(), ..Stats::default() });
        let (inputs, received) = unbounded();
        running.push((stats.clone(), inputs.clone()));
        let starter =
            Starter { site: site.clone(), topic: topic.clone(), options, stats, pool: pool.clone(), received };
        let ended = ended.clone();
        tracing::error_span!("topic", name = %topic.name).in_scope(|| {
            spawn("pipeline", move || {
                let halt = starter.start_and_drive(&inputs).err();
                halt.as_ref().inspect(|error| tracing::error!("halted: {error:#}"));
                ended.send((index, halt)).ok();
            });
        });
    }

    let mut display: Vec<_> = running.iter().map(|(stats, _)| Progress::new(stats.clone())).collect();
    let (mut halts, redraw, mut stop) = (Vec::new(), tick(Duration::from_millis(200)), stop.clone());
    while halts.len() < topics.len() {
        select! {
            recv(endings) -> ending => halts.extend(ending),
            recv(redraw) -> _ => display.iter_mut().for_each(Progress::draw),
            recv(stop) -> asked => {
                running.iter().filter(|_| asked.is_ok()).for_each(|(_, inputs)| drop(inputs.send(Input::Stop)));
                stop = never();
            }
        }
    }
    drop(display);
    site.close();
    halts.sort_by_key(|(index, _)| *index);
    let report = |((stats, _), (_, halt)): ((Arc<Stats>, _), _)| Report {
        name: stats.name.clone(),
        counts: *stats.counts.lock(),
        halt,
    };
    running.into_iter().zip(halts).map(report).collect()
}

struct Starter {
    site: Arc<Site>,
    topic: Topic,
    options: RunOptions,
    stats: Arc<Stats>,
    pool: Sender<Task>,
    received: Receiver<Input>,
}

impl Starter {
    fn start_and_drive(mut self, inputs: &Sender<Input>) -> anyhow::Result<()> {
        let (began, mut warned) = (Instant::now(), false);
        let launch = loop {
            let error = match self.prepare() {
                Ok(launch) => break launch,
                Err(error) => error,
            };
            if error.downcast_ref::<Fault>().is_none_or(|fault| fault.kind != FaultKind::Retry)
                || began.elapsed() > START_PATIENCE
            {
                return Err(error);
            }
            if !std::mem::replace(&mut warned, true) {
                tracing::warn!("waiting for a server to answer, for up to {START_PATIENCE:?}");
            }
            // Nothing but a request to stop can arrive yet.
            if self.received.recv_timeout(Duration::from_millis(500)).is_ok() {
                return Ok(());
            }
        };
        Ok(drive(launch, inputs, &self.received)?)
    }

    fn prepare(&mut self) -> anyhow::Result<Launch> {
        let (site, topic) = (&self.site, &self.topic);
        let source = Arc::new(Source::open(topic)?);
        let shapes = site.prepare(topic)?;
        let plan = Arc::new(Plan::new(topic, shapes.clone(), &site.registry)?);
        let ledgers = site.ledgers(&source, shapes.into_iter().enumerate())?;
        let partitions = source.partitions()?;
        if let Some(rewind) = self.options.reset_offsets {
            let offsets = source
                .first_offsets(&partitions, false)?
                .into_iter()
                .map(|(partition, (offset, _))| (partition, offset))
                .collect();
            ledgers.iter().try_for_each(|ledger| ledger.check_rewind(&offsets, rewind))?;
            ledgers.iter().try_for_each(|ledger| ledger.set(&offsets, rewind).map(drop))?;
            tracing::info!("reset the checkpoints to {offsets:?}");
            self.options.reset_offsets = None;
        }
        let ends = source.cluster.offsets_at(source.broker_topic(), &partitions, Moment::Latest)?;
        let mut lanes = Vec::new();
        for ledger in ledgers {
            let mut lane = Lane::new(ledger, plan.clone(), self.stats.clone(), lanes.is_empty());
            let found = lane.resume(&partitions)?;
            lanes.push((lane, found));
        }
        Ok(Launch {
            topic: topic.clone(),
            plan,
            lanes,
            ends,
            until_caught_up: self.options.until_caught_up,
            budget: site.config.memory_budget / site.config.topics.len(),
            stats: self.stats.clone(),
            pool: self.pool.clone(),
        })
    }
}
