//! Runs the `penstock` binary against real Kafka, PostgreSQL and SQLite. Use `./dev test`.

#[macro_use]
mod support;

mod chaos;
mod checkpoints;
mod config;
mod crashes;
mod formats;
mod groups;
mod loading;
mod parsers;
mod postgres;
mod rejects;
mod sandbox;
mod stores;
