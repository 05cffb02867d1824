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

#[test]
fn a_login_that_cannot_be_used_is_named() {
    let [clear, unknown] = [fresh_name(), fresh_name()];
    let url = mysql_on(
        "MYSQL_OLDEST",
        &format!(
            "create user {clear} identified with cleartext_plugin_server as '{PASSWORD}';
             create user {unknown} identified with test_plugin_server as '{PASSWORD}'"
        ),
    );
    let work = Work::new();
    let as_user = |user: &str| {
        work.write("t.csv", "id\n")
            .between(&url.replace("tester", user), "t.csv")
    };
    as_user(&clear).refuses(&["only over TLS"]);
    as_user(&unknown).refuses(&["auth_test_plugin", "caching_sha2_password"]);
}

/// The system has no such user, so the server's own refusal shows that it got the password.
#[test]
#[ignore = "needs MariaDB"]
fn a_password_is_sent_in_the_clear_only_over_tls() {
    let user = fresh_name();
    let url = mysql_on("MARIADB", &format!("create user {user} identified via pam"))
        .replace("tester", &user);
    let work = Work::new();
    work.write("t.csv", "id\n")
        .between(&url, "t.csv")
        .refuses(&["Access denied"]);
    work.between(&format!("{url}?ssl-mode=DISABLED"), "t.csv")
        .refuses(&["only over TLS"]);
}
