//! Old MongoDB servers, and connections that are cut.

use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};

use mongodb::bson::doc;

use crate::servers::{announced, fresh_name, mongo, mongo_database};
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
