//! The servers that `scripts/with-servers` starts. Without them, the tests that need them fail.

use std::sync::atomic::{AtomicU32, Ordering};

pub const PASSWORD: &str = "proofload-test-password";

pub fn announced(name: &str) -> String {
    std::env::var(format!("PROOFLOAD_TEST_{name}"))
        .unwrap_or_else(|_| panic!("no {name} server: run the tests with `make test`"))
}

pub fn fresh_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!(
        "db{}_{}",
        std::process::id(),
        COUNT.fetch_add(1, Ordering::Relaxed)
    )
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

/// Runs `sql`, and gives the first cell of each row.
pub fn postgres_run(url: &str, sql: &str) -> Vec<Option<String>> {
    block_on(async {
        let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
            .await
            .unwrap();
        tokio::spawn(connection);
        let cell = |message| {
            if let tokio_postgres::SimpleQueryMessage::Row(row) = message {
                Some(row.get(0).map(str::to_owned))
            } else {
                None
            }
        };
        client
            .simple_query(sql)
            .await
            .unwrap_or_else(|error| panic!("{error:?} in {sql}"))
            .into_iter()
            .filter_map(cell)
            .collect()
    })
}

/// The URL of a new database in which `sql` has run.
pub fn postgres(sql: &str) -> String {
    let (server, name) = (announced("POSTGRES"), fresh_name());
    postgres_run(
        &format!("{server}/postgres"),
        &format!("create database {name}"),
    );
    postgres_run(&format!("{server}/{name}"), sql);
    format!("{server}/{name}")
}

pub fn mongo_database(url: &str) -> mongodb::sync::Database {
    mongodb::sync::Client::with_uri_str(url)
        .unwrap()
        .default_database()
        .unwrap()
}

/// The URL of a new database that holds these collections.
pub fn mongo(collections: &[(&str, Vec<mongodb::bson::Document>)]) -> String {
    let url = format!("{}/{}", announced("MONGODB"), fresh_name());
    let database = mongo_database(&url);
    for (name, documents) in collections {
        database
            .collection::<mongodb::bson::Document>(name)
            .insert_many(documents)
            .run()
            .unwrap();
    }
    url
}

/// Runs `sql`, and gives the first cell of each row of its first statement.
pub fn mysql_run(url: &str, sql: &str) -> Vec<Option<String>> {
    use mysql_async::prelude::Queryable;
    block_on(async {
        let mut connection = mysql_async::Conn::from_url(format!("{url}?prefer_socket=false"))
            .await
            .unwrap();
        let mut result = connection
            .query_iter(sql)
            .await
            .unwrap_or_else(|error| panic!("{error} in {sql}"));
        let cells = result.map(|row| row.get(0).unwrap()).await.unwrap();
        result
            .drop_result()
            .await
            .unwrap_or_else(|error| panic!("{error} in {sql}"));
        connection.disconnect().await.unwrap();
        cells
    })
}

/// The URL of a new database of the server `MYSQL` or `MARIADB`, in which `sql` has run with no
/// strict mode.
pub fn mysql_on(server: &str, sql: &str) -> String {
    let (server, name) = (announced(server), fresh_name());
    let prepare = "set names utf8mb4, sql_mode = '', time_zone = '+00:00'";
    mysql_run(
        &server,
        &format!("create database {name} character set utf8mb4; use {name}; {prepare}; {sql}"),
    );
    format!("{server}/{name}")
}

pub fn mysql(sql: &str) -> String {
    mysql_on("MYSQL", sql)
}

/// The same URL through a relay, which holds back each request for 15 ms.
pub fn distant(url: &str) -> String {
    relayed(url, |_| {
        std::thread::sleep(std::time::Duration::from_millis(15));
        None
    })
}

/// The same URL through a relay. `intercept` sees what a client sends, and may answer in the server's
/// place.
pub fn relayed(
    url: &str,
    intercept: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
) -> String {
    use std::io::{Read, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};

    let after_login = url.rsplit(['@']).next().unwrap();
    let after_scheme = after_login.rsplit("://").next().unwrap();
    let address = after_scheme.split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relayed = url.replace(&address, &listener.local_addr().unwrap().to_string());
    let intercept = std::sync::Arc::new(intercept);
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let mut server = TcpStream::connect(&address).unwrap();
            let (mut answers, mut back) =
                (server.try_clone().unwrap(), client.try_clone().unwrap());
            std::thread::spawn(move || {
                _ = std::io::copy(&mut answers, &mut back);
                _ = back.shutdown(Shutdown::Both);
            });
            let intercept = intercept.clone();
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    _ = match intercept(&String::from_utf8_lossy(&buffer[..length])) {
                        Some(answer) => client.write_all(answer.as_bytes()),
                        None => server.write_all(&buffer[..length]),
                    };
                }
                _ = server.shutdown(Shutdown::Both);
            });
        }
    });
    relayed
}
