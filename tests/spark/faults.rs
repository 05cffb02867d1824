//! Tokens, dead servers and interrupts.

use std::process::{Command, Stdio};

use crate::servers::{PASSWORD, announced};
use crate::work::{Work, items, signal, wait_until};
use crate::{SESSION, URL};

#[test]
fn a_token_never_shows_and_a_dead_server_fails() {
    let work = Work::table("id\n1\n", "id\n1\n", "");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (url, cause) in [
        (URL.replace(PASSWORD, "hunter2"), "token"),
        (URL.replace(PASSWORD, "hunter2=="), "%3D"),
        (
            URL.replace(PASSWORD, "hunter2;use_ssl=true"),
            "cannot connect",
        ),
        (
            format!("sc://{}/;token=hunter2", silent.local_addr().unwrap()),
            "no answer in 10 seconds",
        ),
    ] {
        assert!(
            !work
                .run(&["--engine", &url])
                .refuses(&[cause])
                .err
                .contains("hunter2")
        );
    }
}

#[test]
fn ctrl_c_interrupts_the_job() {
    let work = Work::new();
    let sleeping = "SELECT id FROM range(0, 770, 1, 77) WHERE reflect('java.lang.Thread', 'sleep', 500L) <> reflect('java.lang.String', 'valueOf', id)";
    work.write("t.csv", "id\n").config(
        &URL,
        "t.csv",
        &format!("[tables.t]\nsource_query = \"{sleeping}\""),
    );
    let child = work
        .command(&["reconcile", "run", "--engine", &URL])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The job's own number of tasks tells it from those of other tests.
    let is_running = || {
        let jobs = Command::new("curl")
            .args([
                "-sf",
                "--noproxy",
                "*",
                &format!(
                    "{}/api/v1/applications/{}/jobs?status=running",
                    announced("SPARK_UI"),
                    SESSION.texts("SET spark.app.id").unwrap()[0][1]
                ),
            ])
            .output();
        items(&serde_json::from_slice(&jobs.unwrap().stdout).unwrap())
            .any(|job| job["numTasks"] == 77)
    };
    wait_until(is_running);
    signal(&child, "-INT");
    work.finished(child.wait_with_output().unwrap())
        .refuses(&["interrupted"]);
    wait_until(|| !is_running());
}
