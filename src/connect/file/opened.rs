//! What a reader makes of a table's files.

use crate::base::RedactableText;
use crate::connect::{Column, Content};

pub struct Opened {
    pub columns: Vec<Column>,
    pub notes: Vec<RedactableText>,
    /// As [`crate::connect::Table::title`].
    pub title: Option<Vec<String>>,
    pub content: Content,
}

impl Opened {
    pub fn new(columns: Vec<Column>, content: Content) -> Opened {
        Opened {
            columns,
            notes: Vec::new(),
            title: None,
            content,
        }
    }
}
