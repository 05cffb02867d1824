//! MongoDB, through the official driver.

mod checks;
mod majority;
mod scan;
mod server;

use std::sync::Arc;

use futures_util::TryStreamExt;
use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, DatabaseOptions, ReadConcern};
use mongodb::results::{CollectionSpecification, CollectionType};
use mongodb::{Client, IndexModel};

use super::location::Url;
use super::timeouts::{CONNECT_TIMEOUT, no_network};
use super::{Collection, Connection, Content, Listed, Object, Role, Table, UniqueIndex};
use crate::base::{Error, Result, names};
use crate::config::FileFormat;
use scan::Scan;
use server::{Server, answer};

struct Mongo {
    server: Server,
    label: String,
    version: String,
    /// The same through any member of a replica set.
    deployment: String,
    collections: Vec<CollectionSpecification>,
}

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
    let open = async {
        let mut options = answer(ClientOptions::parse(location)).await?;
        options
            .server_selection_timeout
            .get_or_insert(CONNECT_TIMEOUT);
        options.app_name.get_or_insert("proofload".to_owned());
        let own_concern = options.read_concern.clone();
        let client = answer(async { Client::with_options(options) }).await?;
        let hello = answer(client.database(&name).run_command(doc! { "isMaster": 1 })).await?;
        let (set, router) = (
            hello.get_str("setName").ok(),
            hello.get_str("msg").is_ok_and(|said| said == "isdbgrid"),
        );
        // What a majority has not acknowledged can be rolled back after the sign-off.
        let concern = own_concern.or((set.is_some() || router).then(ReadConcern::majority));
        let not_before = majority::latest_write(&client, &hello, concern.as_ref()).await?;
        let database = client.database_with_options(
            &name,
            DatabaseOptions::builder().read_concern(concern).build(),
        );
        let process = hello
            .get_document("topologyVersion")
            .ok()
            .and_then(|version| version.get("processId"));
        Ok(Mongo {
            version: format!(
                "MongoDB {}",
                answer(database.run_command(doc! { "buildInfo": 1 }))
                    .await?
                    .get_str("version")
                    .unwrap_or_default()
            ),
            deployment: if router {
                String::new()
            } else {
                format!("{:?}", hello.get("hosts").or(process))
            },
            collections: answer(answer(database.list_collections()).await?.try_collect()).await?,
            label: label.clone(),
            server: Server {
                database,
                runtime: runtime.clone(),
                not_before,
            },
        })
    };
    let mut mongo = runtime
        .block_on(open)
        .map_err(|error: Error| error.within(format!("cannot connect to {label}")))?;
    mongo
        .collections
        .sort_by(|one, other| one.name.cmp(&other.name));
    Ok(Arc::new(mongo))
}

impl Mongo {
    fn identity(&self, collection: &CollectionSpecification) -> String {
        let database = self.server.database.name();
        format!(
            "mongodb {} {:?} {database}.{}",
            self.deployment, collection.info.uuid, collection.name
        )
    }

    fn role(&self, collection: &CollectionSpecification) -> Role {
        let is_listed = |name: &str| self.collections.iter().any(|each| each.name == name);
        match collection.name.strip_prefix("system.") {
            _ if collection.collection_type == CollectionType::View => Role::View,
            None => Role::Table,
            // These hold the definitions of views, and the server's own measurements.
            Some("views" | "profile") => Role::Part,
            Some(rest) if rest.strip_prefix("buckets.").is_some_and(is_listed) => Role::Part,
            Some(_) => Role::Auxiliary,
        }
    }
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
            role: self.role(each),
            ..Listed::named(&each.name, self.identity(each))
        };
        Ok(self.collections.iter().map(listed).collect())
    }

    /// The server lists all collections or, for a user without the right, refuses.
    fn inventory(&self) -> Result<Vec<Object>> {
        Ok(self.tables()?.into_iter().map(Object::from).collect())
    }

    fn open(&self, name: &str, _: &FileFormat) -> Result<Option<Arc<Table>>> {
        let Some(found) = names::find(name, self.collections.iter().map(|each| each.name.as_str()))
            .map(|index| &self.collections[index])
        else {
            return Ok(None);
        };
        let (collection, label) = (
            self.server.database.collection(&found.name),
            format!("{} in {}", found.name, self.label),
        );
        let mut unique = Vec::new();
        if found.collection_type == CollectionType::Collection {
            let list = async {
                answer(
                    answer(collection.list_indexes())
                        .await?
                        .try_collect::<Vec<IndexModel>>(),
                )
                .await
            };
            for index in self.server.runtime.block_on(list)? {
                let options = index.options.filter(|options| options.unique == Some(true));
                unique.extend(options.map(|options| UniqueIndex {
                    name: options.name.unwrap_or_default(),
                    columns: index.keys.keys().cloned().collect(),
                }));
            }
        }
        let content = Content::Documents(Collection::new(Scan {
            server: self.server.clone(),
            filter: Document::new(),
            collection,
            label: label.clone(),
        }));
        Ok(Some(Arc::new(Table {
            name: Some(found.name.clone()),
            server: Some(self.version.clone()),
            as_of: format!("read from {}", crate::value::moment::now()),
            primary_key: vec!["_id".to_owned()],
            unique,
            computed: (found.collection_type == CollectionType::View).then_some("a view"),
            ..Table::new(label, self.identity(found), content)
        })))
    }
}
