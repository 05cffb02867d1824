//! Old, oddly set up and oddly named PostgreSQL servers.

use crate::servers::{PASSWORD, announced, fresh_name, postgres, postgres_run};
use crate::work::Work;

const TABLE: &str = "create table t (id int primary key, v text); insert into t values (1, 'a');";

/// The URL of a new database of `server`, made with `options`, in which `sql` has run.
fn database_on(server: &str, options: &str, sql: &str) -> String {
    let (server, name) = (announced(server), fresh_name());
    postgres_run(
        &format!("{server}/postgres"),
        &format!("create database {name} {options}"),
    );
    postgres_run(&format!("{server}/{name}"), sql);
    format!("{server}/{name}")
}

fn against_file(work: Work, url: &str) -> crate::work::Ran {
    work.write("t.csv", "id,v\n1,a\n").between(url, "t.csv")
}

#[test]
fn the_oldest_version_is_audited_with_its_keys_sequences_and_large_objects() {
    let schema = "create type mood as enum ('ok');
        create table p (id serial primary key, code text unique, n numeric, j jsonb, m mood, r int4range, at timestamptz);
        create table c (p int references p, file oid);
        insert into p values (default, 'é', 1.50, '{\"a\": 1}', 'ok', '[1,2)', '2020-01-01Z');
        insert into c values (1, lo_from_bytea(0, 'x'));";
    let (old, new) = (database_on("POSTGRES_OLDEST", "", schema), postgres(schema));
    let work = Work::new();
    for (source, target) in [(&old, &new), (&new, &old)] {
        work.config(source, target, "")
            .audit(&["--digests", "always"])
            .holds(&[]);
    }
    postgres_run(
        &old,
        "select setval('p_id_seq', 1, false); update p set n = 2",
    );
    work.run(&[]).finds(&["value 1 n"]);
    work.call(&["reconcile", "repair", "--out", "fix.sql"])
        .exits(0);
    postgres_run(&old, "update p set n = 1.5");
    work.audit(&[]).exits(1).says("p_id_seq");
}

#[test]
fn a_certificate_that_signed_itself_is_its_own_root_and_no_others() {
    let (url, folder) = (
        database_on("POSTGRES_OLDEST", "", TABLE),
        announced("CERTIFICATES"),
    );
    let with = |host: &str, mode: &str, root: &str| {
        let url = url.replace("127.0.0.1", host);
        against_file(
            Work::new(),
            &format!("{url}?sslmode={mode}&sslrootcert={folder}/{root}.crt"),
        )
    };
    with("127.0.0.1", "verify-ca", "own").finds(&[]);
    with("localhost", "verify-full", "own").finds(&[]);
    with("127.0.0.1", "verify-full", "own").refuses(&["not valid for name"]);
    with("localhost", "verify-ca", "authority").refuses(&["certificate"]);
}

#[test]
fn only_a_mode_that_allows_it_goes_on_without_tls() {
    let url = database_on(
        "POSTGRES_OLDEST",
        "",
        &format!("{TABLE} create user plain superuser"),
    );
    let url = url.replace("//postgres@", "//plain@");
    against_file(Work::new(), &url).finds(&[]);
    for query in ["sslmode=require", "ssl=true", "requiressl=1"] {
        against_file(Work::new(), &format!("{url}?{query}")).refuses(&["pg_hba.conf"]);
    }
    against_file(Work::new().with("PGREQUIRESSL", "1"), &url).refuses(&["pg_hba.conf"]);
}

#[test]
fn a_server_that_asks_for_no_password_is_refused_if_a_login_is_required() {
    let required = || Work::new().with("PGREQUIREAUTH", "scram-sha-256");
    against_file(required(), &postgres(TABLE)).finds(&[]);
    against_file(required(), &database_on("POSTGRES_OLDEST", "", TABLE)).refuses(&["require_auth"]);
}

#[test]
fn urls_work_as_other_tools_spell_them() {
    let url = postgres(&format!(
        "create schema \"my app\"; set search_path = \"my app\"; {TABLE}"
    ));
    let query = "schema=my%20app&connection_limit=5&target_session_attrs=prefer-standby&ssl_min_protocol_version=TLSv1.3";
    let work = Work::new();
    work.write("t.csv", "id,v\n1,a\n");
    let pasted = format!(
        "{}?{query}",
        url.replace("postgres:/", "postgresql+psycopg2:/")
    );
    work.config(&pasted, "t.csv", "[tables.t]")
        .run(&[])
        .finds(&[]);
}

#[test]
fn an_heir_is_read_through_its_parent_unless_it_adds_a_column() {
    let family = "create table t (id int primary key, v text); create table a () inherits (t);
        create table b () inherits (a); insert into b values (1, 'a');";
    let (source, work) = (postgres(family), Work::new());
    work.config(&source, &postgres(TABLE), "")
        .audit(&[])
        .holds(&[]);
    // A query reads what it likes, so it answers for no heir.
    let only = "[tables.t]\nsource_query = 'select * from only t'";
    let ran = work
        .config(&source, &postgres(TABLE), only)
        .audit(&[])
        .exits(1);
    assert!(ran.objects("unread").contains(&"public.b".to_owned()));
    work.config(&source, &postgres(&family.replace("into b", "into a")), "")
        .run(&[])
        .finds(&["missing 1,a"]);
    postgres_run(&source, "create table wider (w int) inherits (t)");
    assert_eq!(
        work.config(&source, &postgres(TABLE), "[tables.t]")
            .audit(&[])
            .exits(1)
            .objects("unread"),
        ["public.wider"]
    );
}

