//! A wrong rule is a false PASS. So random settings are put to the prover, and each one that it
//! proves is run in the real engine on every pair of some boundary values. It must hide no cell.
//!
//! The steps are of every sort, lossy ones too. Which is which is for the prover alone to say.

use proofload::internals::engine::{Engine, Options};
use proofload::internals::sql::Dialect;
use proofload::internals::testpack::proof::reasons;
use proofload::internals::value::{Leeway, Rule};

use crate::proof_trial::Trial;
use crate::servers::postgres;
use crate::work::Work;

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Number,
    Boolean,
    Text,
    Moment,
    Array,
    Other,
}

// Boundary values, separated by semicolons. A type keeps those that it can hold.
const NUMBERS: &str = "0;1;-1;2;5;10;100;-100;101;127;128;255;32767;-32768;99999;2147483647;-2147483648;9007199254740992;\
    9007199254740993;9223372036854775807;16777216;16777217;0.01;-0.01;0.02;0.1;0.5;-0.5;1.5;2.5;0.005;-0.005;0.0049;0.0051;\
    0.015;0.025;0.0001;1.005;1.01;9999.99;9999.98;9999999999.99;9999999999.98;99999999999999.9999;99999999999999.9998;0.000000001";
const FLOATS: &str = "0;-0;1;-1;0.1;0.10000000000000002;0.10000000149011612;1.005;1.01;100;1e-30;1e30;16777216;1e-300;1.7e308;1.6e308;\
    9007199254740992;9007199254740994;NaN;Infinity;-Infinity";
const TEXTS: &str = "; ;a;A;b;a ; a;a\t;a\u{a0};\u{3000}a;ab;ba;abc;abd;abcd;i;I;ı;İ;ß;ss;ẞ;Σ;ς;σ;K;\u{212a};\u{301}a;a\u{301};é\r\n;é\n\r;%;%%;\
    -;x;xa;a|;|;0;1;01;5;-5;61;none;NULL;M;F;UK;GB;a\n;\\x61;\"";
const MOMENTS: &str = "1970-01-01;1970-01-02;1969-12-31;1969-12-31 23:59:59.999999;1969-12-31 23:59:59.9995;1969-12-31 23:59:59;\
    1970-01-01 00:00:00.000001;1970-01-01 00:00:00.0009;1970-01-01 00:00:00.001;1970-01-01 00:00:00.5;1970-01-01 00:00:01;\
    1970-01-01 00:01;1970-01-01 01:00;1970-01-01 12:00;1970-01-01 13:00;2024-01-11;2024-11-01;2024-01-30;2024-01-31;1924-01-31;\
    2024-10-27 00:30;2024-10-27 01:30;0001-01-01;0001-01-01 BC;0002-01-01 BC;1582-10-04;1582-10-14;9999-12-31 23:59:59.999999;\
    9999-12-31 23:59:59.999998;12024-01-31;250000-01-01 00:00:00.000001;250000-01-01;infinity";
const COLUMNS: &[(&str, Sort, &str)] = &[
    ("smallint", Sort::Number, NUMBERS),
    ("integer not null", Sort::Number, NUMBERS),
    ("bigint", Sort::Number, NUMBERS),
    ("numeric(6,2)", Sort::Number, NUMBERS),
    ("numeric(12,2) not null", Sort::Number, NUMBERS),
    ("numeric(18,4)", Sort::Number, NUMBERS),
    ("numeric", Sort::Number, NUMBERS),
    ("real", Sort::Number, FLOATS),
    ("float8", Sort::Number, FLOATS),
    ("boolean", Sort::Boolean, "true;false"),
    ("text", Sort::Text, TEXTS),
    ("text not null", Sort::Text, TEXTS),
    ("varchar(3)", Sort::Text, TEXTS),
    ("char(3)", Sort::Text, TEXTS),
    ("date", Sort::Moment, MOMENTS),
    ("timestamp(0) not null", Sort::Moment, MOMENTS),
    ("timestamptz(3)", Sort::Moment, MOMENTS),
    ("timestamptz", Sort::Moment, MOMENTS),
    ("time", Sort::Other, "00:00;00:00:00.000001;12:00;24:00"),
    ("interval", Sort::Other, "1 mon;30 days;1 day;24 hours"),
    (
        "uuid",
        Sort::Other,
        "0a1b2c3d-0000-4000-8000-00000000abcd;0a1b2c3d-0000-4000-8000-00000000abce",
    ),
    (
        "bytea",
        Sort::Other,
        "\\x;\\x00;\\x61;\\xff;\\xfe;\\x5c784646",
    ),
    (
        "jsonb",
        Sort::Other,
        "null;\"null\";1;\"1\";0.1;0.10000000000000000001;[1,2];[2,1];{};{\"a\":null}",
    ),
    (
        "text[]",
        Sort::Array,
        "{};{a};{a,b};{b,a};{a,a};{\"a,b\"};{NULL};{\"NULL\"};{a,NULL}",
    ),
];

