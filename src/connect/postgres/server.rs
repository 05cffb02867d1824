//! One database as it stands in the snapshot, which all its tables share.

use std::sync::OnceLock;

use super::large_objects::Access;
use super::relation::{self, Relation};
use super::session::{Session, get};
use super::types::Types;
use crate::base::Result;

pub struct Server {
    pub session: Session,
    pub version: String,
    /// Such as 150004 for 15.4.
    pub version_number: i32,
    /// The database's encoding, such as `UTF8`.
    pub encoding: String,
    /// The same for one database, by whatever address it is reached.
    pub identity: String,
    pub snapshot: String,
    pub search_path: Vec<String>,
    pub relations: Vec<Relation>,
    /// How large objects are read. `None` if the database has none.
    pub large_objects: Option<Access>,
    pub has_unreferenced_objects: OnceLock<Result<bool>>,
    pub types: Types,
}

impl Server {
    pub fn describe(session: Session) -> Result<Server> {
        // Copies of a cluster share its system identifier, but not the microsecond at which it
        // started.
        const SERVER: &str = "
            SELECT pg_catalog.current_setting('server_version'),
                   pg_catalog.pg_postmaster_start_time()::text
                       || '/' || pg_catalog.current_database(),
                   'snapshot ' || pg_catalog.txid_current_snapshot()::text
                       || ' at ' || pg_catalog.now()::text,
                   pg_catalog.current_schemas(false)::text[],
                   pg_catalog.current_setting('server_version_num')::int,
                   pg_catalog.current_setting('server_encoding')";
        let about = session.one(SERVER, &[])?;
        Ok(Server {
            version: format!("PostgreSQL {}", get::<String>(&about, 0)?),
            identity: get(&about, 1)?,
            snapshot: get(&about, 2)?,
            search_path: get(&about, 3)?,
            version_number: get(&about, 4)?,
            encoding: get(&about, 5)?,

            relations: relation::list(&session)?,
            large_objects: Access::of(&session)?,
            has_unreferenced_objects: OnceLock::new(),
            types: Types::new(get(&about, 4)?),
            session,
        })
    }
}
