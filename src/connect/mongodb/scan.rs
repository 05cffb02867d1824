//! Reading one collection.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use futures_util::TryStreamExt;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, Document, RawDocument, RawDocumentBuf, doc};
use mongodb::raw_batch_cursor::RawBatch;

use super::ranges::{self, IdRange};
use super::server::{Server, answer};
use super::{checks, listing};
use crate::base::{Error, FirstFailure, Limits, Progress, RedactableText, Result, parallel};
use crate::connect::documents::{Documents, DocumentsBuilder, Encoding, Path, Route};
use crate::connect::{Counted, DocumentSource};
use crate::value::Value;

/// How many documents are asked for at once under `--max-rate`. By default that is 16 MB of them.
const THROTTLED_BATCH: u32 = 500;

pub struct Scan {
    pub server: Server,
    pub collection: mongodb::Collection<RawDocumentBuf>,
    pub label: String,
    /// What a recheck narrows it to.
    pub filter: Document,
    /// These two are as they were listed.
    pub uuid: Option<Binary>,
    pub has_id_index: bool,
}

/// How many cursors read a collection.
#[derive(PartialEq)]
enum Cursors {
    One,
    Several,
}

/// What finds `value` in a field.
fn key(value: &Value) -> Option<Bson> {
    Some(match value {
        Value::Text(text) => text.into(),
        Value::ObjectId(bytes) => Bson::ObjectId((*bytes).into()),
        Value::Uuid(bits) => Binary {
            subtype: BinarySubtype::Uuid,
            bytes: bits.to_be_bytes().into(),
        }
        .into(),
        Value::Number(_) => Bson::Decimal128(value.to_string().parse().ok()?),
        _ => return None,
    })
}

fn in_document(mut error: Error, document: &RawDocument) -> Error {
    let id = document
        .get("_id")
        .ok()
        .flatten()
        .and_then(|id| Bson::try_from(id).ok())
        .map(|id| id.to_string());
    error.cause = RedactableText::from("the document with the _id ")
        .any_data(id.unwrap_or_default())
        .words(": ")
        .then(error.cause);
    error
}

fn gather(batches: Receiver<RawBatch>) -> Result<DocumentsBuilder> {
    let mut builder = DocumentsBuilder::new(Encoding::Bson);
    let malformed = || Error::new("the server sent a malformed batch");
    for batch in batches {
        let count_before = builder.count();
        for document in batch.doc_slices().map_err(|_| malformed())? {
            let document = document
                .ok()
                .and_then(|document| document.as_document())
                .ok_or_else(malformed)?;
            builder
                .add_bson(document.as_bytes())
                .map_err(|error| in_document(error, document))?;
        }
        Progress::add_documents(builder.count() - count_before);
    }
    Ok(builder)
}

fn send(batches: &SyncSender<RawBatch>, batch: RawBatch) -> Result<()> {
    let sent = batches.send(batch);
    sent.map_err(|_| Error::new("the documents were refused"))
}

impl Scan {
    /// Sends every batch of the collection to `batches`.
    fn fetch(&self, batches: SyncSender<RawBatch>) -> Result<Cursors> {
        let ranges = self.server.run(async |session| {
            let throttle = &self.server.throttle;
            let mut find = self.collection.find(self.filter.clone());
            if throttle.is_on() {
                find = find.batch_size(THROTTLED_BATCH);
            }
            let mut cursor = answer(find.session(&mut *session).batch()).await?;
            let mut stream = cursor.stream(session);
            let mut is_first = true;
            while let Some(batch) = answer(stream.try_next()).await? {
                if std::mem::take(&mut is_first) {
                    // If no ranges can be found, this cursor can still read everything.
                    let ranges = self.ranges(&batch).await.unwrap_or_default();
                    if !ranges.is_empty() {
                        return Ok(ranges);
                    }
                }
                throttle.pay(batch.as_raw_document().as_bytes().len());
                send(&batches, batch)?;
            }
            Ok(Vec::new())
        })?;
        if ranges.is_empty() {
            return Ok(Cursors::One);
        }
        self.fetch_ranges(&ranges, &batches)?;
        Ok(Cursors::Several)
    }

    /// The ranges to read in place of the cursor whose `first` batch this is, if that pays. Deciding
    /// only now spares a small collection any further round trip.
    async fn ranges(&self, first: &RawBatch) -> Result<Vec<IdRange>> {
        let reply = first.as_raw_document();
        let cursor = reply
            .get_document("cursor")
            .and_then(|cursor| cursor.get_i64("id"));
        let has_more = cursor.is_ok_and(|id| id != 0);
        let is_whole_at_full_speed = self.filter.is_empty() && !self.server.throttle.is_on();
        let may_pay = self.server.round_trip >= ranges::MIN_ROUND_TRIP && Limits::get().jobs > 1;
        if !(has_more && self.has_id_index && is_whole_at_full_speed && may_pay) {
            return Ok(Vec::new());
        }
        let documents = first.doc_slices().map_or(0, |all| all.into_iter().count());
        let document_bytes = reply.as_bytes().len() / documents.max(1);
        ranges::find(&self.collection, document_bytes as u64).await
    }