/// For each sort of input: SQL in which `@` is the input, and the sort of its result. `w` is a
/// compared integer.
#[rustfmt::skip]
const STEPS: &[(Sort, Sort, &[&str])] = &[
    (Sort::Number, Sort::Number, &[
        "-(@)", "(@ + 1)", "(5 - @)", "(@ * 100)", "(@ * 0.01)", "(@ * 0)", "(@ * 1)", "(@ + @)", "(@ - @)", "(@ + @ * 0.5)", "(@ / 100)",
        "(@ * 1e-2)", "(@ + 1e0)", "(@ // 2)", "(@ + w)", "(@ - coalesce(w, 0))", "(@ * coalesce(w, 1))", "abs(@)", "abs(@ + 40000)",
        "xor(@, 255)", "(~ @)", "least(@, 9999999999)", "greatest(@, -1)", "round(@)", "round(@, 2)", "round(@, 3)", "round(@, 4)",
        "round(@, -1)", "round(@ * 100)", "trunc(@, 2)", "trunc(@, 3)", "round_even(@, 2)", "floor(@)", "ceil(@)", "(@)::bigint",
        "(@)::smallint", "(@)::decimal(38,2)", "(@)::decimal(38,9)", "(@)::double", "(@)::float", "try_cast(@ as smallint)",
        "try_cast(@ as integer)", "try_cast(@ as decimal(6,2))", "try_cast(@ as decimal(38,2))", "coalesce(@, 0)", "coalesce(@, 99999)",
        "coalesce(@, 0.005)", "nullif(@, 99999)", "nullif(@, 0)", "case @ when 1 then 2 when 2 then 1 else @ end",
        "case when @ in (1, 2) then 1 else @ end", "case when w > 0 then -(@) else @ end", "if(w = 0, 0, @)",
        "case when @ = 0 then 1 else @ * 2 end",
    ]),
    (Sort::Number, Sort::Text, &["(@)::varchar", "concat(@, 'x')", "('x' || @)", "printf('%05d', @)", "printf('%.17g', @)", "printf('%.15g', @)", "printf('%.2f', @)", "printf('%.20f', @)", "format('{}', @)", "hex(@)", "lpad((@)::varchar, 6, '0')", "rpad((@)::varchar, 20, '0')", "to_json(@)::varchar"]),
    (Sort::Boolean, Sort::Boolean, &["(not @)", "coalesce(@, false)", "(@ is true)", "(@)::boolean"]),
    (Sort::Boolean, Sort::Number, &["(@)::int", "case when @ then 1 when not @ then 0 end", "case when @ then 1 else 0 end"]),
    (Sort::Boolean, Sort::Text, &["(@)::varchar", "case when @ then 'M' when not @ then 'F' else 'x' end"]),
    (Sort::Text, Sort::Text, &[
        "(@)::varchar", "('x' || @)", "(@ || '')", "concat(@, 'x')", "concat(@, '')", "concat(@, w)", "(@ || w)", "concat_ws('|', @, 'x')",
        "concat_ws('|', @, w)", "concat_ws('', @, 'x')", "printf('<%s>', @)", "printf('%.2s', @)", "hex(@)", "url_encode(@)", "base64(encode(@))",
        "sha256(@)", "md5(@)", "sha1(@)", "reverse(@)", "repeat(@, 2)", "repeat(@, 0)", "replace(@, '%', '%%')", "replace(@, '-', '')",
        "replace(@, 'a', 'b')", "replace(@, 'z', '')", "translate(@, 'ab', 'ba')", "translate(@, 'ab', 'bb')", "(@ || @)", "left(@, 3)", "right(@, 2)", "substr(@, 1, 3)", "substr(@, 0, 3)", "substring(@, 2)",
        "lpad(@, 30, '0')", "rpad(@, 3, ' ')", "trim(@)", "rtrim(@)", "rtrim(@, ' ')", "ltrim(@, '0')", "trim(@, ' ' || chr(9))",
        r"regexp_replace(@, '^\s+|\s+$', '', 'g')", r"regexp_replace(@, '\s+', '', 'g')", "lower(@)", "upper(@)", "coalesce(@, '')",
        "coalesce(@, 'none')", "coalesce(@, 'a')", "if(length(@) = 0, null, @)", "ifnull(@, 'NULL')", "nullif(@, '')", "nullif(@, 'none')", "case @ when 'M' then 'F' when 'F' then 'M' else @ end",
        "case @ when 'UK' then 'GB' else @ end", "case when @ is null then 'none' else 'x' || @ end", "case when @ is not null then md5(@) end",
        "case when @ = 'a' then 'xa' else 'x' || @ end", "case when @ = '' or @ is null then null else @ end",
    ]),
    (Sort::Text, Sort::Other, &["encode(@)", "to_json(@)", "try_cast(@ as blob)", "[@]", "json_object('k', @)", "json_array(@)", "(@)::uuid"]),
    (Sort::Text, Sort::Number, &["try_cast(@ as int)", "(@)::bigint", "length(@)"]),
    (Sort::Moment, Sort::Moment, &[
        "(@)::date", "date(@)", "(@)::timestamp", "(@)::timestamptz", "(@)::timestamp(3)", "(@)::timestamp(0)", "try_cast(@ as timestamp_ns)",
        "date_trunc('day', @)", "date_trunc('hour', @)", "date_trunc('second', @)", "date_trunc('millisecond', @)", "date_trunc('month', @)",
        "(@ + interval 1 hour)", "(@ - interval '1 day')", "(@ + interval 1 month)", "(@ + 1)", "timezone('UTC', @)", "timezone('Etc/GMT+5', @)",
        "timezone('Europe/Berlin', @)", "coalesce(@, '1970-01-01')",
    ]),
    (Sort::Moment, Sort::Number, &["epoch(@)", "epoch_ms(@)", "epoch_us(@)", "epoch_ns(@)", "strftime(@, '%Y%m%d')::bigint", "strftime(@, '%m%d%Y')::bigint",
        "(year(@) * 10000 + month(@) * 100 + day(@))", "(year(@) * 100 + month(@) * 10 + day(@))", "(@ - date '1970-01-01')", "date_diff('day', date '1970-01-01', @)", "date_diff('second', timestamp '1970-01-01', @)"]),
    (Sort::Moment, Sort::Text, &[
        "(@)::varchar", "strftime(@, '%Y%m%d')", "strftime(@, '%Y-%m-%d %H:%M:%S')", "strftime(@, '%Y-%j %T.%f')", "strftime(@, '%-d %B %Y %I:%M:%S.%g %p')",
        "strftime(@, '%Y%-m%-d')", "strftime(@, '%c')", "to_json(@)::varchar", "strftime(@, '%y-%m-%d %T.%f')", "strftime(@, '%Y-%m-%d %I:%M:%S.%n')",
    ]),
    (Sort::Other, Sort::Text, &["(@)::varchar", "replace((@)::varchar, '-', '')", "hex(@)", "base64(@)", "sha256(@)", "concat(@, 'x')"]),
    (Sort::Other, Sort::Other, &["(@)", "(@)::json", "(@)::time", "(@)::interval"]),
    (Sort::Array, Sort::Array, &["(@)", "list_sort(@)", "list_reverse(@)", "list_distinct(@)"]),
    (Sort::Array, Sort::Text, &["(@)::varchar", "array_to_string(@, ',')", "concat_ws(',', @)"]),
];

