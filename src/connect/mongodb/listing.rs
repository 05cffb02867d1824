//! A database's collections.
//!
//! The driver's own listing parses every option of each, and fails for all if one is newer than it is.

use futures_util::TryStreamExt;
use mongodb::Database;
use mongodb::bson::{Binary, Bson, Document, doc};

use super::server::answer;
use crate::base::{Error, Result};

pub struct ListedCollection {
    pub name: String,
    pub is_view: bool,
    /// Whether it is neither a view nor a time series.
    pub is_plain: bool,
    /// It changes if the collection is dropped and made again. A view has none.
    pub uuid: Option<Binary>,
    /// A view, a time series and a clustered collection have no index on `_id`.
    pub has_id_index: bool,
}

/// The collections and views that match `filter`, sorted by name.
pub async fn list(database: &Database, filter: Document) -> Result<Vec<ListedCollection>> {
    let command = doc! { "listCollections": 1, "filter": filter };
    let cursor = answer(database.run_cursor_command(command)).await?;
    let mut collections = Vec::new();
    for about in answer(cursor.try_collect::<Vec<Document>>()).await? {
        let (Ok(name), Ok(kind)) = (about.get_str("name"), about.get_str("type")) else {
            return Err(Error::new(
                "the server listed a collection with no name or type",
            ));
        };
        let uuid = match about.get_document("info").map(|info| info.get("uuid")) {
            Ok(Some(Bson::Binary(uuid))) => Some(uuid.clone()),
            _ => None,
        };
        collections.push(ListedCollection {
            name: name.to_owned(),
            is_view: kind == "view",
            is_plain: kind == "collection",
            uuid,
            has_id_index: about.contains_key("idIndex"),
        });
    }
    collections.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(collections)
}
