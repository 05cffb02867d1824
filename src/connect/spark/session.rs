//! A session of Spark Connect.
//!
//! It uses only the transport of the official client. The DataFrame layer above that would hold
//! whole results in memory, and retry a dead server for minutes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use spark_connect_core::{ChannelBuilder, RetryPolicy, SparkConnectClient, SparkError};
use spark_connect_proto as proto;
use spark_connect_proto::command::CommandType;
use spark_connect_proto::execute_plan_response::ResponseType;
use spark_connect_proto::plan::OpType;
use spark_connect_proto::relation::RelType;
use tokio::runtime::Runtime;

use super::Source;
use crate::base::interrupt::{Guard, on_interrupt};
use crate::base::{Error, RedactableText, Result, secrets};
use crate::connect::timeouts::{CANCEL_TIMEOUT, CONNECT_TIMEOUT, no_network, with_stall_timeout};

/// gRPC's code for an error that the server raises while it evaluates a query.
const INTERNAL: i32 = 13;
/// gRPC's code for a refused token.
const UNAUTHENTICATED: i32 = 16;

/// A session on a cluster, with its own settings and views. Dropping it ends it on the server.
pub struct Session {
    /// `sc://host:port`
    pub label: String,
    pub version: String,
    link: Arc<Link>,
    is_lost: AtomicBool,
    /// Closes the session if the run is interrupted.
    _close_on_interrupt: Guard,
}

/// The client of one session, which the session shares with its handler of interrupts.
struct Link {
    client: SparkConnectClient,
    runtime: Arc<Runtime>,
    /// The URL's token, kept so that it can be masked in the server's messages.
    token: Option<String>,
}

impl Link {
    /// Ends the session on the server, and with it its jobs, views and checkpoints.
    fn close(&self) {
        let close = async {
            _ = self.client.interrupt_all().await;
            _ = self.client.release_session().await;
        };
        _ = self
            .runtime
            .block_on(async { tokio::time::timeout(CANCEL_TIMEOUT, close).await });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.link.close();
    }
}

fn relation(rel_type: RelType) -> proto::Relation {
    proto::Relation {
        common: None,
        rel_type: Some(rel_type),
    }
}

fn sql_relation(query: &str) -> proto::Relation {
    relation(RelType::Sql(proto::Sql {
        query: query.to_owned(),
        ..Default::default()
    }))
}

fn transfer_error(cause: arrow::error::ArrowError) -> Error {
    Error::new(format!("rows could not pass to or from Spark: {cause}"))
}

/// Encodes a batch as an Arrow IPC stream.
fn encode_batch(batch: &RecordBatch) -> Result<Vec<u8>, arrow::error::ArrowError> {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    writer.into_inner()
}

/// Cuts a server's message down to its cause. What follows that is the query's plan, or the
/// server's stack.
fn cause_of(message: &str) -> &str {
    let line = message
        .lines()
        .find(|line| !line.trim().is_empty())
        .unwrap_or_default();
    let cause = line.split(" SQLSTATE").next().unwrap_or_default();
    cause.strip_prefix("[Internal error] ").unwrap_or(cause)
}

impl Session {
    /// Connects to the server at an `sc://` URL, and begins a session there.
    pub fn open(url: &str) -> Result<Session> {
        crate::connect::tls::choose_provider();
        // The client's own message would quote the part that it cannot parse, which may be the
        // token.
        let malformed = |_| {
            Error::new("the URL is not sc://host:port/;name=value;…")
                .help("in a value, write = as %3D")
        };
        let channel = ChannelBuilder::parse(url.trim_end_matches(';')).map_err(malformed)?;
        let label = format!("sc://{}", channel.endpoint());
        let token = channel.token();
        if channel.get("session_id").is_some() {
            return Err(Error::new(
                "session_id is refused, since Proofload sets up and ends a session of its own",
            ));
        }
        if token.is_some() && !channel.use_ssl() && !channel.is_loopback() {
            return Err(Error::new("a token is sent to another host only over TLS")
                .help("add ;use_ssl=true to the URL"));
        }
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let runtime = Arc::new(runtime.map_err(no_network)?);
        let connected = runtime.block_on(SparkConnectClient::connect(&channel));
        let mut client =
            connected.map_err(|_| Error::new(format!("cannot set up a connection to {label}")))?;
        client.set_retry_policy(RetryPolicy::no_retries());
        let link = Link {
            client,
            runtime,
            token,
        };
        Session::begin(link, label)
    }

    /// Begins another session on the same connection, with settings of its own.
    pub fn apart(&self) -> Result<Session> {
        let Link {
            client,
            runtime,
            token,
        } = &*self.link;
        let link = Link {
            client: client.with_new_session_id(),
            runtime: runtime.clone(),
            token: token.clone(),
        };
        Session::begin(link, self.label.clone())
    }

