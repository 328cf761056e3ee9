//! Decides when a block has run for long enough.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::config::Stops;
use crate::kafka::Partition;

/// How long a busy block is given before its silence is judged again.
const GRACE: Duration = Duration::from_millis(250);

/// Lets a block's consumers read so many messages between them. One that is read again counts once.
pub struct Quota(Mutex<Allowance>);

struct Allowance {
    left: usize,
    /// The offset after the last message that has been counted.
    marks: BTreeMap<Partition, i64>,
}

pub enum Admission {
    Granted,
    Last,
    Refused,
}

impl Quota {
    pub fn new(messages: usize) -> Self {
        Self(Mutex::new(Allowance { left: messages, marks: BTreeMap::new() }))
    }

    pub fn admit(&self, partition: Partition, offset: i64) -> Admission {
        let mut allowance = self.0.lock();
        if allowance.marks.get(&partition).is_some_and(|mark| offset < *mark) {
            return Admission::Granted;
        }
        let Some(left) = allowance.left.checked_sub(1) else { return Admission::Refused };
        allowance.left = left;
        allowance.marks.insert(partition, offset + 1);
        if left == 0 { Admission::Last } else { Admission::Granted }
    }

    /// By partition, how far a stream has to be stored to hold every message that was admitted.
    pub fn ends(&self, stream: usize) -> BTreeMap<i32, i64> {
        let allowance = self.0.lock();
        allowance.marks.iter().filter(|((own, _), _)| *own == stream).map(|((_, id), mark)| (*id, *mark)).collect()
    }
}

pub enum Verdict {
    GoOn,
    /// Commit what there is, so that the silence can be judged.
    Flush,
    Stop(String),
    Fail(String),
}

/// The stops that go by the clock.
pub struct Timers {
    stops: Stops,
    began: Instant,
    quiet_since: Instant,
    not_before: Instant,
}

impl Timers {
    pub fn new(stops: Stops, began: Instant) -> Self {
        Self { stops, began, quiet_since: began, not_before: began }
    }

    pub fn heard(&mut self, now: Instant) {
        self.quiet_since = now;
    }

    /// No stop applies while a block is starting: one that cannot start must fail.
    pub fn postpone(&mut self, now: Instant) {
        (self.quiet_since, self.not_before) = (now, now + GRACE);
    }

    pub fn deadline(&self) -> Option<Instant> {
        let quiet = [self.stops.idle_timeout, self.stops.consumer_timeout].into_iter().flatten();
        let due =
            quiet.map(|limit| self.quiet_since + limit).chain(self.stops.max_duration.map(|limit| self.began + limit));
        due.min().map(|when| when.max(self.not_before))
    }

    /// `is_busy` is whether any message is on its way to a store, and `is_behind` whether any is still to be read.
    pub fn judge(&mut self, now: Instant, is_busy: bool, is_behind: bool) -> Verdict {
        let passed = |limit: Option<Duration>, since: Instant| limit.filter(|limit| now >= since + *limit);
        self.not_before = now + GRACE;
        if let Some(limit) = passed(self.stops.max_duration, self.began) {
            return Verdict::Stop(format!("it has run for its `max-duration` of {limit:?}"));
        }
        match (passed(self.stops.idle_timeout, self.quiet_since), passed(self.stops.consumer_timeout, self.quiet_since))
        {
            _ if is_busy => Verdict::Flush,
            (Some(limit), _) if !is_behind => {
                Verdict::Stop(format!("no message came in its `idle-timeout` of {limit:?}"))
            }
            (_, Some(limit)) => Verdict::Fail(format!(
                "no message came in the `consumer-timeout` of {limit:?}; check the producers and the broker, or raise it"
            )),
            _ => Verdict::GoOn,
        }
    }
}

#[test]
fn a_message_that_is_read_again_counts_once() {
    let quota = Quota::new(3);
    let admitted: String = [(0, 5), (0, 7), (0, 5), (0, 7), (1, 0), (0, 7), (0, 8), (2, 0)]
        .map(|(partition, offset)| match quota.admit((0, partition), offset) {
            Admission::Granted => 'y',
            Admission::Last => 'L',
            Admission::Refused => 'n',
        })
        .iter()
        .collect();
    assert_eq!((admitted.as_str(), quota.ends(0), quota.ends(1)), ("yyyyLynn", [(0, 8), (1, 1)].into(), [].into()));
}
