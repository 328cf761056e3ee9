//! Runs a plugin over many items so that a failure costs only the item at fault.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::instance::Failure;
use crate::schema::{Fault, FaultKind};

/// A plugin that times out on this many single items in a row is taken to be broken.
const MAX_TIMEOUTS_IN_A_ROW: u32 = 5;
/// What one call returns is kept until the commit, so it may be at most so many times the size of
/// its messages, or else this many bytes. The host goes down to one message before it refuses more.
const MAX_GROWTH: usize = 64;
const ALWAYS_ALLOWED_BYTES: usize = 32 << 20;

/// Why one call gave no result.
pub enum Miss {
    Failed(Failure),
    Said(Fault),
}

impl Miss {
    pub fn malformed(why: String) -> Self {
        Self::Failed(Failure::Trap(format!("returned a malformed result: {why}")))
    }
}

pub fn check_size(bytes: usize, given: impl Fn() -> usize) -> Result<(), Miss> {
    if bytes <= ALWAYS_ALLOWED_BYTES || bytes / MAX_GROWTH <= given() {
        return Ok(());
    }
    Err(Miss::Failed(Failure::Trap(format!(
        "returned {} MiB for {} bytes; the limit is {} MiB or {MAX_GROWTH} times the message",
        bytes >> 20,
        given(),
        ALWAYS_ALLOWED_BYTES >> 20
    ))))
}

/// A plugin that cannot start is no message's fault.
pub fn start_fault(miss: Miss) -> Fault {
    match miss {
        Miss::Failed(failure) => Fault::halt(format!("on starting, it {failure}")),
        Miss::Said(fault) if fault.kind == FaultKind::Retry => fault,
        Miss::Said(fault) => Fault::halt(fault.message),
    }
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Fault> for Miss {
    fn from(fault: Fault) -> Self {
        Self::Said(fault)
    }
}

/// What a run gave: the results of ranges in order, and the items at fault with their reasons.
pub type Narrowed<T> = (Vec<T>, Vec<(usize, String)>);

pub struct Narrowing {
    plugin: String,
    timeout: Duration,
    /// How many items a call gets. Lowered for a plugin that is slow.
    step: usize,
    timeouts_in_a_row: u32,
}

impl Narrowing {
    pub fn new(plugin: &super::Plugin) -> Self {
        Self { plugin: plugin.name.clone(), timeout: plugin.settings.timeout, step: usize::MAX, timeouts_in_a_row: 0 }
    }

    /// After a trap it halves the range. After a timeout it goes through that range one item at a
    /// time, since each halving would cost another timeout.
    pub fn run<T>(
        &mut self,
        items: usize,
        mut call: impl FnMut(Range<usize>) -> Result<T, Miss>,
    ) -> Result<Narrowed<T>, Fault> {
        let (mut results, mut culprits) = (Vec::new(), Vec::new());
        let (mut start, mut singly_until) = (0, 0);
        // The ends of the halves that are still to do, the nearest last.
        let mut ends = vec![items];
        while start < items {
            ends.retain(|&end| end > start);
            let step = if start < singly_until { 1 } else { self.step };
            let range = start..ends.last().map_or(items, |&end| end.min(start.saturating_add(step)));
            let began = Instant::now();
            let reason = match call(range.clone()) {
                Ok(result) => {
                    self.timeouts_in_a_row = 0;
                    self.pace(range.len(), began.elapsed());
                    results.push(result);
                    start = range.end;
                    continue;
                }
                Err(Miss::Said(fault)) if fault.kind != FaultKind::Row => {
                    return Err(fault.within(format_args!("plugin `{}`", self.plugin)));
                }
                Err(Miss::Failed(Failure::Timeout(_))) if range.len() > 1 => {
                    singly_until = range.end;
                    continue;
                }
                Err(_) if range.len() > 1 => {
                    ends.push(start + range.len() / 2);
                    continue;
                }
                Err(Miss::Said(fault)) => format!("plugin `{}`: {fault}", self.plugin),
                Err(Miss::Failed(failure)) => {
                    self.timeouts_in_a_row += u32::from(matches!(failure, Failure::Timeout(_)));
                    format!("plugin `{}` {failure}", self.plugin)
                }
            };
            if self.timeouts_in_a_row >= MAX_TIMEOUTS_IN_A_ROW {
                return Err(Fault::halt(format!(
                    "{reason} on {MAX_TIMEOUTS_IN_A_ROW} messages in a row; fix it, or raise its `timeout`"
                )));
            }
            culprits.push((start, reason));
            start += 1;
        }
        Ok((results, culprits))
    }

    /// Aims for calls that take a quarter of the timeout.
    fn pace(&mut self, items: usize, took: Duration) {
        self.step = ((items as f64 * self.timeout.as_secs_f64() / 4.0 / took.as_secs_f64().max(1e-9)) as usize).max(1);
    }
}
