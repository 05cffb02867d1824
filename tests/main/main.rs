//! One binary for all integration tests, since each would link the whole library again.

mod agreements;
mod audit;
mod batches;
mod config;
mod documents;
mod equality;
mod evidence;
mod files;
mod generated;
mod import;
mod init;
mod memory;
mod migrators;
mod mongodb;
mod mysql;
mod packs;
mod postgres;
mod reports;
mod rows;
mod servers;
mod settings;
mod work;