    /// Makes a session of `link`. Asking for the server's version shows that it answers.
    fn begin(link: Link, label: String) -> Result<Session> {
        let link = Arc::new(link);
        let closing = link.clone();
        let _close_on_interrupt = on_interrupt(move || closing.close());
        let mut session = Session {
            label,
            version: String::new(),
            link,
            is_lost: false.into(),
            _close_on_interrupt,
        };
        session.version = session.ask_version()?;
        Ok(session)
    }

    fn ask_version(&self) -> Result<String> {
        let request = proto::AnalyzePlanRequest {
            session_id: self.link.client.session_id().to_owned(),
            user_context: Some(self.user_context()),
            analyze: Some(proto::analyze_plan_request::Analyze::SparkVersion(
                Default::default(),
            )),
            ..Default::default()
        };
        let ask = async {
            tokio::time::timeout(CONNECT_TIMEOUT, self.link.client.analyze_plan(request)).await
        };
        let answer = match self.link.runtime.block_on(ask) {
            Ok(answer) => answer.map_err(|error| self.explain(&error)),
            Err(_) => Err(Error::new(format!(
                "no answer in {} seconds",
                CONNECT_TIMEOUT.as_secs()
            ))),
        };
        let label = &self.label;
        let answer = answer.map_err(|error| error.within(format!("cannot connect to {label}")))?;
        match answer.result {
            Some(proto::analyze_plan_response::Result::SparkVersion(spark)) => Ok(spark.version),
            _ => Err(Error::new(format!("{label} did not give its version"))),
        }
    }

    fn user_context(&self) -> proto::UserContext {
        proto::UserContext {
            user_id: self.link.client.user_id().unwrap_or_default().to_owned(),
            ..Default::default()
        }
    }

    /// Turns the client's error into one for the user. Unless only a query failed, it also marks
    /// the session as lost.
    fn explain(&self, error: &SparkError) -> Error {
        let mut message = secrets::masked(&error.message);
        if let Some(token) = &self.link.token {
            message = message.replace(token.as_str(), "***");
        }
        let cause = cause_of(&message);
        if error.grpc_code != Some(INTERNAL) {
            self.is_lost.store(true, Ordering::Relaxed);
        }
        // Class 42 of SQLSTATE is about the query's text. Any other error may quote a value.
        let is_about_query = error
            .sql_state
            .as_ref()
            .is_some_and(|state| state.starts_with("42"));
        match error.grpc_code {
            Some(INTERNAL) if is_about_query => Error::new(cause),
            Some(INTERNAL) => Error::new(RedactableText::default().any_data(cause)),
            Some(UNAUTHENTICATED) => {
                Error::new("the server refused the token").help("add ;token=… to the URL")
            }
            _ => Error::new(format!("the connection failed: {cause}"))
                .help("check the host, the port and use_ssl, and that Spark Connect is running"),
        }
    }

    /// Whether a failure was the connection's, and not a query's.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// Waits for the server's answer. If the server stalls, the session is lost.
    fn wait<T>(&self, answer: impl Future<Output = Result<T, SparkError>>) -> Result<T> {
        if self.is_lost() {
            return Err(
                Error::new(format!("the connection to {} was lost earlier", self.label))
                    .help("run again"),
            );
        }
        let answer = self.link.runtime.block_on(with_stall_timeout(answer));
        if answer.is_err() {
            self.is_lost.store(true, Ordering::Relaxed);
        }
        answer?.map_err(|error| self.explain(&error))
    }

    /// Runs a plan, and gives each answer to `visit` until that returns false.
    ///
    /// Unless `visit` stops it, it succeeds only if the server says that the result is complete.
    fn run(&self, plan: OpType, mut visit: impl FnMut(ResponseType) -> Result<bool>) -> Result<()> {
        let client = &self.link.client;
        let id = uuid::Uuid::new_v4().to_string();
        let request = proto::ExecutePlanRequest {
            session_id: client.session_id().to_owned(),
            user_context: Some(self.user_context()),
            operation_id: Some(id.clone()),
            plan: Some(proto::Plan {
                op_type: Some(plan),
            }),
            ..Default::default()
        };
        let mut answers = self.wait(client.execute_plan_reattachable(request))?;
        let mut is_complete = false;
        while let Some(answer) = self.wait(answers.message())? {
            let Some(response) = answer.response_type else {
                continue;
            };
            is_complete |= matches!(response, ResponseType::ResultComplete(_));
            let wants_more = visit(response);
            if !matches!(wants_more, Ok(true)) {
                _ = self.wait(client.interrupt_operation(&id));
                return wants_more.map(drop);
            }
        }
        if is_complete {
            Ok(())
        } else {
            Err(Error::new("the server's answer stopped before its end"))
        }
    }

    fn command(
        &self,
        command: CommandType,
        visit: impl FnMut(ResponseType) -> Result<bool>,
    ) -> Result<()> {
        self.run(
            OpType::Command(proto::Command {
                command_type: Some(command),
            }),
            visit,
        )
    }

