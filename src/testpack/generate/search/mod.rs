//! Searches for an error that gets through a setting. An example convinces a user, where the bare
//! word "unproved" only annoys.
//!
//! `hints` reads the constants of the SQL. From them, `texts`, `numbers`, `moments` and `nested`
//! make thousands of values, which `space` puts into rows and runs in one query. `collisions` and
//! `filters` pick the rows to plant.
//!
//! No verdict rests on the search being complete: a setting with no proof makes the verdict HOLD
//! whether or not the search finds anything.

mod collisions;
mod filters;
mod hints;
mod interleave;
mod moments;
mod nested;
mod numbers;
mod pairing;
mod patterns;
mod space;
mod texts;

pub use collisions::collisions;
pub use filters::filtered_rows;
