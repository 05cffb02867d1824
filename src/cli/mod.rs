//! The two command lines.

mod accept;
mod arguments;
mod audit;
mod example;
mod files;
mod logger;
mod manuals;
mod process;
pub mod reconcile;
mod repair;
mod run;
mod scaffold;
pub mod testpack;