/// Terms of an agreement, and tolerances, for each sort of column.
#[rustfmt::skip]
const TERMS: &[(Sort, &[&str], &[&str])] = &[
    (Sort::Number, &[
        "scale = 2", "scale = 2, rounding = 'down'", "scale = 2, rounding = 'half_even'", "scale = 0", "within = '0.01'", "within = '1'",
        "within = '1%'", "within = '0.01', scale = 2", "null_is = '0'", "map = { 1 = '2', 2 = '1' }", "null_is = '0', within = '0.01'", "null_is = '0', scale = 2",
        "map = { 1 = '2', 2 = '1' }, within = '1'", "convert = 'v * 100'", "convert = 'v * 0.01'",
    ], &["0", "0.001", "0.005", "0.01", "1", "1%"]),
    (Sort::Text, &[
        "trim = true", "ignore_case = true", "null_is_empty = true", "trim = true, ignore_case = true, null_is_empty = true",
        "null_is = 'none'", "null_is = 'none', null_is_empty = true", "map = { UK = 'GB' }", "map = { UK = 'GB' }, trim = true",
        "null_is = 'a', trim = true, ignore_case = true", "map = { UK = 'GB' }, null_is = 'none'",
    ], &[]),
    (Sort::Moment, &["precision = 'day'", "precision = 'second'", "precision = 'millisecond'", "within = '1s'", "within = '1s', precision = 'second'"], &["1ns", "1ms", "1s"]),
    (Sort::Array, &["unordered = true"], &[]),
];

