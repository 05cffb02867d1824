//! A result as one self-contained HTML page, for a reader who writes no SQL.
//!
//! `run`, `check` and `audit` each fill a `View` from their result, and the template `report.html`
//! renders it. The template escapes all that it is given, but for the findings. Those are JSON, which
//! `findings.js` filters and puts on the page as text.

mod audit;
mod causes;
mod check;
mod findings;
mod marks;
mod picture;
mod run;
mod view;

pub use findings::PageFindings;

use crate::base::Result;

/// A result that can be rendered as an HTML page.
pub trait Html {
    /// `findings` has been given the findings of the comparison, if there was one.
    fn html(&self, findings: PageFindings) -> Result<String>;
}