    /// Sets one of the session's settings. Some managed clusters let nothing be set, so a setting
    /// that is right already is left alone.
    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        if let Ok(mut values) = self.wait(self.link.client.get_configs(&[name]))
            && let Some(Some(current)) = values.pop()
            && current == value
        {
            return Ok(());
        }
        self.wait(self.link.client.set_config(name, value))
    }

    /// Runs a query, and gives each batch of its result to `visit` until that returns false.
    pub fn stream(
        &self,
        query: &str,
        visit: &mut dyn FnMut(RecordBatch) -> Result<bool>,
    ) -> Result<()> {
        self.run(OpType::Root(sql_relation(query)), |answer| {
            let ResponseType::ArrowBatch(sent) = answer else {
                return Ok(true);
            };
            let mut rows = 0;
            let batches = arrow_ipc::reader::StreamReader::try_new(&sent.data[..], None)
                .map_err(transfer_error)?;
            for batch in batches {
                let batch = batch.map_err(transfer_error)?;
                rows += batch.num_rows() as i64;
                if !visit(batch)? {
                    return Ok(false);
                }
            }
            if rows == sent.row_count {
                Ok(true)
            } else {
                Err(Error::new("a batch of rows came in part"))
            }
        })
    }

    /// Makes a view that only this session sees.
    ///
    /// For a checkpoint, it returns the id that [`Session::forget`] needs to free the rows.
    pub fn view(&self, name: &str, source: Source) -> Result<Option<String>> {
        let mut checkpoint_id = None;
        let input = match source {
            Source::Checkpoint(query) => {
                let cached = self.checkpoint(query)?;
                checkpoint_id = Some(cached.relation_id.clone());
                RelType::CachedRemoteRelation(cached)
            }
            Source::Upload(batch) => RelType::LocalRelation(proto::LocalRelation {
                data: Some(encode_batch(batch).map_err(transfer_error)?.into()),
                schema: None,
            }),
            Source::Read {
                format,
                path,
                schema,
                options,
            } => {
                let source = proto::read::DataSource {
                    format: Some(format.to_owned()),
                    schema: schema.map(str::to_owned),
                    options: options
                        .iter()
                        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
                        .collect(),
                    paths: path.map(str::to_owned).into_iter().collect(),
                    ..Default::default()
                };
                RelType::Read(proto::Read {
                    read_type: Some(proto::read::ReadType::DataSource(source)),
                    is_streaming: false,
                })
            }
        };
        let view = proto::CreateDataFrameViewCommand {
            input: Some(relation(input)),
            name: name.to_owned(),
            is_global: false,
            replace: true,
        };
        self.command(CommandType::CreateDataframeView(view), |_| Ok(true))?;
        Ok(checkpoint_id)
    }

    /// Computes a query's rows now, and has the executors keep them.
    fn checkpoint(&self, query: &str) -> Result<proto::CachedRemoteRelation> {
        let command = proto::CheckpointCommand {
            relation: Some(sql_relation(query)),
            local: true,
            eager: true,
            storage_level: None,
        };
        let mut cached = None;
        self.command(CommandType::CheckpointCommand(command), |answer| {
            if let ResponseType::CheckpointCommandResult(result) = answer {
                cached = result.relation;
            }
            Ok(true)
        })?;
        cached.ok_or_else(|| Error::new("the server kept no result"))
    }

    /// Drops a view, and frees the rows of its checkpoint if it has one.
    pub fn forget(&self, name: &str, checkpoint: Option<String>) -> Result<()> {
        let drop_view = proto::catalog::CatType::DropTempView(proto::DropTempView {
            view_name: name.to_owned(),
        });
        let plan = relation(RelType::Catalog(proto::Catalog {
            cat_type: Some(drop_view),
        }));
        self.run(OpType::Root(plan), |_| Ok(true))?;
        let Some(relation_id) = checkpoint else {
            return Ok(());
        };
        let remove = proto::RemoveCachedRemoteRelationCommand {
            relation: Some(proto::CachedRemoteRelation { relation_id }),
        };
        self.command(
            CommandType::RemoveCachedRemoteRelationCommand(remove),
            |_| Ok(true),
        )
    }

    /// Has the cluster write a query's rows into a folder, which must be new unless `appends`.
    pub fn write(&self, query: &str, format: &str, path: &str, appends: bool) -> Result<()> {
        use proto::write_operation::{SaveMode, SaveType};
        let mode = if appends {
            SaveMode::Append
        } else {
            SaveMode::ErrorIfExists
        };
        let write = proto::WriteOperation {
            input: Some(sql_relation(query)),
            source: Some(format.to_owned()),
            save_type: Some(SaveType::Path(path.to_owned())),
            mode: mode.into(),
            options: [("ignoreNullFields".to_owned(), "false".to_owned())].into(),
            ..Default::default()
        };
        self.command(CommandType::WriteOperation(write), |_| Ok(true))
    }
}