/// A table for each type, of `v` and `w`. PostgreSQL itself says which values the type can hold.
fn database() -> String {
    let mut sql = String::new();
    for (number, (declared, _, values)) in COLUMNS.iter().enumerate() {
        let (bare, values) = (
            declared.trim_end_matches(" not null"),
            values.replace('\'', "''"),
        );
        sql += &format!(
            "create table t{number} (id serial primary key, v {declared}, w int);
             do $$ declare each text; begin
               foreach each in array string_to_array('{values}', ';') || null::text loop
                 begin
                   if not exists (select from t{number} where v::text = each::{bare}::text) then
                     insert into t{number} (v) values (each::{bare});
                   end if;
                 exception when others then null; end;
               end loop;
             end $$;"
        );
    }
    postgres(&format!("set timezone = 'UTC'; {sql}"))
}

fn expression(sort: Sort, random: &mut fastrand::Rng) -> String {
    let (mut sql, mut sort) = ("v".to_owned(), sort);
    for _ in 0..*random.choice(&[1, 1, 1, 2, 2, 3]).unwrap() {
        let steps = STEPS.iter().filter(|(input, ..)| *input == sort);
        let steps: Vec<_> = steps
            .flat_map(|(_, result, steps)| steps.iter().map(move |step| (step, result)))
            .collect();
        let (step, result) = random.choice(steps).unwrap();
        (sql, sort) = (step.replace('@', &sql), *result);
    }
    sql
}

fn section(tables: [usize; 2], settings: &[(&str, String)], terms: Option<&str>) -> String {
    let mut section = format!(
        "[tables.t]\nsource = 't{}'\ntarget = 't{}'\n",
        tables[0], tables[1]
    );
    for (key, text) in settings {
        section += &format!("columns.v.{key} = {}\n", serde_json::json!(text));
    }
    section
        + &terms.map_or(String::new(), |terms| {
            format!("columns.v.agree = {{ {terms}, why = 'x' }}\n")
        })
}

