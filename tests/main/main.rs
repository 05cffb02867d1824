//! One binary for all integration tests, since each would link the whole library again.

mod agreements;
mod config;
mod equality;
mod files;
mod memory;
mod packs;
mod postgres;
mod reports;
mod rows;
mod servers;
mod settings;
mod work;
