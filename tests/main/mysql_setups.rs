//! Old MySQL servers, legacy character sets, and MariaDB's logins.

use crate::servers::{PASSWORD, fresh_name, mysql, mysql_on, mysql_run};
use crate::work::Work;

#[test]
fn the_oldest_version_is_audited() {
    let schema = "create table t (id int auto_increment primary key, f float, d double, n decimal(9,2), j json,
            v varchar(9), b blob, at datetime(6), e enum('a'));
        insert into t values (1, 1.5, 0.1, 1.25, '{\"a\": 1}', 'é', x'00', '2020-01-01', 'a')";
    let (old, new, work) = (mysql_on("MYSQL_OLDEST", schema), mysql(schema), Work::new());
    work.config(&old, &new, "").audit(&[]).holds(&[]);
    work.config(&new, &old, "")
        .audit(&["--digests", "always"])
        .holds(&[]);
    mysql_run(&old, "update t set f = 1.5000001");
    work.run(&[]).finds(&["value 1 f"]);
}

#[test]
fn the_oldest_versions_limit_on_time_is_lifted_and_its_tls_is_named() {
    let url = mysql_on("MYSQL_OLDEST", "create view t as select 1 id, sleep(1.5) v");
    let work = Work::new();
    work.write("t.csv", "id,v\n1,0\n");
    work.between(
        &format!(
            "{}?charset=utf8mb4",
            url.replace("mysql:", "mysql+pymysql:")
        ),
        "t.csv",
    )
    .finds(&[]);
    work.between(&format!("{url}?ssl-mode=REQUIRED"), "t.csv")
        .refuses(&["no TLS of version 1.2"]);
}

#[test]
fn a_character_with_two_codes_is_that_character() {
    let source = mysql(
        "create table t (id int primary key, v varchar(9) character set cp932);
         insert into t values (1, _cp932 X'EEE03F'), (2, _cp932 X'FBFC3F'), (3, _cp932 X'8540')",
    );
    let work = Work::new();
    work.write("t.csv", "id,v\n1,髙?\n2,髙?\n3,?\n");
    work.between(&source, "t.csv").finds(&["value 3 v"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_is_reached_by_its_ed25519_login() {
    let user = fresh_name();
    let url = mysql_on(
        "MARIADB",
        &format!(
            "create table t as select 1 id; install soname 'auth_ed25519';
             create user {user} identified via ed25519 using password('{PASSWORD}'); grant select on *.* to {user}"
        ),
    );
    let work = Work::new();
    work.write("t.csv", "id\n1\n")
        .between(&url.replace("tester", &user), "t.csv")
        .finds(&[]);
}
