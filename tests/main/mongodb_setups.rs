//! MongoDB as it is set up: old servers, TLS, pasted options, and connections that are cut.

use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};

use mongodb::bson::{Document, doc};
use mongodb::sync::Client;

use crate::servers::{PASSWORD, announced, fresh_name, mongo, mongo_database};
use crate::work::Work;

#[test]
fn the_oldest_version_is_audited() {
    let document =
        doc! { "_id": 1, "at": mongodb::bson::DateTime::from_millis(5), "lines": [{ "fee": 0.5 }] };
    let old = format!("{}/{}", announced("MONGODB_OLDEST"), fresh_name());
    mongo_database(&old)
        .collection("t")
        .insert_one(document.clone())
        .run()
        .unwrap();
    let (new, work) = (mongo(&[("t", vec![document])]), Work::new());
    work.config(&old, &new, "").audit(&[]).holds(&[]);
    work.config(&new, &old, "").audit(&[]).holds(&[]);
}

#[test]
fn a_server_that_is_too_old_is_named() {
    let url = format!("{}/shop", announced("MONGODB_TOO_OLD"));
    Work::new()
        .between(&url, &mongo(&[]))
        .refuses(&["too old", "4.4", "mongodump"]);
}

#[test]
fn a_connection_that_is_cut_inside_an_answer_is_named() {
    let documents = Vec::from_iter((0..50).map(|id| doc! { "_id": id, "v": "x".repeat(20_000) }));
    let url = mongo(&[("t", documents)]);
    let address = announced("MONGODB").replace("mongodb://", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relayed = url.replace(&address, &listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let server = TcpStream::connect(&address).unwrap();
            let (mut requests, mut forward) =
                (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut requests, &mut forward));
            std::thread::spawn(move || {
                _ = std::io::copy(&mut server.take(300_000), &mut client);
                client.shutdown(Shutdown::Both)
            });
        }
    });
    Work::new()
        .between(&relayed, &mongo(&[("t", vec![doc! {}])]))
        .refuses(&["the connection was", "run again"]);
}

#[test]
fn a_replica_set_with_a_password_and_tls_is_read_by_majority() {
    let (host, folder) = (announced("MONGODB_SET"), announced("CERTIFICATES"));
    let tls = |authority: &str| format!("tls=true&tlsCAFile={folder}/{authority}.crt");
    let admin = Client::with_uri_str(format!(
        "mongodb://{host}/?directConnection=true&{}",
        tls("authority")
    ))
    .unwrap()
    .database("admin");
    admin
        .run_command(
            doc! { "replSetInitiate": { "_id": "test", "members": [{ "_id": 0, "host": &host }] } },
        )
        .run()
        .unwrap();
    crate::work::wait_until(|| {
        admin
            .run_command(doc! { "createUser": "me", "pwd": PASSWORD, "roles": ["root"] })
            .run()
            .is_ok()
    });
    let url = |password: &str, authority: &str| {
        format!(
            "mongodb://me:{password}@{host}/shop?authSource=admin&serverSelectionTimeoutMS=3000&{}",
            tls(authority)
        )
    };
    let database = mongo_database(&url(PASSWORD, "authority"));
    database
        .collection("t")
        .insert_one(doc! { "_id": 1 })
        .run()
        .unwrap();
    database.run_command(doc! { "profile": 2 }).run().unwrap();
    let work = Work::new();
    assert!(
        !work
            .write("t.csv", "id\n1\n")
            .between(&url(PASSWORD, "authority"), "t.csv")
            .finds(&[])
            .out
            .contains(PASSWORD)
    );
    let by_majority = doc! { "command.find": "t", "command.readConcern.level": "majority" };
    assert_eq!(
        database
            .collection::<Document>("system.profile")
            .count_documents(by_majority)
            .run()
            .unwrap(),
        1
    );
    assert!(
        !work
            .between(&url("hunter2", "authority"), "t.csv")
            .refuses(&["authentication failed"])
            .err
            .contains("hunter2")
    );
    assert!(
        !work
            .between(&url("hunter2", "stranger"), "t.csv")
            .refuses(&["certificate"])
            .err
            .contains("hunter2")
    );
    assert!(
        !work
            .between(&url("hunter2%", "authority"), "t.csv")
            .exits(2)
            .err
            .contains("hunter2")
    );

    let pem = |name: &str| std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
    work.write("own.pem", pem("server.crt") + &pem("encrypted.key"));
    let with_key = |key_password: &str| {
        let identity =
            format!("tlsCertificateKeyFile=own.pem&tlsCertificateKeyFilePassword={key_password}");
        work.between(
            &format!("{}&{identity}", url(PASSWORD, "authority")),
            "t.csv",
        )
    };
    with_key(PASSWORD).finds(&[]);
    let refused = with_key("hunter2").refuses(&["decrypt"]);
    assert!(!refused.err.contains("hunter2"));

    let by_address = url(PASSWORD, "authority").replace("@localhost", "@127.0.0.1");
    let advice = "tlsAllowInvalidCertificates=true";
    work.between(&by_address, "t.csv").refuses(&[advice]);
    work.between(&format!("{by_address}&{advice}"), "t.csv")
        .finds(&[]);
}

#[test]
fn options_that_the_driver_does_not_know_stop_nothing() {
    let source = mongo(&[("t", vec![doc! { "_id": 1 }])]);
    let validated =
        doc! { "collMod": "t", "validator": { "_id": 1 }, "validationAction": "errorAndLog" };
    // This action came with MongoDB 8.1.
    mongo_database(&source)
        .run_command(validated)
        .run()
        .unwrap();
    let pasted = format!("{source}?compressors=zstd,zlib&uuidRepresentation=standard");
    Work::new()
        .write("t.json", r#"{"_id": 1}"#)
        .between(&pasted, "t.json")
        .finds(&[]);
}

#[test]
fn the_dump_of_a_time_series_is_refused_as_that() {
    let buckets = doc! { "_id": 1, "control": {}, "data": {} }
        .to_vec()
        .unwrap();
    let work = Work::new();
    work.write("dump/system.buckets.t.bson", buckets)
        .write("t.json", "{}");
    work.between("dump", "t.json")
        .refuses(&["time series", "mongoexport"]);
}