fn random_section(random: &mut fastrand::Rng) -> String {
    let source = random.usize(..COLUMNS.len());
    let sort = COLUMNS[source].1;
    let alike: Vec<usize> = (0..COLUMNS.len())
        .filter(|&other| COLUMNS[other].1 == sort)
        .collect();
    let target = [
        source,
        source,
        *random.choice(&alike).unwrap(),
        *random.choice(&alike).unwrap(),
        random.usize(..COLUMNS.len()),
    ][random.usize(..5)];
    let (own, other) = (
        expression(sort, random),
        expression(COLUMNS[target].1, random),
    );
    let mut settings = match random.usize(..6) {
        0 => vec![("source_transform", own)],
        1 => vec![("target_transform", other)],
        2 => vec![("source_transform", own), ("target_transform", other)],
        _ => vec![("transform", own)],
    };
    let (terms, tolerances) = TERMS
        .iter()
        .find(|(own, ..)| *own == sort)
        .map_or(Default::default(), |(_, terms, tolerances)| {
            (*terms, *tolerances)
        });
    if let Some(tolerance) = random.choice(tolerances).filter(|_| random.usize(..4) == 0) {
        settings.truncate(random.usize(..3));
        settings.push(("tolerance", (*tolerance).to_owned()));
    }
    section(
        [source, target],
        &settings,
        random.choice(terms).copied().filter(|_| random.bool()),
    )
}

