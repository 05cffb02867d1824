//! A session of Spark Connect.
//!
//! It uses only the transport of the official client. The DataFrame layer above that would hold
//! whole results in memory, and retry a dead server for minutes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use spark_connect_core::{ChannelBuilder, RetryPolicy, SparkConnectClient, SparkError};
use spark_connect_proto as proto;
use spark_connect_proto::command::CommandType;
use spark_connect_proto::execute_plan_response::ResponseType;
use spark_connect_proto::plan::OpType;
use spark_connect_proto::relation::RelType;
use tokio::runtime::Runtime;

use super::session::{Cluster, Session, Visit};
use super::source::Source;
use super::wire::{cause_of, visit_batches};
use crate::base::interrupt::{Guard, on_interrupt};
use crate::base::{Error, RedactableText, Result, secrets};
use crate::connect::timeouts::{CANCEL_TIMEOUT, CONNECT_TIMEOUT, no_network, with_stall_timeout};

/// The settings of every session. A cluster's own defaults could skip damaged files, turn a failed
/// cast into NULL, or follow its machines' time zone.
const SETTINGS: [(&str, &str); 10] = [
    ("spark.sql.session.timeZone", "UTC"),
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.variable.substitute", "false"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.parquet.mergeSchema", "true"),
    (
        "spark.sql.sources.partitionColumnTypeInference.enabled",
        "false",
    ),
    ("spark.sql.datetime.java8API.enabled", "true"),
];

/// gRPC's code for an error that the server raises while it evaluates a query.
const INTERNAL: i32 = 13;
/// gRPC's code for a refused token.
const UNAUTHENTICATED: i32 = 16;

/// A session on a cluster, with its own settings and views. Dropping it ends it on the server.
pub struct SparkConnect {
    label: String,
    name: String,
    takes_checkpoints: OnceLock<bool>,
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

impl Drop for SparkConnect {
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

fn sql(query: &str) -> RelType {
    RelType::Sql(proto::Sql {
        query: query.to_owned(),
        ..Default::default()
    })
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

impl SparkConnect {
    /// Connects to the server at an `sc://` URL, and begins a session there.
    pub fn open(url: &str) -> Result<SparkConnect> {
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
        SparkConnect::begin(link, label, &SETTINGS)
    }

    /// As [`Cluster::apart`].
    fn another(&self, settings: &[(&str, &str)]) -> Result<SparkConnect> {
        let link = Link {
            client: self.link.client.with_new_session_id(),
            runtime: self.link.runtime.clone(),
            token: self.link.token.clone(),
        };
        SparkConnect::begin(link, self.label.clone(), settings)
    }

    /// Makes a session of `link`. Asking for the server's version shows that it answers.
    fn begin(link: Link, label: String, settings: &[(&str, &str)]) -> Result<SparkConnect> {
        let link = Arc::new(link);
        let closing = link.clone();
        let _close_on_interrupt = on_interrupt(move || closing.close());
        let mut session = SparkConnect {
            label,
            name: String::new(),
            takes_checkpoints: OnceLock::new(),
            link,
            is_lost: false.into(),
            _close_on_interrupt,
        };
        session.name = format!("Apache Spark {}", session.ask_version()?);
        for (name, value) in settings {
            session.set(name, value)?;
        }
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

    /// Computes a query's rows now, and has the executors keep them.
    fn checkpoint(&self, query: &str) -> Result<proto::CachedRemoteRelation> {
        let command = proto::CheckpointCommand {
            relation: Some(relation(sql(query))),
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

    /// Sets one of the session's settings. Some managed clusters let nothing be set, so a setting
    /// that is right already is left alone.
    fn set(&self, name: &str, value: &str) -> Result<()> {
        if let Ok(mut values) = self.wait(self.link.client.get_configs(&[name]))
            && let Some(Some(current)) = values.pop()
            && current == value
        {
            return Ok(());
        }
        self.wait(self.link.client.set_config(name, value))
    }
}

impl Session for SparkConnect {
    fn label(&self) -> &str {
        &self.label
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn stream(&self, query: &str, visit: &mut Visit) -> Result<()> {
        self.run(OpType::Root(relation(sql(query))), |answer| {
            let ResponseType::ArrowBatch(sent) = answer else {
                return Ok(true);
            };
            match visit_batches(&sent.data, visit, transfer_error)? {
                None => Ok(false),
                Some(rows) if rows.cast_signed() == sent.row_count => Ok(true),
                Some(_) => Err(Error::new("a batch of rows came in part")),
            }
        })
    }

    fn view(&self, name: &str, source: Source) -> Result<Option<String>> {
        let mut checkpoint_id = None;
        let input = match source {
            Source::Query(query) if !self.keeps_results() => sql(query),
            Source::Query(query) => {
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

    fn forget(&self, name: &str, checkpoint: Option<String>) -> Result<()> {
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

    /// Serverless compute may refuse checkpoints. That is tried in a session of its own, since some
    /// refusals cannot be told from a lost connection.
    fn keeps_results(&self) -> bool {
        let try_one = || {
            self.another(&[])
                .and_then(|trial| trial.checkpoint("SELECT 1"))
        };
        *self.takes_checkpoints.get_or_init(|| try_one().is_ok())
    }

    fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }
}

impl Cluster for SparkConnect {
    fn apart(&self, settings: &[(&str, &str)]) -> Result<Box<dyn Session>> {
        Ok(Box::new(self.another(settings)?))
    }

    fn write(&self, query: &str, format: &str, path: &str, appends: bool) -> Result<()> {
        use proto::write_operation::{SaveMode, SaveType};
        let mode = if appends {
            SaveMode::Append
        } else {
            SaveMode::ErrorIfExists
        };
        let write = proto::WriteOperation {
            input: Some(relation(sql(query))),
            source: Some(format.to_owned()),
            save_type: Some(SaveType::Path(path.to_owned())),
            mode: mode.into(),
            options: [("ignoreNullFields".to_owned(), "false".to_owned())].into(),
            ..Default::default()
        };
        self.command(CommandType::WriteOperation(write), |_| Ok(true))
    }
}
