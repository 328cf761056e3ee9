//! The way of a message: consumers, queue, publishers, controller and one lane for each connection.
//! `docs/architecture.md` has the picture.

mod connection;
mod consumer;
mod controller;
mod driver;
mod filler;
mod fold;
mod lane;
mod ledger;
mod memory;
mod plan;
mod policy;
mod publisher;
mod rejects;
mod run;
#[cfg(test)]
mod simulation;
mod site;
mod source;
mod transaction;
mod work;

pub use self::ledger::Rewind;
pub use self::plan::Plan;
pub use self::publisher::{Published, Publisher};
pub use self::rejects::RejectRows;
pub use self::run::{Report, RunOptions, run};
pub use self::site::Site;
pub use self::source::Source;
