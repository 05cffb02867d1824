//! The parts of a repair script for `mongosh` that belong to no collection.

use crate::connect::script::{DatabaseScript, Language};

pub struct Script;

impl DatabaseScript for Script {
    fn language(&self) -> Language {
        Language::Mongosh
    }

    fn opening(&self) -> String {
        include_str!("repair_opening.js").to_owned()
    }

    fn closing(&self) -> &'static str {
        "apply();\n"
    }

    fn client(&self) -> &'static str {
        "mongosh URL FILE"
    }
}
