//! MongoDB, through the official driver.

mod checks;

use std::sync::Arc;
use std::time::Duration;

use mongodb::bson::{Bson, Document, RawDocumentBuf, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, DatabaseOptions, ReadConcern};
use mongodb::results::{CollectionSpecification, CollectionType};
use mongodb::sync::{Client, Database};

use super::documents::{Documents, Encoding, Path, Route, Spool};
use super::location::Url;
use super::{Collection, Connection, Content, Counted, DocumentReader, Listed, Table, UniqueIndex};
use crate::base::{Error, Result, Sentence, names, secrets};
use crate::config::FileFormat;
use crate::value::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

struct Mongo {
    database: Database,
    label: String,
    version: String,
    /// The same through any member of a replica set.
    deployment: String,
    collections: Vec<CollectionSpecification>,
}

fn explain(error: mongodb::error::Error) -> Error {
    match &*error.kind {
        ErrorKind::Authentication { .. } => Error::new("authentication failed")
            .help("check the user and password; a user defined in admin needs ?authSource=admin"),
        ErrorKind::Command(failure) if failure.code_name == "Unauthorized" => {
            Error::new("not authorized").help("give a user with the `read` role on this database")
        }
        ErrorKind::Command(failure) => Error::new(&failure.message),
        ErrorKind::ServerSelection { message, .. } => {
            // The rest describes each server at length. Only its own error helps.
            let cause = message
                .split_once("Error: Kind: ")
                .and_then(|(_, cause)| cause.split(", labels:").next())
                .unwrap_or("no server answered");
            Error::new(cause).help("check the host, the port and the TLS options, and that the server is running")
        }
        other => Error::new(secrets::masked(&other.to_string())),
    }
}

pub fn connect(location: &str, url: Url) -> Result<Arc<dyn Connection>> {
    let name =
        url.database.ok_or_else(|| Error::new("the URL names no database").help("write mongodb://host/database"))?;
    let hosts: Vec<String> = url
        .hosts
        .iter()
        .map(|(host, port)| if port.is_empty() { host.clone() } else { format!("{host}:{port}") })
        .collect();
    let label = format!("mongodb://{}/{name}", hosts.join(","));
    let open = || {
        let mut options = ClientOptions::parse(location).run()?;
        options.server_selection_timeout.get_or_insert(CONNECT_TIMEOUT);
        options.app_name.get_or_insert("proofload".to_owned());
        let own_concern = options.read_concern.is_some();
        let client = Client::with_options(options)?;
        let hello = client.database(&name).run_command(doc! { "isMaster": 1 }).run()?;
        let (set, router) = (hello.get_str("setName").ok(), hello.get_str("msg").is_ok_and(|said| said == "isdbgrid"));
        // What a majority has not acknowledged can be rolled back after the sign-off.
        let concern = ((set.is_some() || router) && !own_concern).then(ReadConcern::majority);
        let database = client.database_with_options(&name, DatabaseOptions::builder().read_concern(concern).build());
        let process = hello.get_document("topologyVersion").ok().and_then(|version| version.get("processId"));
        Ok(Mongo {
            version: format!(
                "MongoDB {}",
                database.run_command(doc! { "buildInfo": 1 }).run()?.get_str("version").unwrap_or_default()
            ),
            deployment: if router { String::new() } else { format!("{:?}", hello.get("hosts").or(process)) },
            collections: database.list_collections().run()?.collect::<Result<_, _>>()?,
            label: label.clone(),
            database,
        })
    };
    let mut mongo = open().map_err(explain).map_err(|error| error.within(format!("cannot connect to {label}")))?;
    mongo.collections.retain(|collection| !collection.name.starts_with("system."));
    mongo.collections.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(Arc::new(mongo))
}

impl Connection for Mongo {
    fn label(&self) -> String {
        self.label.clone()
    }

