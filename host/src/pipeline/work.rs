//! One transaction's messages, numbered from 0, and the writes that any range of them needs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::filler::MISSING_KEY;
use super::fold::{Changes, fold};
use super::plan::{Omit, StorePlan};
use super::publisher::{Published, StoreRows};
use crate::observe::Counts;
use crate::plugin::Reject;
use crate::schema::{Action, Batch, Field, RowMatch, RowRef, Table};

/// Appends keep their order unless their columns change more often than this.
const MAX_APPEND_RUNS: usize = 64;

/// One of a lane's stores.
pub struct Target<'a> {
    /// Its index in the plan.
    pub index: usize,
    pub plan: &'a StorePlan,
    /// Which columns with a default some message has filled. `None` until the store has had a row.
    pub filled: Option<BTreeSet<String>>,
}

pub struct Part<'a> {
    pub published: &'a Published,
    /// The number of its first message.
    pub base: usize,
    /// For each target, how many of its messages that store holds already.
    pub held: Vec<usize>,
}

pub struct Write {
    pub target: usize,
    pub action: Action,
    pub batch: Arc<Batch>,
    /// The `base` of each table of the batch. A table of merged rows has none.
    bases: Arc<[usize]>,
}

impl Write {
    /// The message that a row comes from, unless it was merged from several.
    pub fn message(&self, row: usize) -> Option<usize> {
        let RowRef { table, row } = self.batch.rows[row];
        Some(self.bases.get(table as usize)? + self.batch.tables[table as usize].messages[row as usize] as usize)
    }
}

/// The writes for a range of messages, in the order to make them.
#[derive(Default)]
pub struct Writes {
    pub list: Vec<Write>,
    /// The number of changes that they were folded from.
    changes: usize,
}

impl Writes {
    /// Whether trying the rows one by one is the same as applying the messages one by one.
    pub fn is_literal(&self) -> bool {
        matches!(&self.list[..], [only] if only.batch.rows.len() == self.changes)
    }
}

/// Which columns a store's writes carry in this transaction.
struct Columns {
    written: Vec<usize>,
    /// Those of them that a row leaves out when its message lacks them.
    partial: Vec<usize>,
    keyed: bool,
}

pub struct Work<'a> {
    /// Parents come before their children.
    pub targets: Vec<Target<'a>>,
    pub parts: Vec<Part<'a>>,
    pub rejects: BTreeMap<usize, Reject>,
    /// The keys of `rejects`, for quick look-up.
    rejected: Vec<bool>,
    columns: Vec<Columns>,
}

impl<'a> Work<'a> {
    pub fn new(mut targets: Vec<Target<'a>>, parts: Vec<Part<'a>>) -> Self {
        let columns = targets.iter_mut().map(|target| target.columns(&parts)).collect();
        let messages = parts.last().map_or(0, |part| part.base + part.published.chunk.len());
        let mut work = Self { targets, parts, rejects: BTreeMap::new(), rejected: vec![false; messages], columns };
        work.flaws().into_iter().for_each(|(message, reject)| work.reject(message, reject));
        work
    }

    /// The flaws that matter to a store that does not hold the message yet.
    fn flaws(&self) -> Vec<(usize, Reject)> {
        let mut found = Vec::new();
        for part in &self.parts {
            for flaw in &part.published.flaws {
                let message = flaw.message as usize;
                let is_tombstone = part.published.chunk.value(message).is_none();
                let matters = |(at, target): (usize, &Target<'_>)| {
                    flaw.store.is_none_or(|store| store == target.index)
                        && message >= part.held[at]
                        && (self.columns[at].keyed || !is_tombstone)
                };
                if self.targets.iter().enumerate().any(matters) {
                    found.push((part.base + message, flaw.reject.clone()));
                }
            }
            for (at, target) in self.targets.iter().enumerate().filter(|(at, _)| self.columns[*at].keyed) {
                let table = &part.published.stores[target.index].values;
                for &column in target.plan.shape.key.iter().filter(|&&column| table.columns[column].absent_count() > 0)
                {
                    let reject = || Reject {
                        field: Some(target.plan.shape.columns[column].name.clone()),
                        reason: MISSING_KEY.into(),
                    };
                    let lacking = (0..table.rows())
                        .filter(|&row| table.columns[column].is_absent(row) && table.applies(row, true))
                        .map(|row| table.messages[row] as usize);
                    found.extend(
                        lacking
                            .filter(|&message| message >= part.held[at])
                            .map(|message| (part.base + message, reject())),
                    );
                }
            }
        }
        found
    }

