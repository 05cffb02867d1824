//! MongoDB, through the official driver.

mod checks;
mod listing;
mod majority;
mod ranges;
mod scan;
mod script;
mod server;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, DatabaseOptions, ReadConcern};
use mongodb::{Client, IndexModel};
use tokio::runtime::Runtime;

use super::digests::timed;
use super::script::DatabaseScript;
use super::timeouts::{CONNECT_TIMEOUT, no_network};
use super::url::Url;
use super::{Collection, Connection, Content, Listed, Object, Role, Table, UniqueIndex};
use crate::base::{Error, Limits, Result, UrlParts, names};
use crate::config::FileFormat;
use listing::ListedCollection;
use scan::Scan;
use server::{Server, answer};

/// One database of a deployment as a location.
struct Mongo {
    server: Server,
    label: String,
    version: String,
    /// Identifies the deployment. It is the same through any member of a replica set.
    deployment: String,
    /// The collections and views, sorted by name.
    collections: Vec<ListedCollection>,
    /// The unique indexes that were asked for before their collections were opened.
    prepared: Mutex<HashMap<String, Vec<UniqueIndex>>>,
}

/// Connects to the database that a URL names. `location` is the URL's text, which the driver parses
/// for itself.
pub fn connect(location: &str, url: Url) -> Result<Arc<dyn Connection>> {
    let name = url.database.ok_or_else(|| {
        Error::new("the URL names no database").help("write mongodb://host/database")
    })?;
    let hosts: Vec<String> = url
        .hosts
        .iter()
        .map(|(host, port)| {
            if port.is_empty() {
                host.clone()
            } else {
                format!("{host}:{port}")
            }
        })
        .collect();
    let label = format!("mongodb://{}/{name}", hosts.join(","));
    // The driver watches the deployment in the background, which needs a thread of its own.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build();
    let runtime = Arc::new(runtime.map_err(no_network)?);
    let mongo = runtime
        .block_on(Mongo::connect(location, &name, &label, &runtime))
        .map_err(|error| error.within(format!("cannot connect to {label}")))?;
    Ok(Arc::new(mongo))
}

/// `location` without the options that this driver refuses, and that change nothing here. Each UUID is
/// read by its own subtype, the link is not compressed, Proofload has timeouts of its own, and a
/// certificate's name is checked whenever the certificate is.
fn for_driver(location: &str) -> String {
    const IGNORED: [&str; 6] = [
        "sockettimeoutms",
        "timeoutms",
        "tlsallowinvalidhostnames",
        "compressors",
        "zlibcompressionlevel",
        "uuidrepresentation",
    ];
    let Ok(mut url) = UrlParts::split(location) else {
        return location.to_owned();
    };
    url.parameters
        .retain(|(name, _)| !IGNORED.contains(&name.to_lowercase().as_str()));
    url.to_string()
}

/// Whether `hello`, an answer to `isMaster`, is from the router of a sharded cluster.
fn is_router(hello: &Document) -> bool {
    hello
        .get_str("msg")
        .is_ok_and(|message| message == "isdbgrid")
}

/// Identifies a deployment by its answer to `isMaster`: a replica set by its members, and a server
/// that stands alone by its process. Any of several routers may answer, so a router gives nothing.
fn deployment_identity(hello: &Document) -> String {
    if is_router(hello) {
        return String::new();
    }
    let process = hello
        .get_document("topologyVersion")
        .ok()
        .and_then(|version| version.get("processId"));
    format!("{:?}", hello.get("hosts").or(process))
}

impl Mongo {
    /// Connects to the database `name`, and lists its collections.
    async fn connect(
        location: &str,
        name: &str,
        label: &str,
        runtime: &Arc<Runtime>,
    ) -> Result<Mongo> {
        let mut options = answer(ClientOptions::parse(for_driver(location))).await?;
        options
            .server_selection_timeout
            .get_or_insert(CONNECT_TIMEOUT);
        options.app_name.get_or_insert("proofload".to_owned());
        // One more than the jobs is left to end a request that is interrupted.
        let connections = u32::try_from(Limits::get().jobs + 1).unwrap_or(u32::MAX);
        options
            .max_pool_size
            .get_or_insert(connections.max(options.min_pool_size.unwrap_or(0)));
        let mut concern = options.read_concern.clone();
        let client = answer(async { Client::with_options(options) }).await?;
        let hello = answer(client.database(name).run_command(doc! { "isMaster": 1 })).await?;

        // What a majority has not acknowledged can be rolled back after the sign-off. So that is
        // left unread, unless the URL sets a read concern of its own.
        let is_replicated = hello.get_str("setName").is_ok() || is_router(&hello);
        if concern.is_none() && is_replicated {
            concern = Some(ReadConcern::majority());
        }
        let not_before = majority::latest_write(&client, &hello, concern.as_ref()).await?;
        let database_options = DatabaseOptions::builder().read_concern(concern).build();
        let database = client.database_with_options(name, database_options);

        let asking = answer(database.run_command(doc! { "buildInfo": 1 }));
        let (build_info, round_trip) = timed(asking).await;
        let build_info = build_info?;
        let version = build_info.get_str("version").unwrap_or_default();
        let collections = listing::list(&database, Document::new()).await?;
        Ok(Mongo {
            server: Server {
                database,
                runtime: Arc::clone(runtime),
                not_before,
                round_trip,
                throttle: Arc::default(),
            },
            prepared: Mutex::default(),
            label: label.to_owned(),
            version: format!("MongoDB {version}"),
            deployment: deployment_identity(&hello),
            collections,
        })
    }

