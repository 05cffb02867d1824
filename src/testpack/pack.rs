//! Cases as people write them, and the parser of `pack.toml`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{Error, Located, Result, Side, Sides, TextFile};
use crate::compare::FindingKind;
use crate::config::section::{self, Section, choose};
use crate::connect::documents::Operation;
use crate::value::Value;
use crate::value::extended;

/// A parsed `pack.toml`.
pub struct Pack {
    pub file: Arc<TextFile>,
    pub frozen: Vec<Frozen>,
    pub cases: Vec<Case>,
}

/// The name of a table or lookup, and the files to read in place of its connections.
pub type Frozen = (Located<String>, Sides<Option<PathBuf>>);

/// Some edits, and the findings that they should draw. A correct variant expects none.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: Located<String>,
    pub table: Located<String>,
    /// The catalogue's name for what a generated case plants.
    pub kind: Option<String>,
    /// The column that the case is about, where its edits do not say.
    pub column: Option<Located<String>>,
    pub edits: Vec<Edit>,
    pub expect: Vec<Expectation>,
}

/// A cell as a pack spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CellText {
    /// Text that is read by the same parser as a CSV cell.
    Plain(String),
    /// `{ json = '…' }`: Extended JSON, which also says a value's type.
    Json(String),
    Null,
    /// A field that a document does not have.
    Absent,
}

/// Cells by their columns' names. They are in an `Arc` because many generated cases share one key.
pub type Cells = Arc<[(Located<String>, Located<CellText>)]>;

/// One change to one side of a table.
#[derive(Clone, Debug)]
pub struct Edit {
    pub side: Side,
    /// The cells that pick the row. Only an insert may have none.
    pub key: Located<Cells>,
    pub action: Action,
}

/// What an edit does to its row.
#[derive(Clone, Debug)]
pub enum Action {
    Set(Cells),
    Delete,
    Duplicate,
    Insert(Cells),
    /// Changes the document that holds the row, before it is flattened.
    Document {
        path: Located<String>,
        operation: Operation,
    },
}

/// A finding that a case should draw.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// Another table that an edited document feeds. `None` is the case's own.
    pub table: Option<Located<String>>,
    pub kind: FindingKind,
    pub key: Located<Cells>,
    pub column: Option<Located<String>>,
}

impl Pack {
    /// Reads a pack. `path` is its folder, or the file itself.
    pub fn load(path: &Path) -> Result<Pack> {
        let path = if path.is_file() {
            path.to_owned()
        } else {
            path.join("pack.toml")
        };
        let file = TextFile::read(&path).map_err(|error| {
            if path.exists() {
                error
            } else {
                error.help("a pack is a folder that holds a pack.toml")
            }
        })?;
        let document = section::parse(&file)?;
        let top = Section::top(&file, &document).only(&["frozen", "case"])?;
        let frozen = parse_frozen(&top, &path)?;
        let cases = top
            .sections("case")?
            .into_iter()
            .map(parse_case)
            .collect::<Result<Vec<_>>>()?;
        check_distinct_names(&cases)?;
        if cases.is_empty() {
            let error = Error::file(&path, "the pack has no cases, so it can prove nothing");
            return Err(error.help("add a [[case]]"));
        }
        Ok(Pack {
            file: file.clone(),
            frozen,
            cases,
        })
    }

    /// The frozen files, by the name of their table or lookup.
    pub fn frozen_files(&self) -> HashMap<String, Sides<Option<PathBuf>>> {
        self.frozen
            .iter()
            .map(|(name, files)| (name.value.clone(), files.clone()))
            .collect()
    }
}

/// Parses each `[frozen.NAME]`. Its paths are relative to the folder of `pack_file`.
fn parse_frozen(top: &Section, pack_file: &Path) -> Result<Vec<Frozen>> {
    let folder = pack_file.with_file_name("");
    let mut frozen = Vec::new();
    for (name, section) in top.sections_by_name("frozen")? {
        let section = section.only(&["source", "target"])?;
        let files = Sides::try_new(|side| section.text(side.name()))?;
        let paths = files.map(|file| file.map(|file| folder.join(file.value)));
        frozen.push((name, paths));
    }
    Ok(frozen)
}

fn check_distinct_names(cases: &[Case]) -> Result<()> {
    let mut names = HashSet::new();
    for Case { name, .. } in cases {
        if !names.insert(&name.value) {
            return Err(name.error(format!("two cases are named `{name}`")));
        }
    }
    Ok(())
}

fn parse_case(section: Section) -> Result<Case> {
    let section = section.only(&["name", "table", "kind", "column", "edits", "expect"])?;
    if !section.has("expect") {
        return Err(section
            .error("a case needs `expect`")
            .help("for a correct variant, write expect = []"));
    }
    Ok(Case {
        name: section.required_text("name")?,
        table: section.required_text("table")?,
        kind: section.text("kind")?.map(|kind| kind.value),
        column: section.text("column")?,
        edits: section
            .sections("edits")?
            .into_iter()
            .map(parse_edit)
            .collect::<Result<_>>()?,
        expect: section
            .sections("expect")?
            .into_iter()
            .map(parse_expectation)
            .collect::<Result<_>>()?,
    })
}

