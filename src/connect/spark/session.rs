//! A session of Spark Connect.
//!
//! It uses the transport of the official client. The DataFrame layer above that would hold whole results in memory,
//! and retry a dead server for minutes.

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

/// gRPC's codes for what the server raises while it evaluates a query, and for a refused token.
const INTERNAL: i32 = 13;
const UNAUTHENTICATED: i32 = 16;

pub struct Session {
    /// `sc://host:port`
    pub label: String,
    pub version: String,
    link: Arc<Link>,
    is_lost: AtomicBool,
    _open: Guard,
}

struct Link {
    client: SparkConnectClient,
    runtime: Arc<Runtime>,
    token: Option<String>,
}

impl Link {
    /// Its jobs, views and checkpoints end with it.
    fn close(&self) {
        let close = async {
            (
                self.client.interrupt_all().await,
                self.client.release_session().await,
            )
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

fn sql(query: &str) -> proto::Relation {
    relation(RelType::Sql(proto::Sql {
        query: query.to_owned(),
        ..Default::default()
    }))
}

fn unreadable(cause: arrow::error::ArrowError) -> Error {
    Error::new(format!("rows could not pass to or from Spark: {cause}"))
}

impl Session {
    pub fn open(url: &str) -> Result<Session> {
        crate::connect::tls::choose_provider();
        // The client's own message would quote the part that it cannot parse, which may be the token.
        let malformed = |_| {
            Error::new("the URL is not sc://host:port/;name=value;…")
                .help("in a value, write = as %3D")
        };
        let channel = ChannelBuilder::parse(url.trim_end_matches(';')).map_err(malformed)?;
        let (label, token) = (format!("sc://{}", channel.endpoint()), channel.token());
        if channel.get("session_id").is_some() {
            return Err(Error::new(
                "session_id is refused, since Proofload sets up and ends a session of its own",
            ));
        } else if token.is_some() && !channel.use_ssl() && !channel.is_loopback() {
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
        Session::begin(
            Link {
                client,
                runtime,
                token,
            },
            label,
        )
    }

    /// Another session on the same connection, with settings of its own.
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

    fn begin(link: Link, label: String) -> Result<Session> {
        let link = Arc::new(link);
        let closing = link.clone();
        let _open = on_interrupt(move || closing.close());
        let mut session = Session {
            label,
            version: String::new(),
            link,
            is_lost: false.into(),
            _open,
        };
        let request = proto::AnalyzePlanRequest {
            session_id: session.link.client.session_id().to_owned(),
            user_context: Some(session.user()),
            analyze: Some(proto::analyze_plan_request::Analyze::SparkVersion(
                Default::default(),
            )),
            ..Default::default()
        };
        let ask = async {
            tokio::time::timeout(CONNECT_TIMEOUT, session.link.client.analyze_plan(request)).await
        };
        let silent = |_| {
            Error::new(format!(
                "no answer in {} seconds",
                CONNECT_TIMEOUT.as_secs()
            ))
        };
        let answer = session.link.runtime.block_on(ask).map_err(silent);
        let answer = answer.and_then(|answer| answer.map_err(|error| session.explain(&error)));
        match answer
            .map_err(|error| error.within(format!("cannot connect to {}", session.label)))?
            .result
        {
            Some(proto::analyze_plan_response::Result::SparkVersion(said)) => {
                session.version = said.version
            }
            _ => {
                return Err(Error::new(format!(
                    "{} did not give its version",
                    session.label
                )));
            }
        }
        Ok(session)
    }

    fn user(&self) -> proto::UserContext {
        proto::UserContext {
            user_id: self.link.client.user_id().unwrap_or_default().to_owned(),
            ..Default::default()
        }
    }

    fn explain(&self, error: &SparkError) -> Error {
        let said = secrets::masked(&error.message);
        let said = self
            .link
            .token
            .iter()
            .fold(said, |said, token| said.replace(token, "***"));
        // What follows is the query's plan, or the server's stack.
        let said = said
            .lines()
            .find(|line| !line.trim().is_empty())
            .unwrap_or_default()
            .split(" SQLSTATE")
            .next()
            .unwrap_or_default();
        let said = said.strip_prefix("[Internal error] ").unwrap_or(said);
        self.is_lost
            .fetch_or(error.grpc_code != Some(INTERNAL), Ordering::Relaxed);
        match error.grpc_code {
            // Class 42 is about the query. Any other may quote a value.
            Some(INTERNAL)
                if error
                    .sql_state
                    .as_ref()
                    .is_some_and(|state| state.starts_with("42")) =>
            {
                Error::new(said)
            }
            Some(INTERNAL) => Error::new(RedactableText::default().any_data(said)),
            Some(UNAUTHENTICATED) => {
                Error::new("the server refused the token").help("add ;token=… to the URL")
            }
            _ => Error::new(format!("the connection failed: {said}"))
                .help("check the host, the port and use_ssl, and that Spark Connect is running"),
        }
    }

    /// Whether a failure was the connection's, and not a query's.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    fn wait<T>(&self, answer: impl Future<Output = Result<T, SparkError>>) -> Result<T> {
        if self.is_lost() {
            return Err(
                Error::new(format!("the connection to {} was lost earlier", self.label))
                    .help("run again"),
            );
        }
        let answer = self.link.runtime.block_on(with_stall_timeout(answer));
        answer
            .inspect_err(|_| self.is_lost.store(true, Ordering::Relaxed))?
            .map_err(|error| self.explain(&error))
    }

    /// Gives each answer to `visit`, until that gives false. It succeeds only if the server says that it is complete.
    fn run(&self, plan: OpType, mut visit: impl FnMut(ResponseType) -> Result<bool>) -> Result<()> {
        let (client, id) = (&self.link.client, uuid::Uuid::new_v4().to_string());
        let request = proto::ExecutePlanRequest {
            session_id: client.session_id().to_owned(),
            user_context: Some(self.user()),
            operation_id: Some(id.clone()),
            plan: Some(proto::Plan {
                op_type: Some(plan),
            }),
            ..Default::default()
        };
        let (mut answers, mut is_complete) =
            (self.wait(client.execute_plan_reattachable(request))?, false);
        while let Some(answer) = self.wait(answers.message())? {
            is_complete |= matches!(answer.response_type, Some(ResponseType::ResultComplete(_)));
            if let stop @ (Ok(false) | Err(_)) = answer.response_type.map_or(Ok(true), &mut visit) {
                _ = self.wait(client.interrupt_operation(&id));
                return stop.map(drop);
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

    /// Some managed clusters let nothing be set, so what is right already is left alone.
    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        match self
            .wait(self.link.client.get_configs(&[name]))
            .ok()
            .and_then(|mut values| values.pop()?)
        {
            Some(now) if now == value => Ok(()),
            _ => self.wait(self.link.client.set_config(name, value)),
        }
    }

    /// Gives each batch of the result to `visit`, until that gives false.
    pub fn stream(
        &self,
        query: &str,
        visit: &mut dyn FnMut(RecordBatch) -> Result<bool>,
    ) -> Result<()> {
        self.run(OpType::Root(sql(query)), |answer| {
            let ResponseType::ArrowBatch(sent) = answer else {
                return Ok(true);
            };
            let mut rows = 0;
            for batch in arrow_ipc::reader::StreamReader::try_new(&sent.data[..], None)
                .map_err(unreadable)?
            {
                let batch = batch.map_err(unreadable)?;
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

    /// Makes a view that only this session sees. For a checkpoint, it gives what [`Session::forget`] takes.
    pub fn view(&self, name: &str, source: Source) -> Result<Option<String>> {
        let mut kept = None;
        let input = match source {
            Source::Checkpoint(query) => {
                let command = proto::CheckpointCommand {
                    relation: Some(sql(query)),
                    local: true,
                    eager: true,
                    storage_level: None,
                };
                self.command(CommandType::CheckpointCommand(command), |answer| {
                    if let ResponseType::CheckpointCommandResult(result) = answer {
                        kept = result.relation;
                    }
                    Ok(true)
                })?;
                RelType::CachedRemoteRelation(
                    kept.clone()
                        .ok_or_else(|| Error::new("the server kept no result"))?,
                )
            }
            Source::Upload(batch) => {
                let write = || {
                    let mut writer =
                        arrow_ipc::writer::StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
                    writer.write(batch).and_then(|()| writer.into_inner())
                };
                RelType::LocalRelation(proto::LocalRelation {
                    data: Some(write().map_err(unreadable)?.into()),
                    schema: None,
                })
            }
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
        Ok(kept.map(|kept| kept.relation_id))
    }

    pub fn forget(&self, name: &str, checkpoint: Option<String>) -> Result<()> {
        let drop_view = proto::catalog::CatType::DropTempView(proto::DropTempView {
            view_name: name.to_owned(),
        });
        self.run(
            OpType::Root(relation(RelType::Catalog(proto::Catalog {
                cat_type: Some(drop_view),
            }))),
            |_| Ok(true),
        )?;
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
        let write = proto::WriteOperation {
            input: Some(sql(query)),
            source: Some(format.to_owned()),
            save_type: Some(SaveType::Path(path.to_owned())),
            mode: if appends {
                SaveMode::Append
            } else {
                SaveMode::ErrorIfExists
            }
            .into(),
            options: [("ignoreNullFields".to_owned(), "false".to_owned())].into(),
            ..Default::default()
        };
        self.command(CommandType::WriteOperation(write), |_| Ok(true))
    }
}