    /// Reads several ranges at once, and sends their batches on in the order of the ranges. So the
    /// documents come in one order every time, and mostly in step with the other side's rows.
    fn fetch_ranges(&self, ranges: &[IdRange], batches: &SyncSender<RawBatch>) -> Result<()> {
        std::thread::scope(|scope| {
            let start = |range| {
                let (sender, fetched) = sync_channel(1);
                (
                    fetched,
                    scope.spawn(move || self.fetch_range(range, &sender)),
                )
            };
            let mut waiting = ranges.iter();
            let first = waiting.by_ref().take(Limits::get().jobs);
            let mut running: VecDeque<_> = first.map(start).collect();
            while let Some((fetched, thread)) = running.pop_front() {
                for batch in fetched {
                    FirstFailure::check_own()?;
                    send(batches, batch)?;
                }
                parallel::joined(thread)?;
                running.extend(waiting.next().map(start));
            }
            Ok(())
        })
    }

    fn fetch_range(&self, range: &IdRange, batches: &SyncSender<RawBatch>) -> Result<()> {
        self.server.run(async |session| {
            let find = self.collection.find(Document::new());
            let find = find.with_options(range.find_options());
            let mut cursor = answer(find.session(&mut *session).batch()).await?;
            let mut stream = cursor.stream(session);
            while let Some(batch) = answer(stream.try_next()).await? {
                send(batches, batch)?;
            }
            Ok(())
        })
    }

    /// Fails if the collection is gone, or is another by now. A cursor that starts after a collection
    /// was dropped finds no documents, and reports nothing.
    fn check_not_dropped(&self) -> Result<()> {
        let listing = listing::list(
            &self.server.database,
            doc! { "name": self.collection.name() },
        );
        let listed = self.server.runtime.block_on(listing)?;
        if listed.first().is_none_or(|listed| listed.uuid != self.uuid) {
            return Err(Error::new("the collection was dropped"));
        }
        Ok(())
    }
}

impl DocumentSource for Scan {
    fn read(&self) -> Result<Documents> {
        // The server gathers one batch while another thread walks the last.
        let (sender, batches) = sync_channel(0);
        let read = std::thread::scope(|scope| {
            let gathering = scope.spawn(|| gather(batches));
            let fetched = self.fetch(sender);
            // A document that was refused is the cause of any failure to send more.
            let builder = parallel::joined(gathering)?;
            if fetched? == Cursors::Several || builder.count() == 0 {
                self.check_not_dropped()?;
            }
            builder.finish()
        });
        read.map_err(|error| error.within(format!("reading {}", self.label)))
    }

    fn narrow(&mut self, field: &str, values: &[Value]) {
        let keys: Option<Vec<Bson>> = values.iter().map(key).collect();
        let is_plain = !field.contains('.') && !field.starts_with('$');
        self.filter.extend(
            keys.filter(|_| is_plain)
                .map(|keys| (field.to_owned(), doc! { "$in": keys }.into())),
        );
    }

    fn counts(&self, each: &Route, paths: &[&Path]) -> Result<Option<Counted>> {
        let totals = self.server.run(async |session| {
            let counting = self.collection.aggregate(checks::counting(each, paths));
            let mut cursor = answer(counting.session(&mut *session)).await?;
            answer(cursor.stream(session).try_next()).await
        })?;
        let count = |name: &str| match totals.as_ref().and_then(|totals| totals.get(name)) {
            Some(Bson::Int32(count)) => count.unsigned_abs().into(),
            Some(Bson::Int64(count)) => count.unsigned_abs(),
            _ => 0,
        };
        let filled = (0..paths.len())
            .map(|index| count(&format!("c{index}")))
            .collect();
        Ok(Some(Counted {
            rows: count("rows"),
            filled,
        }))
    }

    fn echo(&self) -> Result<Vec<(Value, Value)>> {
        let (sent, meant): (Vec<Bson>, Vec<Value>) = checks::hard_values().into_iter().unzip();
        let literal = doc! { "$literal": { "values": sent } };
        let mut builder = DocumentsBuilder::new(Encoding::Bson);
        self.server.runtime.block_on(async {
            // `$documents` came with 5.1. An older server puts the values in place of a real document.
            let in_place = [
                doc! { "$limit": 1 },
                doc! { "$replaceRoot": { "newRoot": &literal } },
            ];
            let mut cursor = match answer(
                self.server
                    .database
                    .aggregate([doc! { "$documents": [&literal] }]),
            )
            .await
            {
                Err(_) => answer(self.collection.aggregate(in_place)).await?,
                Ok(cursor) => cursor,
            };
            while answer(cursor.advance()).await? {
                builder.add_bson(cursor.current().as_bytes())?;
            }
            Ok(())
        })?;
        let mut back = Vec::new();
        builder.finish()?.for_each(|document| {
            if let Some(values) = document
                .member("values")
                .and_then(|values| values.as_array())
            {
                back = values.to_values();
            }
            Ok(ControlFlow::Continue(()))
        })?;
        back.resize(meant.len(), Value::Absent);
        Ok(meant.into_iter().zip(back).collect())
    }
}