    fn holds_collections(&self) -> bool {
        true
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        let listed = |each: &CollectionSpecification| Listed {
            view: each.collection_type == CollectionType::View,
            ..Listed::named(&each.name)
        };
        Ok(self.collections.iter().map(listed).collect())
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some(found) = names::find(name, self.collections.iter().map(|each| each.name.as_str()))
            .map(|index| &self.collections[index])
        else {
            return Ok(None);
        };
        let (collection, label) = (self.database.collection(&found.name), format!("{} in {}", found.name, self.label));
        let mut unique = Vec::new();
        if found.collection_type == CollectionType::Collection {
            for index in collection.list_indexes().run().map_err(explain)? {
                let index = index.map_err(explain)?;
                let options = index.options.filter(|options| options.unique == Some(true));
                unique.extend(options.map(|options| UniqueIndex {
                    name: options.name.unwrap_or_default(),
                    columns: index.keys.keys().cloned().collect(),
                }));
            }
        }
        let identity = format!("mongodb {} {:?} {}", self.deployment, found.info.uuid, collection.namespace());
        let content = Content::Documents(Collection::new(Scan {
            database: self.database.clone(),
            collection,
            label: label.clone(),
        }));
        Ok(Some(Arc::new(Table {
            name: Some(found.name.clone()),
            server: Some(self.version.clone()),
            as_of: format!("read from {}", crate::value::moment::now()),
            primary_key: vec!["_id".to_owned()],
            unique,
            ..Table::new(label, identity, content)
        })))
    }
}

struct Scan {
    database: Database,
    collection: mongodb::sync::Collection<RawDocumentBuf>,
    label: String,
}

impl DocumentReader for Scan {
    fn counts(&self, each: &Route, paths: &[&Path]) -> Result<Option<Counted>> {
        let totals = self
            .collection
            .aggregate(checks::counting(each, paths))
            .run()
            .and_then(|mut rows| rows.next().transpose())
            .map_err(explain)?;
        let count = |name: &str| match totals.as_ref().and_then(|totals| totals.get(name)) {
            Some(Bson::Int32(count)) => count.unsigned_abs().into(),
            Some(Bson::Int64(count)) => count.unsigned_abs(),
            _ => 0,
        };
        Ok(Some(Counted {
            rows: count("rows"),
            filled: (0..paths.len()).map(|index| count(&format!("c{index}"))).collect(),
        }))
    }

    fn echo(&self) -> Result<Vec<(Value, Value)>> {
        let (sent, meant): (Vec<Bson>, Vec<Value>) = checks::hard_values().into_iter().unzip();
        let literal = doc! { "$literal": { "values": sent } };
        // `$documents` came with 5.1. An older server puts the values in place of a real document.
        let cursor = self.database.aggregate([doc! { "$documents": [&literal] }]).run();
        let cursor = cursor.or_else(|_| {
            self.collection.aggregate([doc! { "$limit": 1 }, doc! { "$replaceRoot": { "newRoot": &literal } }]).run()
        });
        let (mut cursor, mut spool, mut back) = (cursor.map_err(explain)?, Spool::new(Encoding::Bson)?, Vec::new());
        while cursor.advance().map_err(explain)? {
            spool.add(cursor.current().as_bytes())?;
        }
        spool.finish()?.each(|document| {
            if let Some(Value::Array(values)) = document.member("values") {
                back.clone_from(values);
            }
            Ok(true)
        })?;
        back.resize(meant.len(), Value::Absent);
        Ok(meant.into_iter().zip(back).collect())
    }

    fn read(&self) -> Result<Documents> {
        let read = || {
            let mut spool = Spool::new(Encoding::Bson)?;
            let mut cursor = self.collection.find(Document::new()).run().map_err(explain)?;
            while cursor.advance().map_err(explain)? {
                let document = cursor.current();
                spool.add(document.as_bytes()).map_err(|mut error| {
                    let id = document
                        .get("_id")
                        .ok()
                        .flatten()
                        .and_then(|id| Bson::try_from(id).ok())
                        .map(|id| id.to_string());
                    error.cause = Sentence::from("the document with the _id ")
                        .any_data(id.unwrap_or_default())
                        .words(": ")
                        .then(error.cause);
                    error
                })?;
            }
            // A collection that was dropped before the scan began reads as empty.
            let name = doc! { "name": self.collection.name() };
            if spool.count() == 0
                && self.database.list_collection_names().filter(name).run().map_err(explain)?.is_empty()
            {
                return Err(Error::new("the collection was dropped"));
            }
            spool.finish()
        };
        read().map_err(|error| error.within(format!("reading {}", self.label)))
    }
}