/// Parses `key = { column = "text", other = { json = '…' } }`.
fn parse_cells(section: &Section, key: &str) -> Result<Vec<(Located<String>, Located<CellText>)>> {
    let mut cells = Vec::new();
    for (name, (text, is_json)) in section.tagged_by_name(key, "json")? {
        let cell = if is_json {
            CellText::Json(text.value.clone())
        } else {
            CellText::Plain(text.value.clone())
        };
        cells.push((name, text.with(cell)));
    }
    Ok(cells)
}

/// Parses the `key` of an edit or an expectation. It is empty if none is written.
fn parse_key(section: &Section) -> Result<Located<Cells>> {
    Ok(Located {
        value: parse_cells(section, "key")?.into(),
        place: Some(section.place.clone()),
    })
}

fn parse_edit(section: Section) -> Result<Edit> {
    let section = section.only(&[
        "side",
        "key",
        "set",
        "set_null",
        "unset",
        "delete",
        "duplicate",
        "insert",
        "path",
        "op",
        "value",
    ])?;
    let mut assigned = parse_cells(&section, "set")?;
    for (list, cell) in [("set_null", CellText::Null), ("unset", CellText::Absent)] {
        for name in section.texts(list)?.unwrap_or_default() {
            let text = name.with(cell.clone());
            assigned.push((name, text));
        }
    }
    let key = parse_key(&section)?;

    let mut actions = Vec::new();
    if section.is_set("delete")? {
        actions.push(Action::Delete);
    }
    if section.is_set("duplicate")? {
        actions.push(Action::Duplicate);
    }
    if let Some(action) = parse_document_action(&section)? {
        actions.push(action);
    }
    if section.has("insert") {
        // The new row also gets the cells of `key`, `set`, `set_null` and `unset`.
        let cells = [key.to_vec(), parse_cells(&section, "insert")?, assigned].concat();
        actions.push(Action::Insert(cells.into()));
    } else if !assigned.is_empty() {
        actions.push(Action::Set(assigned.into()));
    }
    let Ok([action]) = <[Action; 1]>::try_from(actions) else {
        return Err(section.error(
            "an edit does one thing: `set` and `set_null`, `delete`, `duplicate`, `insert`, or \
             `path` and `op`",
        ));
    };
    if key.is_empty() && !matches!(action, Action::Insert(_)) {
        return Err(section.error("this edit needs a `key` to pick its row"));
    }

    let side = match section.text("side")? {
        Some(word) => choose(&word, "side", &Side::BOTH.map(|side| (side.name(), side)))?,
        None => Side::Target,
    };
    Ok(Edit { side, key, action })
}

/// Parses an edit's `path`, `op` and `value`. `None` if it has none of them.
fn parse_document_action(section: &Section) -> Result<Option<Action>> {
    if !section.has("path") && !section.has("op") && !section.has("value") {
        return Ok(None);
    }
    let path = section.required_text("path")?;
    let op = section.required_text("op")?;
    let operations = ["set", "unset", "push"].map(|name| (name, name));
    let operation = match choose(&op, "operation", &operations)? {
        "set" => Operation::Set(parse_json_value(section)?),
        "push" => Operation::Push(parse_json_value(section)?),
        _ if section.has("value") => return Err(op.error("`unset` takes no `value`")),
        _ => Operation::Unset,
    };
    Ok(Some(Action::Document { path, operation }))
}

/// Parses an edit's `value` as Extended JSON.
fn parse_json_value(section: &Section) -> Result<Value> {
    let json = section.required_text("value")?;
    extended::parse(&json).map_err(|error| json.blame(error.within("`value`")))
}

fn parse_expectation(section: Section) -> Result<Expectation> {
    let section = section.only(&["table", "kind", "key", "column"])?;
    let kinds = FindingKind::ALL.map(|kind| (kind.name(), kind));
    let kind = match section.text("kind")? {
        Some(word) => choose(&word, "kind of finding", &kinds)?,
        None => FindingKind::Value,
    };
    let key = parse_key(&section)?;
    let column = section.text("column")?;
    let needs_column = matches!(kind, FindingKind::Value | FindingKind::Schema);
    if column.is_some() != needs_column {
        return Err(section.error(
            "a `value` finding names its `column`; `missing`, `extra` and `duplicate` are about \
             whole rows and name none",
        ));
    }
    if key.is_empty() && kind != FindingKind::Schema {
        return Err(section.error("an expected finding needs a `key`"));
    }
    Ok(Expectation {
        table: section.text("table")?,
        kind,
        key,
        column,
    })
}
