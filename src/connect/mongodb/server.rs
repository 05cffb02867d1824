//! Asking a deployment, with timeouts, and ending what was asked if it fails or is interrupted.

use std::sync::Arc;

use mongodb::bson::{Timestamp, doc};
use mongodb::error::ErrorKind;
use mongodb::{ClientSession, Database};
use tokio::runtime::Runtime;

use crate::base::interrupt::on_interrupt;
use crate::base::{Error, RedactableText, Result, secrets};
use crate::connect::timeouts::{CANCEL_TIMEOUT, with_stall_timeout};

#[derive(Clone)]
pub struct Server {
    pub database: Database,
    pub runtime: Arc<Runtime>,
    /// Whichever member answers a read first waits until it has the writes up to this time.
    pub not_before: Option<Timestamp>,
}

impl Server {
    /// Runs `work` in a session, whose cursors and operations can be ended together.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&mut ClientSession) -> Result<T>) -> Result<T> {
        let start = self
            .database
            .client()
            .start_session()
            .causal_consistency(self.not_before.is_some());
        let mut session = self.runtime.block_on(answer(start))?;
        if let Some(time) = self.not_before {
            session.advance_operation_time(time);
        }
        let (server, command) = (self.clone(), doc! { "killSessions": [session.id()] });
        let end = move || {
            let kill = async {
                server
                    .database
                    .client()
                    .database("admin")
                    .run_command(command.clone())
                    .await
            };
            _ = server
                .runtime
                .block_on(async { tokio::time::timeout(CANCEL_TIMEOUT, kill).await });
        };
        let _running = on_interrupt(end.clone());
        self.runtime
            .block_on(work(&mut session))
            .inspect_err(|_| end())
    }
}

pub async fn answer<T>(request: impl IntoFuture<Output = mongodb::error::Result<T>>) -> Result<T> {
    with_stall_timeout(request.into_future())
        .await?
        .map_err(explain)
}

fn explain(error: mongodb::error::Error) -> Error {
    match &*error.kind {
        ErrorKind::Authentication { .. } => Error::new("authentication failed")
            .help("check the user and password; a user defined in admin needs ?authSource=admin"),
        ErrorKind::Command(failure) if failure.code_name == "Unauthorized" => {
            Error::new("not authorized").help("give a user with the `read` role on this database")
        }
        ErrorKind::Command(failure) if failure.code_name == "CursorNotFound" => {
            Error::new("the server lost the cursor").help("run again")
        }
        ErrorKind::Io(cause) => {
            Error::new(format!("the connection was lost: {cause}")).help("run again")
        }
        // A view can fail on a document in any way, and the server then quotes the value.
        ErrorKind::Command(failure) => Error::new(
            RedactableText::from(format!("{}: ", failure.code_name)).any_data(&failure.message),
        ),
        ErrorKind::ServerSelection { message, .. } => {
            // The rest describes each server at length. Only its own error helps.
            let cause = message
                .split_once("Error: Kind: ")
                .and_then(|(_, cause)| cause.split(", labels:").next())
                .unwrap_or("no server answered");
            Error::new(cause).help(
                "check the host, the port and the TLS options, and that the server is running",
            )
        }
        other => {
            Error::new(RedactableText::default().any_data(secrets::masked(&other.to_string())))
        }
    }
}
