//! What a comparison does differently for rows that stay in a cluster.

pub mod findings;
pub mod forms;
pub mod staging;