#[test]
fn a_random_setting_that_is_proved_hides_no_cell() {
    let rounds =
        std::env::var("PROOFLOAD_PROOF_ROUNDS").map_or(250, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(rounds as u64);
    let (work, mut trial) = (Work::new(), Trial::default());
    let [source, target] = [database(), database()];
    for _ in 0..rounds {
        trial.run(work.config(&source, &target, &random_section(&mut random)));
    }
    assert!(
        trial.proved * 10 > rounds && trial.unproved * 10 > rounds,
        "{trial:?}"
    );
}

/// Chance would leave some rule out. These settings use them all.
#[test]
fn every_rule_is_tried() {
    let (work, mut trial) = (Work::new(), Trial::default());
    let [source, target] = [database(), database()];
    for (declared, step, terms) in [
        ("smallint", "abs(v + 40000)", ""),
        ("integer not null", "least(v, 9999999999)", ""),
        ("bigint", "xor(v, 255)::varchar", ""),
        ("bigint", "printf('%05d', round(v, 2))", ""),
        ("smallint", "lpad(v::bigint::varchar, 6, '0')", ""),
        ("numeric(6,2)", "v::double", ""),
        ("numeric(12,2) not null", "v / 100", ""),
        ("integer not null", "floor(v)", ""),
        ("float8", "-v", ""),
        ("numeric(18,4)", "round(v * 100)", "scale = 2"),
        (
            "numeric(18,4)",
            "round_even(v, 2)",
            "scale = 2, rounding = 'half_even'",
        ),
        ("numeric(18,4)", "floor(v)", "within = '1'"),
        ("boolean", "(not v)::int", ""),
        (
            "text",
            "reverse(repeat(replace('x' || v, '%', '%%'), 2))",
            "",
        ),
        (
            "text",
            "upper(trim(replace(md5(url_encode(v)), 'z', '')))",
            "",
        ),
        ("varchar(3)", "sha256(left(v, 3))", ""),
        ("text", "[translate(v, 'ab', 'ba')]", ""),
        ("bigint", "v::varchar::bigint", ""),
        ("text", "lower(trim(v))", "trim = true, ignore_case = true"),
        ("text[]", "list_sort(v)", "unordered = true"),
        ("date", "strftime(v::timestamp, '%Y%m%d')", ""),
        ("date", "v + 1 - date '1970-01-01'", ""),
        ("date", "year(v) * 10000 + 100 * month(v) + day(v)", ""),
        ("date", "strftime(v, '%Y%m%d')::bigint", ""),
        ("timestamptz", "v::timestamp(3)", "within = '1ms'"),
        ("timestamptz", "v::timestamp(0)", "within = '1s'"),
        ("date", "date_diff('day', date '1970-01-01', v)", ""),
        (
            "timestamptz",
            "epoch(date_trunc('second', timezone('UTC', v)))",
            "precision = 'second'",
        ),
    ] {
        let table = COLUMNS
            .iter()
            .position(|(own, ..)| *own == declared)
            .unwrap();
        let section = section(
            [table; 2],
            &[("transform", step.to_owned())],
            Some(terms).filter(|terms| !terms.is_empty()),
        );
        assert_eq!(
            trial.run(work.config(&source, &target, &section)),
            Some(true),
            "{step}"
        );
    }
    let is_tried = |reason: &&str| trial.reasons.contains(&reason.to_lowercase());
    assert_eq!(
        Vec::from_iter(reasons(Dialect::DuckDb).filter(|reason| !is_tried(reason))),
        [""; 0]
    );
}

/// Chance seldom puts a default or a map on one side together with the terms that could widen it.
#[test]
fn what_follows_a_default_or_a_map_hides_no_cell() {
    let (work, mut trial) = (Work::new(), Trial::default());
    let [source, target] = [database(), database()];
    let swap = "case v when 1 then 2 when 2 then 1 else v end";
    for (declared, own, other, terms) in [
        (
            "numeric(18,4)",
            "coalesce(v, 0)",
            ("tolerance", "0.01"),
            "null_is = '0', within = '0.01'",
        ),
        (
            "numeric(18,4)",
            "round(coalesce(v, 0), 2)",
            ("target_transform", "round(v, 2)"),
            "null_is = '0', within = '0.01'",
        ),
        (
            "numeric(18,4)",
            "round(coalesce(v, 0), 2)",
            ("target_transform", "round(v, 2)"),
            "null_is = '0', scale = 2",
        ),
        (
            "smallint",
            swap,
            ("tolerance", "1"),
            "map = { 1 = '2', 2 = '1' }, within = '1'",
        ),
        (
            "smallint",
            swap,
            ("tolerance", "0"),
            "map = { 1 = '2', 2 = '1' }, within = '1'",
        ),
        (
            "text",
            "lower(trim(coalesce(v, 'a')))",
            ("target_transform", "lower(trim(v))"),
            "null_is = 'a', trim = true, ignore_case = true",
        ),
        (
            "text",
            "coalesce(v, 'a')",
            ("target_transform", "nullif(v, '')"),
            "null_is = 'a', null_is_empty = true",
        ),
        (
            "timestamptz",
            "coalesce(v, '1970-01-01')::date",
            ("target_transform", "v::date"),
            "null_is = '1970-01-01', precision = 'day'",
        ),
    ] {
        let table = COLUMNS
            .iter()
            .position(|(each, ..)| *each == declared)
            .unwrap();
        let settings = [
            ("source_transform", own.to_owned()),
            (other.0, other.1.to_owned()),
        ];
        assert!(
            trial
                .run(work.config(
                    &source,
                    &target,
                    &section([table; 2], &settings, Some(terms))
                ))
                .is_some(),
            "{own}"
        );
    }
    assert!(trial.proved >= 3, "{trial:?}");
}

#[test]
fn the_engine_lowers_no_letter_to_one_that_ignore_case_tells_apart() {
    let engine = Engine::start(Options::default()).unwrap();
    let query = "SELECT chr(n::INT) AS c, lower(c) FROM range(1, 1114112) t(n) WHERE n NOT BETWEEN 55296 AND 57343 AND lower(c) <> c";
    let rule = Rule {
        leeway: Leeway {
            ignore_case: true,
            ..Leeway::default()
        },
        ..Rule::default()
    };
    let lowered = engine
        .rows(proofload::internals::sql::Query::raw(query))
        .unwrap();
    assert!(lowered.len() > 1000);
    assert_eq!(
        lowered.iter().find(|row| !rule.same(&row[0], &row[1])),
        None
    );
}
