//! A result as one self-contained HTML page, for a reader who writes no SQL.
//!
//! `run`, `check` and `audit` each fill a `View` from their result, and the template `report.html`
//! renders it. The template escapes all that it is given.

mod audit;
mod check;
mod findings;
mod picture;
mod run;
mod view;

use crate::base::Result;

/// A result that can be rendered as an HTML page.
pub trait Html {
    fn html(&self) -> Result<String>;
}
