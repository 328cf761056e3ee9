//! `evolve = "add-columns"`, and the type changes that a connection which follows schemas halts on.

use penstock_cast::loose_name;

use super::asking::find_column;
use super::creation::{check_names, members, nullable};
use super::publisher::{Published, Publisher};
use super::site::Site;
use crate::config::{DeclaredColumn, Store};
use crate::plugin::Decoder;
use crate::schema::Fault;

/// A column to add, with its store's index among the topic's channels.
pub type Addition = (usize, DeclaredColumn);

/// Looks at a chunk's new fields and misfits. If it returns any column, the chunk must be read
/// again once they have been added.
pub fn review(site: &Site, publisher: &mut Publisher, published: &mut Published) -> Result<Vec<Addition>, Fault> {
    let plan = publisher.plan.clone();
    let mut additions = Vec::new();
    for (index, store) in plan.stores.iter().enumerate() {
        let (Some(settings), Some(root)) = (site.settings(&store.store), &store.root) else { continue };
        let (chunk, name) = (&published.chunk, &store.store.name);
        let is_own =
            |flaw: &&mut super::publisher::Flaw| flaw.store == Some(index) && (settings.creates || settings.evolves);
        for flaw in published.flaws.iter_mut().filter(is_own) {
            let Some(column) = flaw.reject.field.as_ref().and_then(|field| find_column(&store.shape, field)) else {
                continue;
            };
            let (stored, is_tombstone) = (&store.shape.columns[column], chunk.value(flaw.message as usize).is_none());
            if is_tombstone || !plan.values.can_survey() {
                continue;
            }
            let survey = publisher.values.survey(chunk, &[flaw.message])?;
            let field = members(&survey, root).find(|(name, _)| loose_name(name) == loose_name(&stored.name));
            let given = field
                .filter(|(_, field)| field.declared && field.filled > 0)
                .and_then(|(_, field)| field.column_type());
            if let Some(given) = given.filter(|given| stored.column_type.widen(*given) != stored.column_type) {
                flaw.halts = true;
                flaw.reject.reason = format!(
                    "column `{}` of store `{name}` is {}, and the schema now gives {given}: {}; change the column's type",
                    stored.name, stored.column_type, flaw.reject.reason
                );
                break;
            }
        }
        if !settings.evolves || published.unused_fields.is_empty() {
            continue;
        }
        let mut good = chunk.having(false);
        good.retain(|message| published.flaws.binary_search_by_key(message, |flaw| flaw.message).is_err());
        good.retain(|&message| {
            published.stores[index].values.rows_of(message).any(|row| published.stores[index].values.applies(row, true))
        });
        let survey = publisher.values.survey(chunk, &good)?;
        let old: Vec<_> = store.shape.columns.iter().map(|column| column.name.as_str()).collect();
        let unused =
            members(&survey, root).filter(|(_, field)| published.unused_fields.contains(&field.path.join(".")));
        let new: Vec<_> = unused.filter(|(name, _)| !old.contains(name)).collect();
        if !new.is_empty() {
            let names: Vec<_> = new.iter().map(|(name, _)| *name).collect();
            check_names(&old, &names, settings.max_columns)
                .map_err(|problem| Fault::halt(format!("cannot add a column to store `{name}`: {problem}")))?;
            additions.extend(new.iter().map(|(name, field)| (index, nullable(name, field.column_type()))));
        }
        // An instance names each field once, and here that may have been for a message left out.
        if good.len() < chunk.having(false).len() {
            publisher.values = Decoder::new(plan.values.clone());
        }
    }
    Ok(additions)
}

/// Adds columns to a store that exists, and returns its declaration with all that it has gained.
pub fn evolve(site: &Site, store: &Store, added: &[&DeclaredColumn]) -> Result<Store, Fault> {
    let whole = Store { columns: Vec::new(), ..store.clone() };
    let shape = site.connection(store)?.with([], |sink| {
        sink.describe(&whole)?;
        added.iter().try_for_each(|column| sink.add_column(&store.name, column))?;
        sink.describe(&whole)?.ok_or_else(|| Fault::halt(format!("the table {} no longer exists", store.table)))
    });
    let shape = shape.map_err(|fault| fault.within(format_args!("store `{}`", store.name)))?;
    if let Some(lacking) = added.iter().find(|column| find_column(&shape, &column.name).is_none()) {
        return Err(Fault::halt(format!(
            "store `{}` has a column `{}` that cannot be written",
            store.name, lacking.name
        )));
    }
    let mut columns = store.columns.clone();
    if !columns.is_empty() {
        let is_declared =
            |name: &str| store.columns.iter().any(|declared| loose_name(&declared.name) == loose_name(name));
        let others = shape.columns.iter().filter(|column| !is_declared(&column.name));
        columns.extend(others.map(|column| nullable(&column.name, Some(column.column_type))));
    }
    Ok(Store { columns, ..store.clone() })
}
