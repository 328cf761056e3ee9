//! Folds a store's changes into as few writes as give the result of applying them one by one.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::schema::{Cell, Checked, ColumnBuilder, ColumnType, RowRef, Table};

/// One store's changes, in order.
#[derive(Default)]
pub struct Changes {
    pub tables: Vec<Arc<Table>>,
    pub rows: Vec<RowRef>,
}

impl Changes {
    #[inline]
    fn deletes(&self, at: RowRef) -> bool {
        self.tables[at.table as usize].deletes(at.row as usize)
    }

    #[inline]
    pub fn is_absent(&self, at: RowRef, column: usize) -> bool {
        self.tables[at.table as usize].columns[column].is_absent(at.row as usize)
    }

    #[inline]
    fn cells(&self, at: RowRef, column: usize) -> impl Iterator<Item = Cell<'_>> {
        let column = &self.tables[at.table as usize].columns[column];
        column.slots(at.row as usize).map(|slot| column.cell(slot))
    }

    fn hash_key(&self, at: RowRef, key: &[usize], mut hasher: impl Hasher) -> u64 {
        for cell in key.iter().flat_map(|&column| self.cells(at, column)) {
            match cell {
                Cell::Null => {}
                Cell::Bool(value) => value.hash(&mut hasher),
                Cell::Int32(value) => value.hash(&mut hasher),
                Cell::Int64(value) => value.hash(&mut hasher),
                Cell::Int128(value) => value.hash(&mut hasher),
                // Adding zero turns -0 into 0, which it equals.
                Cell::Float32(value) => (value + 0.0).to_bits().hash(&mut hasher),
                Cell::Float64(value) => (value + 0.0).to_bits().hash(&mut hasher),
                Cell::Bytes(bytes) => bytes.hash(&mut hasher),
                Cell::Text(text) => text.hash(&mut hasher),
            }
        }
        hasher.finish()
    }

    fn same_key(&self, one: RowRef, other: RowRef, key: &[usize]) -> bool {
        key.iter().all(|&column| self.cells(one, column).eq(self.cells(other, column)))
    }
}

/// Each list is in the order of its keys' last changes.
#[derive(Default)]
pub struct Folded {
    /// Keys that are deleted and then written again. They go first, so that nothing old survives.
    pub early_deletes: Vec<RowRef>,
    pub upserts: Vec<RowRef>,
    pub deletes: Vec<RowRef>,
}

/// What has happened to one key.
#[derive(Clone)]
struct History {
    last: RowRef,
    delete: Option<RowRef>,
    /// For columns that `last` lacks, the earlier rows that have them.
    kept: Vec<(usize, RowRef)>,
}

/// `partial` are the columns where an absent cell keeps the value before it. Rows made of several
/// messages' cells go into a new table at the end of `changes.tables`.
pub fn fold(changes: &mut Changes, key: &[usize], partial: &[usize], types: &[ColumnType]) -> Folded {
    let state = foldhash::fast::RandomState::default();
    let hash = |at: RowRef| changes.hash_key(at, key, state.build_hasher());
    // By change: the history of its key, if it is the last change to that key.
    let mut histories: Vec<Option<History>> = Vec::with_capacity(changes.rows.len());
    let mut latest: HashTable<u32> = HashTable::with_capacity(changes.rows.len());
    for (index, &at) in changes.rows.iter().enumerate() {
        let row_of = |index: &u32| changes.rows[*index as usize];
        let before =
            match latest.entry(hash(at), |other| changes.same_key(at, row_of(other), key), |other| hash(row_of(other)))
            {
                Entry::Occupied(mut entry) => {
                    histories[std::mem::replace(entry.get_mut(), index as u32) as usize].take()
                }
                Entry::Vacant(entry) => {
                    entry.insert(index as u32);
                    None
                }
            };
        let mut history =
            History { last: at, delete: before.as_ref().and_then(|before| before.delete), kept: Vec::new() };
        if changes.deletes(at) {
            history.delete = Some(at);
        } else if let Some(before) = before.filter(|before| !changes.deletes(before.last)) {
            let source = |column| match changes.is_absent(before.last, column) {
                true => before.kept.iter().find(|(kept, _)| *kept == column).copied(),
                false => Some((column, before.last)),
            };
            history.kept =
                partial.iter().copied().filter(|&column| changes.is_absent(at, column)).filter_map(source).collect();
        }
        histories.push(Some(history));
    }

    let (mut folded, mut merged) = (Folded::default(), Vec::new());
    for history in histories.into_iter().flatten() {
        if history.delete == Some(history.last) {
            folded.deletes.push(history.last);
            continue;
        }
        folded.early_deletes.extend(history.delete);
        if history.kept.is_empty() {
            folded.upserts.push(history.last);
        } else {
            folded.upserts.push(RowRef { table: changes.tables.len() as u32, row: merged.len() as u32 });
            merged.push(history);
        }
    }
    if !merged.is_empty() {
        let table = merge(changes, &merged, types);
        changes.tables.push(Arc::new(table));
    }
    folded
}

fn merge(changes: &Changes, histories: &[History], types: &[ColumnType]) -> Table {
    let column = |(column, &column_type): (usize, &ColumnType)| {
        let mut builder = ColumnBuilder::new(column_type, histories.len());
        for history in histories {
            let at = history.kept.iter().find(|(kept, _)| *kept == column).map_or(history.last, |(_, at)| *at);
            changes.tables[at.table as usize].columns[column].copy_row(at.row as usize, &mut builder);
        }
        Checked::from(builder).column
    };
    Table {
        columns: types.iter().enumerate().map(column).collect(),
        messages: vec![0; histories.len()],
        actions: Vec::new(),
    }
}
