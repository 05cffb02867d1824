//! A random source and a faithful copy pass the audit. With any one thing removed or changed, they
//! do not.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use fastrand::Rng;

use crate::servers::{mysql, postgres};
use crate::work::Work;

const SEEDS: std::ops::Range<u64> = 0..16;
const DAMAGES_A_SEED: usize = 4;

/// The first column is unique. Every cell is text, which each store keeps exactly.
#[derive(Clone, Debug)]
struct Table {
    name: String,
    columns: Vec<String>,
    rows: Vec<Vec<Option<String>>>,
}

#[derive(Clone, Copy, Debug)]
enum Store {
    Csv,
    /// One part for each row, in folders that nest.
    CsvParts,
    Parquet,
    JsonLines,
    Sqlite,
    DuckDb,
    Postgres,
    Mysql,
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    DropTable,
    DropColumn,
    DropRow,
    EmptyTable,
    RepeatRow,
    ChangeCell,
    NullCell,
    /// Something of the source's that is no plain table, and that no copy has.
    ExtraObject,
}

fn random_tables(random: &mut Rng) -> Vec<Table> {
    let table = |number: usize| {
        let columns: Vec<String> = (0..random.usize(2..5))
            .map(|column| format!("c{column}"))
            .collect();
        let row = |id: usize| {
            let others = (1..columns.len()).map(|_| match random.u8(..6) {
                // The first row is filled, so that no column is all NULL and may go without a
                // partner.
                0 if id > 0 => None,
                choice => {
                    Some(["", " x", "a,b", "007", "é", "NULL"][usize::from(choice)].to_owned())
                }
            });
            [Some(format!("k{id}"))]
                .into_iter()
                .chain(others.collect::<Vec<_>>())
                .collect()
        };
        let rows = (0..4).map(row).take(1 + number * 2 % 4).collect();
        Table {
            name: ["orders", "main_orders", "fees"][number].to_owned(),
            columns,
            rows,
        }
    };
    (0..3).map(table).collect()
}

fn csv(table: &Table, rows: &[Vec<Option<String>>]) -> String {
    let cell = |cell: &Option<String>| {
        cell.as_ref()
            .map_or(String::new(), |text| format!("\"{text}\""))
    };
    let line =
        |row: &Vec<Option<String>>| row.iter().map(cell).collect::<Vec<_>>().join(",") + "\n";
    table.columns.join(",") + "\n" + &rows.iter().map(line).collect::<String>()
}

fn sql(tables: &[Table]) -> String {
    let mut sql = String::new();
    for Table {
        name,
        columns,
        rows,
    } in tables
    {
        sql += &format!("create table {name} ({} text);", columns.join(" text, "));
        for row in rows {
            let cells: Vec<String> = row
                .iter()
                .map(|cell| {
                    cell.as_ref()
                        .map_or("null".into(), |text| format!("'{text}'"))
                })
                .collect();
            sql += &format!("insert into {name} values ({});", cells.join(", "));
        }
    }
    sql
}

fn write_files(work: &Work, folder: &str, store: Store, table: &Table) {
    let path = format!("{folder}/{}", table.name);
    match store {
        Store::CsvParts => {
            work.write(&format!("{path}/first.csv"), csv(table, &[]));
            for (number, row) in table.rows.chunks(1).enumerate() {
                work.write(&format!("{path}/{number}/part"), csv(table, row));
            }
        }
        Store::Parquet => {
            let column = |index: usize| {
                Arc::new(
                    table
                        .rows
                        .iter()
                        .map(|row| row[index].clone())
                        .collect::<StringArray>(),
                ) as ArrayRef
            };
            let columns = table
                .columns
                .iter()
                .enumerate()
                .map(|(index, name)| (name.clone(), column(index)));
            work.write(
                &format!("{path}.parquet"),
                crate::parquet::file(columns.collect(), 2),
            );
        }
        Store::JsonLines => {
            let document = |row: &Vec<Option<String>>| {
                let members = table
                    .columns
                    .iter()
                    .cloned()
                    .zip(row.iter().map(|cell| cell.clone().into()));
                serde_json::Value::Object(members.collect()).to_string() + "\n"
            };
            work.write(
                &format!("{path}.jsonl"),
                table.rows.iter().map(document).collect::<String>(),
            );
        }
        _ => _ = work.write(&format!("{path}.csv"), csv(table, &table.rows)),
    }
}

