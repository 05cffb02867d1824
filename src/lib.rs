//! Proofload compares every value of a data migration, then plants errors to prove that the comparison sees them.
//!
//! Imports point up this list only. `docs/architecture.md` gives the reasons.

pub mod base;

pub mod value;

pub mod config;

pub mod stage;

pub mod connect;

pub mod plan;

pub mod engine;

pub mod compare;

pub mod testpack;

pub mod audit;

pub mod scaffold;

pub mod report;

pub mod cli;