    fn identity(&self, collection: &ListedCollection) -> String {
        let database = self.server.database.name();
        format!(
            "mongodb {} {:?} {database}.{}",
            self.deployment, collection.uuid, collection.name
        )
    }

    fn has_collection(&self, name: &str) -> bool {
        self.collections
            .binary_search_by(|collection| collection.name.as_str().cmp(name))
            .is_ok()
    }

    fn role(&self, collection: &ListedCollection) -> Role {
        if collection.is_view {
            return Role::View;
        }
        let Some(system_name) = collection.name.strip_prefix("system.") else {
            return Role::Table;
        };
        // `system.buckets.x` stores the documents of the time series `x`.
        let stores_time_series = system_name
            .strip_prefix("buckets.")
            .is_some_and(|series| self.has_collection(series));
        // The other two hold the definitions of views, and the server's own measurements.
        if stores_time_series || matches!(system_name, "views" | "profile") {
            Role::Part
        } else {
            Role::Auxiliary
        }
    }

    fn find(&self, name: &str) -> Option<&ListedCollection> {
        let known = self.collections.iter().map(|listed| listed.name.as_str());
        Some(&self.collections[names::find(name, known)?])
    }

    fn prepared(&self) -> MutexGuard<'_, HashMap<String, Vec<UniqueIndex>>> {
        self.prepared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn unique_indexes(&self, listed: &ListedCollection) -> Result<Vec<UniqueIndex>> {
        if !listed.is_plain {
            return Ok(Vec::new());
        }
        let collection = self.server.database.collection::<Document>(&listed.name);
        let cursor = answer(collection.list_indexes()).await?;
        let indexes = answer(cursor.try_collect::<Vec<IndexModel>>()).await?;
        let mut unique = Vec::new();
        for index in indexes {
            if let Some(options) = index.options
                && options.unique == Some(true)
            {
                unique.push(UniqueIndex {
                    name: options.name.unwrap_or_default(),
                    columns: index.keys.keys().cloned().collect(),
                });
            }
        }
        Ok(unique)
    }
}

impl Connection for Mongo {
    fn label(&self) -> String {
        self.label.clone()
    }

    fn script(&self) -> Option<&dyn DatabaseScript> {
        Some(&script::Script)
    }

    fn holds_collections(&self) -> bool {
        true
    }

    fn tables(&self) -> Result<Vec<Listed>> {
        let listed = |collection: &ListedCollection| Listed {
            role: self.role(collection),
            ..Listed::named(&collection.name, self.identity(collection))
        };
        Ok(self.collections.iter().map(listed).collect())
    }

    /// No collection can be hidden from this list: the server gives them all or, for a user without
    /// the right, refuses.
    fn inventory(&self) -> Result<Vec<Object>> {
        Ok(self.tables()?.into_iter().map(Object::from).collect())
    }

    fn prepare(&self, names: &[&str]) {
        let collections = stream::iter(names.iter().filter_map(|name| self.find(name)));
        let asking = collections.for_each_concurrent(Limits::get().jobs, async |listed| {
            if let Ok(unique) = self.unique_indexes(listed).await {
                self.prepared().insert(listed.name.clone(), unique);
            }
        });
        self.server.runtime.block_on(asking);
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some(found) = self.find(name) else {
            return Ok(None);
        };
        let label = format!("{} in {}", found.name, self.label);
        let prepared = self.prepared().get(&found.name).cloned();
        let unique = match prepared {
            Some(unique) => unique,
            None => self.server.runtime.block_on(self.unique_indexes(found))?,
        };
        let content = Content::Documents(Collection::new(Scan {
            server: self.server.clone(),
            filter: Document::new(),
            uuid: found.uuid.clone(),
            has_id_index: found.has_id_index,
            collection: self.server.database.collection(&found.name),
            label: label.clone(),
        }));
        Ok(Some(Arc::new(Table {
            name: Some(found.name.clone()),
            server: Some(self.version.clone()),
            as_of: format!("read from {}", crate::value::moment::now()),
            primary_key: vec!["_id".to_owned()],
            unique,
            computed: found.is_view.then_some("a view"),
            ..Table::new(label, self.identity(found), content)
        })))
    }
}