#[test]
fn the_bytes_of_a_sql_ascii_database_are_read_as_the_config_says() {
    let table = |cafe: &str| {
        format!(
            "create table t (k text primary key, a text[], j jsonb, c char(6));
             insert into t select v, array[v], to_jsonb(v), v from (select {cafe}) s (v)"
        )
    };
    let stored = table(r"convert_from('\x636166e9', 'SQL_ASCII')");
    let source = database_on(
        "POSTGRES",
        "encoding 'SQL_ASCII' template template0",
        &stored,
    );
    let (target, work) = (postgres(&table("'café'::text")), Work::new());
    let with = |config: &str| work.config(&source, &target, config);
    with("").run(&[]).refuses(&["source_encoding"]);
    with("source_encoding = 'windows-1252'")
        .audit(&["--digests", "always"])
        .holds(&[]);
    with("source_encoding = 'windows-1252'\n[tables.t]\nsource_query = 'table t'")
        .run(&[])
        .finds(&[]);
    with("source_encoding = 'windows-1251'")
        .run(&["--recheck", "1"])
        .finds(&["missing cafй", "extra café"]);
    with("source_encoding = 'shift_jis'")
        .run(&[])
        .refuses(&["column k", "encoding"]);
}

#[test]
fn a_limit_on_transactions_is_lifted() {
    let url = postgres("create view t as select 1 id, 'a' v from pg_sleep(1.5)");
    let name = url.rsplit('/').next().unwrap();
    // The setting came with PostgreSQL 17. An older server has no such limit to lift.
    postgres_run(
        &url,
        &format!(
            "do $$ begin if current_setting('transaction_timeout', true) is not null then
                alter database {name} set transaction_timeout = '1s'; end if; end $$"
        ),
    );
    against_file(Work::new(), &url).finds(&[]);
}

#[test]
fn a_revoked_certificate_is_refused_and_an_encrypted_key_is_read() {
    let (url, folder) = (
        postgres("create table t as select 1 id"),
        announced("CERTIFICATES"),
    );
    let work = Work::new();
    work.write("t.csv", "id\n1\n");
    let with = |more: &str| {
        work.between(
            &format!("{url}?sslmode=verify-ca&sslrootcert={folder}/authority.crt&{more}"),
            "t.csv",
        )
    };
    with(&format!("sslcrl={folder}/none_revoked.crl")).finds(&[]);
    with(&format!("sslcrl={folder}/server_revoked.crl")).refuses(&["Revoked"]);
    let list = |name: &str| std::fs::read_to_string(format!("{folder}/{name}.crl")).unwrap();
    work.write("lists/unhashed.crl", list("server_revoked"));
    with("sslcrldir=lists").refuses(&["openssl rehash"]);
    work.write("lists/0a1b2c3d.r0", list("none_revoked"));
    with("sslcrldir=lists").finds(&[]);
    work.write("lists/0a1b2c3d.r1", list("server_revoked"));
    with("sslcrldir=lists").refuses(&["keep only its newest"]);
    work.write("lists/0a1b2c3d.r0", list("server_revoked"));
    with("sslcrldir=lists").refuses(&["Revoked"]);
    let unverified = format!("{url}?sslcrl={folder}/server_revoked.crl");
    work.between(&unverified, "t.csv").refuses(&["verify-ca"]);

    let identity = format!("sslcert={folder}/server.crt&sslkey={folder}/encrypted.key");
    with(&format!("{identity}&sslpassword={PASSWORD}")).finds(&[]);
    let refused = with(&format!("{identity}&sslpassword=hunter2")).refuses(&["sslpassword"]);
    assert!(!refused.err.contains("hunter2") && !refused.out.contains("hunter2"));
}

#[test]
fn the_oldest_version_keeps_the_cents_of_large_money() {
    let sql = "create table t (id int primary key, v money); insert into t values (1, '23847436457377374.52'), (2, '-0.05'), (3, null)";
    let (old, work) = (database_on("POSTGRES_OLDEST", "", sql), Work::new());
    work.config(&old, &postgres(sql), "")
        .audit(&["--digests", "always"])
        .holds(&[]);
    work.write("t.csv", "id,v\n1,23847436457377375\n2,-0.05\n3,\n")
        .between(&old, "t.csv")
        .finds(&["value 1 v"]);
}

#[test]
fn short_text_columns_of_sql_ascii_are_audited() {
    let sql = "create table t (id int primary key, a char(4), b varchar(3)); insert into t values (1, 'a', 'b')";
    let source = database_on("POSTGRES", "encoding 'SQL_ASCII' template template0", sql);
    Work::new()
        .config(&source, &postgres(sql), "")
        .audit(&[])
        .holds(&[]);
}

#[test]
fn no_parameter_of_tls_is_dropped() {
    let (url, folder) = (postgres(TABLE), announced("CERTIFICATES"));
    let with = |query: &str| against_file(Work::new(), &format!("{url}?{query}"));
    with("sslnegotiation=direct").refuses(&["sslmode=require"]);
    with(&format!("sslmode=require&sslcert={folder}/stranger.crt")).refuses(&["certificate"]);
    with(&format!("sslmode=require&sslcert={folder}/authority.crt")).finds(&[]);
}