    pub fn messages(&self) -> usize {
        self.rejected.len()
    }

    /// The first reason for a message stands.
    pub fn reject(&mut self, message: usize, reject: Reject) {
        self.rejected[message] = true;
        self.rejects.entry(message).or_insert(reject);
    }

    /// The part that holds a message, and the message's index in its chunk.
    pub fn locate(&self, message: usize) -> (&Part<'a>, usize) {
        let part = &self.parts[self.parts.partition_point(|part| part.base <= message) - 1];
        (part, message - part.base)
    }

    fn changes(&self, at: usize, range: &Range<usize>) -> (Changes, Vec<usize>) {
        let (mut changes, mut bases) = (Changes::default(), Vec::new());
        let first = self.parts.partition_point(|part| part.base <= range.start).saturating_sub(1);
        for part in self.parts[first..].iter().take_while(|part| part.base < range.end) {
            let StoreRows { values, tombstones } = &part.published.stores[self.targets[at].index];
            let wanted = range.start.saturating_sub(part.base).max(part.held[at])..range.end - part.base;
            let start = changes.rows.len();
            for table in [values, tombstones].into_iter().filter(|table| table.rows() > 0) {
                let bound = |message: usize| table.messages.partition_point(|&own| (own as usize) < message);
                let rows = (bound(wanted.start)..bound(wanted.end)).filter(|&row| {
                    !self.rejected[part.base + table.messages[row] as usize]
                        && table.applies(row, self.columns[at].keyed)
                });
                changes.rows.extend(rows.map(|row| RowRef { table: changes.tables.len() as u32, row: row as u32 }));
                changes.tables.push(table.clone());
                bases.push(part.base);
            }
            if tombstones.rows() > 0 {
                changes.rows[start..].sort_by_key(|row| changes.tables[row.table as usize].messages[row.row as usize]);
            }
        }
        (changes, bases)
    }

    /// Parents are written first and deleted last.
    pub fn writes(&self, range: &Range<usize>) -> Writes {
        let (mut first, mut middle, mut last, mut count) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (at, (target, columns)) in self.targets.iter().zip(&self.columns).enumerate() {
            let shape = &target.plan.shape;
            let (mut changes, bases) = self.changes(at, range);
            count += changes.rows.len();
            let types: Vec<_> = shape.columns.iter().map(|column| column.column_type).collect();
            let folded = columns.keyed.then(|| fold(&mut changes, &shape.key, &columns.partial, &types));
            let upserts = std::mem::take(&mut changes.rows);
            let bases: Arc<[usize]> = bases.into();
            let write = |action: Action, columns: &[usize], rows: Vec<RowRef>| {
                let field = |&column: &usize| Field {
                    name: shape.columns[column].name.clone(),
                    column_type: types[column],
                    column,
                };
                let batch = Batch { fields: columns.iter().map(field).collect(), tables: changes.tables.clone(), rows };
                (!batch.rows.is_empty()).then(|| Write {
                    target: at,
                    action,
                    batch: Arc::new(batch),
                    bases: bases.clone(),
                })
            };
            let Some(mut folded) = folded else {
                middle.extend(
                    by_columns(&changes, upserts, columns, true)
                        .into_iter()
                        .filter_map(|(columns, rows)| write(Action::Append, &columns, rows)),
                );
                continue;
            };
            let by = RowMatch {
                columns: shape.key.iter().map(|&column| shape.columns[column].name.clone()).collect(),
                version: None,
            };
            // Where nothing refers to the store, deleting first also frees unique values for the upserts.
            if !self.targets.iter().any(|other| other.plan.shape.parents.contains(&shape.id)) {
                folded.early_deletes.append(&mut folded.deletes);
            }
            first.extend(write(Action::Delete(by.clone()), &shape.key, folded.early_deletes));
            last.extend(write(Action::Delete(by.clone()), &shape.key, folded.deletes));
            let groups = by_columns(&changes, folded.upserts, columns, false);
            middle.extend(
                groups.into_iter().filter_map(|(columns, rows)| write(Action::Upsert(by.clone()), &columns, rows)),
            );
        }
        Writes { list: first.into_iter().rev().chain(middle).chain(last.into_iter().rev()).collect(), changes: count }
    }