/// Stores the tables, and gives their location.
fn store(
    work: &Work,
    name: &str,
    store: Store,
    tables: &[Table],
    has_extra: bool,
    random: &mut Rng,
) -> String {
    let with = |extra: &str| sql(tables) + if has_extra { extra } else { "" };
    match store {
        Store::Postgres => {
            let extras = [
                "select lo_from_bytea(0, 'x')",
                "create schema other; create table other.orders as select 1 id",
                "create table owned as select 1 id; alter extension plpgsql add table owned",
                "create sequence numbers; select nextval('numbers')",
            ];
            return postgres(&with(random.choice(extras).unwrap()));
        }
        Store::Mysql => {
            return mysql(&with(
                "alter table orders add unseen int invisible default 1",
            ));
        }
        Store::Sqlite => crate::embedded::sqlite(
            work,
            name,
            &with("create virtual table words using fts5(w); insert into words values ('x')"),
        ),
        Store::DuckDb => crate::embedded::duckdb(
            work,
            name,
            &with("create schema other; create table other.orders as select 1 id"),
        ),
        _ => {
            tables
                .iter()
                .for_each(|table| write_files(work, name, store, table));
            if has_extra {
                let folder = random
                    .choice(["", "more/", "more/1/", "_more/", "orders/_late/"])
                    .unwrap();
                let file = random
                    .choice(["late.csv", "late.txt", "late", "~late.csv", "late.csv.bz2"])
                    .unwrap();
                work.write(&format!("{name}/{folder}{file}"), "c0\nk9\n");
            }
        }
    }
    name.to_owned()
}

fn damaged(tables: &[Table], damage: Damage, random: &mut Rng) -> Vec<Table> {
    let (mut tables, place) = (tables.to_vec(), random.usize(..tables.len()));
    let Table { columns, rows, .. } = &mut tables[place];
    let (row, column) = (random.usize(..rows.len()), random.usize(..columns.len()));
    match damage {
        Damage::DropTable => _ = tables.remove(place),
        Damage::DropColumn => {
            columns.remove(column);
            rows.iter_mut().for_each(|row| _ = row.remove(column));
        }
        Damage::DropRow => _ = rows.remove(row),
        Damage::EmptyTable => rows.clear(),
        Damage::RepeatRow => rows.push(rows[row].clone()),
        Damage::ChangeCell => {
            rows[row][column] = Some(rows[row][column].clone().unwrap_or_default() + " ")
        }
        Damage::NullCell => rows[0][column] = None,
        Damage::ExtraObject => {}
    }
    tables
}

#[test]
fn no_single_loss_or_change_passes_the_audit() {
    use {Damage::*, Store::*};
    let stores = [
        Csv, CsvParts, Parquet, JsonLines, Sqlite, DuckDb, Postgres, Mysql,
    ];
    for seed in SEEDS {
        let mut random = Rng::with_seed(seed);
        let (tables, from, to) = (
            random_tables(&mut random),
            stores[seed as usize % 8],
            random.choice(stores).unwrap(),
        );
        // With no sections, tables pair by name.
        let sections: String = tables
            .iter()
            .map(|table| format!("[tables.{}]\nkey = ['c0']\n", table.name))
            .collect();
        let body = if random.bool() {
            sections
        } else {
            String::new()
        };
        let mut damages = [
            DropTable, DropColumn, DropRow, EmptyTable, RepeatRow, ChangeCell, NullCell,
        ];
        random.shuffle(&mut damages);
        for damage in [None, Some(ExtraObject)]
            .into_iter()
            .chain(damages.map(Some))
            .take(1 + DAMAGES_A_SEED)
        {
            let (work, copy) = (
                Work::new(),
                damage.map_or(tables.clone(), |damage| {
                    damaged(&tables, damage, &mut random)
                }),
            );
            let source = store(
                &work,
                "a",
                from,
                &tables,
                matches!(damage, Some(ExtraObject)),
                &mut random,
            );
            let target = store(&work, "b", to, &copy, false, &mut random);
            let ran = work.config(&source, &target, &body).audit(&[]);
            assert_eq!(
                ran.code == Some(0),
                damage.is_none(),
                "seed {seed}, {from:?} to {to:?}, {damage:?}:\n{}\n{}",
                ran.out,
                ran.err
            );
        }
    }
}
