//! Cutting a large collection into ranges of `_id`, which several cursors read at once.
//!
//! A range is given as bounds of the index on `_id`, and not as a filter. A filter such as `$gte`
//! would match only ids of the bound's own type, while the index orders those of all types. An `_id`
//! never changes, so each document is in exactly one range.

use std::time::Duration;

use futures_util::TryStreamExt;
use mongodb::Collection;
use mongodb::bson::spec::ElementType;
use mongodb::bson::{Bson, Document, RawDocumentBuf, doc};
use mongodb::options::{FindOptions, Hint};

use super::server::answer;
use crate::base::Result;

/// From this round trip on, one cursor leaves the link idle for long enough that several pay. Nearby
/// they are slower, since a server takes about twice the time to read through an index.
pub const MIN_ROUND_TRIP: Duration = Duration::from_millis(10);

/// About how much a range holds. Most then come in one batch, which a cursor can fetch whole while
/// the ranges before it are still being taken.
const RANGE_BYTES: u64 = 8 << 20;

/// Fewer ranges would not pay for finding them.
const MIN_RANGES: u64 = 8;

/// Bounds the sample, which the server has to sort in memory. Beyond that, ranges grow.
const MAX_RANGES: u64 = 50_000;

/// The documents from `from` up to and without `to`. `None` leaves that end open.
#[derive(Debug, PartialEq)]
pub struct IdRange {
    from: Option<Bson>,
    to: Option<Bson>,
}

impl IdRange {
    pub fn find_options(&self) -> FindOptions {
        let bound = |id: &Option<Bson>| id.as_ref().map(|id| doc! { "_id": id });
        FindOptions::builder()
            .hint(Hint::Keys(doc! { "_id": 1 }))
            .min(bound(&self.from))
            .max(bound(&self.to))
            // The first batch would otherwise have only 101 documents.
            .batch_size(i32::MAX.unsigned_abs())
            .build()
    }
}

/// The ranges of a collection whose documents have about `document_bytes` each, in order. There are
/// none if it is better read by one cursor.
pub async fn find(
    collection: &Collection<RawDocumentBuf>,
    document_bytes: u64,
) -> Result<Vec<IdRange>> {
    let documents = answer(collection.estimated_document_count()).await?;
    let wanted = (documents.saturating_mul(document_bytes) / RANGE_BYTES).min(MAX_RANGES);
    if wanted < MIN_RANGES {
        return Ok(Vec::new());
    }
    let sampling = [
        doc! { "$sample": { "size": wanted.cast_signed() } },
        doc! { "$project": { "_id": 1 } },
        doc! { "$sort": { "_id": 1 } },
    ];
    let cursor = answer(collection.aggregate(sampling)).await?;
    let sample: Vec<Document> = answer(cursor.try_collect()).await?;
    let ids = sample
        .into_iter()
        .filter_map(|mut found| found.remove("_id"));
    Ok(between(ids.collect()))
}

/// The ranges before, between and after the sorted `ids`.
///
/// There are none unless most are object ids or most are integers. Those mostly grow with time, so that
/// the index leads through the collection in the order in which it is stored. Random ids would have
/// the server seek for each document.
fn between(mut ids: Vec<Bson>) -> Vec<IdRange> {
    for id in &mut ids {
        if let Bson::Int32(number) = id {
            *id = Bson::Int64((*number).into());
        }
    }
    let (sampled, usual) = (ids.len(), ids.get(ids.len() / 2).map(Bson::element_type));
    ids.retain(|id| Some(id.element_type()) == usual);
    if !matches!(usual, Some(ElementType::ObjectId | ElementType::Int64))
        || ids.len() <= sampled / 2
    {
        return Vec::new();
    }
    // A sample may have a document twice, and the server refuses an empty range.
    ids.dedup();
    let mut ranges = Vec::new();
    let mut from = None;
    for id in ids {
        let to = Some(id);
        ranges.push(IdRange {
            from,
            to: to.clone(),
        });
        from = to;
    }
    ranges.push(IdRange { from, to: None });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_meet_and_are_open_at_both_ends() {
        let range = |from: Option<i64>, to: Option<i64>| IdRange {
            from: from.map(Bson::Int64),
            to: to.map(Bson::Int64),
        };
        assert_eq!(
            between(vec![
                Bson::Int32(3),
                Bson::Int64(3),
                Bson::Int64(9),
                "a".into()
            ]),
            [
                range(None, Some(3)),
                range(Some(3), Some(9)),
                range(Some(9), None)
            ]
        );
    }

    #[test]
    fn other_ids_give_no_ranges() {
        assert_eq!(between(Vec::new()), []);
        assert_eq!(between(vec![Bson::Int32(1), "a".into()]), []);
    }
}