    /// What became of the messages before `end`. `rejects` counts all the bad ones.
    pub fn counts(&self, end: usize) -> Counts {
        let mut counts = Counts { rejects: self.rejects.range(..end).count() as u64, ..Counts::default() };
        let mut has_rows = vec![false; end];
        for at in 0..self.targets.len() {
            let (changes, bases) = self.changes(at, &(0..end));
            for RowRef { table, row } in changes.rows {
                let (base, table): (_, &Table) = (bases[table as usize], &changes.tables[table as usize]);
                has_rows[base + table.messages[row as usize] as usize] = true;
                *if table.deletes(row as usize) { &mut counts.deletes } else { &mut counts.rows } += 1;
            }
        }
        for part in self.parts.iter().filter(|part| part.base < end) {
            let new = part.held.iter().copied().min().unwrap_or(0)..part.published.chunk.len().min(end - part.base);
            counts.messages += new.len() as u64;
            counts.header_lines += part.published.header_lines;
            for message in new.filter(|message| !has_rows[part.base + message] && !self.rejected[part.base + message]) {
                *if part.published.chunk.value(message).is_none() {
                    &mut counts.tombstones
                } else {
                    &mut counts.filtered
                } += 1;
            }
        }
        counts
    }
}

impl Target<'_> {
    /// Also notes which columns this transaction fills.
    fn columns(&mut self, parts: &[Part<'_>]) -> Columns {
        let tables =
            || parts.iter().map(|part| &part.published.stores[self.index].values).filter(|table| table.rows() > 0);
        let mut columns = Columns { written: Vec::new(), partial: Vec::new(), keyed: !self.plan.shape.key.is_empty() };
        if tables().next().is_none() && self.filled.is_none() {
            return columns;
        }
        let filled = self.filled.get_or_insert_default();
        for (index, (plan, stored)) in self.plan.columns.iter().zip(&self.plan.shape.columns).enumerate() {
            let present = tables().any(|table| table.columns[index].absent_count() < table.rows());
            if present && plan.omit == Omit::UntilFilled {
                filled.insert(stored.name.clone());
            }
            let written = match plan.omit {
                Omit::Never => true,
                Omit::UntilFilled => filled.contains(&stored.name),
                Omit::Always => present,
            };
            columns.written.extend(written.then_some(index));
            columns.keyed &= written || !self.plan.shape.key.contains(&index);
            if written && plan.omit == Omit::Always && tables().any(|table| table.columns[index].absent_count() > 0) {
                columns.partial.push(index);
            }
        }
        columns
    }
}

/// Groups rows by the columns that they carry.
fn by_columns(
    changes: &Changes,
    rows: Vec<RowRef>,
    columns: &Columns,
    in_order: bool,
) -> Vec<(Vec<usize>, Vec<RowRef>)> {
    if columns.partial.is_empty() {
        return vec![(columns.written.clone(), rows)];
    }
    let lacks = |at: RowRef| columns.partial.iter().copied().filter(move |&column| changes.is_absent(at, column));
    let runs = || {
        rows.chunk_by(|&one, &other| lacks(one).eq(lacks(other))).map(|run| (lacks(run[0]).collect::<Vec<_>>(), run))
    };
    let groups: Vec<(Vec<usize>, Vec<RowRef>)> = if in_order && runs().nth(MAX_APPEND_RUNS).is_none() {
        runs().map(|(lacking, run)| (lacking, run.to_vec())).collect()
    } else {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        runs().for_each(|(lacking, run)| groups.entry(lacking).or_default().extend(run));
        groups.into_iter().collect()
    };
    let carried =
        |lacking: Vec<usize>| columns.written.iter().copied().filter(|column| !lacking.contains(column)).collect();
    groups.into_iter().map(|(lacking, rows)| (carried(lacking), rows)).collect()
}
