//! Sending requests to a deployment, with timeouts, and ending a request that fails or is
//! interrupted.

use std::sync::Arc;
use std::time::Duration;

use mongodb::bson::{Document, Timestamp, doc};
use mongodb::error::ErrorKind;
use mongodb::{ClientSession, Database};
use tokio::runtime::Runtime;

use crate::base::interrupt::on_interrupt;
use crate::base::{Error, RedactableText, Result, secrets};
use crate::connect::throttle::Throttle;
use crate::connect::timeouts::{CANCEL_TIMEOUT, unless_other_fails, with_stall_timeout};
use crate::connect::tls::CertificateFault;

/// One database of a deployment, and the runtime that drives its connections.
#[derive(Clone)]
pub struct Server {
    pub database: Database,
    pub runtime: Arc<Runtime>,
    /// Whichever member answers a read first waits until it has the writes up to this time.
    pub not_before: Option<Timestamp>,
    /// How long it took to answer a request that cost it nothing.
    pub round_trip: Duration,
    pub throttle: Arc<Throttle>,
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
        let server = self.clone();
        let kill_command = doc! { "killSessions": [session.id()] };
        let kill_session = move || server.try_admin_command(kill_command.clone());
        let _running = on_interrupt(kill_session.clone());
        let result = self
            .runtime
            .block_on(unless_other_fails(work(&mut session)))
            .flatten();
        if result.is_err() {
            kill_session();
        }
        result
    }

    /// Sends a command that cleans up, waits for it only briefly, and ignores a failure.
    fn try_admin_command(&self, command: Document) {
        let admin = self.database.client().database("admin");
        _ = self.runtime.block_on(async {
            tokio::time::timeout(CANCEL_TIMEOUT, admin.run_command(command).into_future()).await
        });
    }
}

/// Waits for the answer to a request, unless the server stalls, and explains any failure.
pub async fn answer<T>(request: impl IntoFuture<Output = mongodb::error::Result<T>>) -> Result<T> {
    with_stall_timeout(request.into_future())
        .await?
        .map_err(explain)
}

fn explain_connection(cause: &str) -> Error {
    const UNCHECKED: &str = "or tlsAllowInvalidCertificates=true, which checks no certificate";
    match CertificateFault::of(cause) {
        Some(CertificateFault::OtherName) => Error::new(cause).help(format!(
            "tlsAllowInvalidHostnames has no effect: use a name that it has, {UNCHECKED}"
        )),
        Some(CertificateFault::IsAuthority) => Error::new(CertificateFault::IS_AUTHORITY).help(
            format!("use one with CA:FALSE and a subjectAltName, {UNCHECKED}"),
        ),
        Some(CertificateFault::UnknownSigner) => Error::new(cause)
            .help("set tlsCAFile to the certificate of the authority that signed it"),
        None => Error::new(cause)
            .help("check the host, the port and the TLS options, and that the server is running"),
    }
}

/// Turns the driver's error into one for the user, with advice where there is some.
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
        ErrorKind::ServerSelection { message, .. }
        | ErrorKind::IncompatibleServer { message, .. }
            if message.contains("wire version") =>
        {
            Error::new(format!("the server is too old, or too new: {message}"))
                .help("compare a `mongodump` of it, which is read whatever its version")
        }
        // The driver parses whatever it has of an answer when the connection ends.
        ErrorKind::Bson(_) | ErrorKind::InvalidResponse { .. } => {
            Error::new("the connection was cut in the middle of an answer, or that is malformed")
                .help("run again")
        }
        ErrorKind::Io(cause) => {
            Error::new(format!("the connection was lost: {cause}")).help("run again")
        }
        // A view can fail on a document in any way, and the server then quotes the value.
        ErrorKind::Command(failure) => Error::new(
            RedactableText::from(format!("{}: ", failure.code_name)).any_data(&failure.message),
        ),
        ErrorKind::ServerSelection { message, .. } => {
            // The message describes each server at length. Only the server's own error helps.
            let cause = message
                .split_once("Error: Kind: ")
                .and_then(|(_, cause)| cause.split(", labels:").next())
                .unwrap_or("no server answered");
            explain_connection(cause)
        }
        other => {
            Error::new(RedactableText::default().any_data(secrets::masked(&other.to_string())))
        }
    }
}
