//! The two command lines.

mod accept;
mod arguments;
mod example;
mod files;
mod logger;
mod manuals;
mod process;
pub mod reconcile;
mod repair;
mod scaffold;
pub mod testpack;
