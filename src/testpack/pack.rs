//! `pack.toml`: cases as people write them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{Error, Located, Result, Side, Sides, TextFile};
use crate::compare::FindingKind;
use crate::config::section::{self, Section, choose};
use crate::connect::documents::{Operation, extended};

pub struct Pack {
    pub file: Arc<TextFile>,
    pub frozen: Vec<(Located<String>, Sides<Option<PathBuf>>)>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: Located<String>,
    pub table: Located<String>,
    /// The catalogue's name for what a generated case plants.
    pub kind: Option<String>,
    /// What it is about, where its edits do not say.
    pub column: Option<Located<String>>,
    pub edits: Vec<Edit>,
    pub expect: Vec<Expectation>,
}

/// A cell as a pack spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CellText {
    /// Read by the same parser as a CSV cell.
    Plain(String),
    /// `{ json = '…' }`: Extended JSON, which also says a value's type.
    Json(String),
    Null,
    Absent,
}

/// Cells by their columns' names. Many generated cases share one key.
pub type Cells = Arc<[(Located<String>, Located<CellText>)]>;

#[derive(Clone, Debug)]
pub struct Edit {
    pub side: Side,
    pub key: Located<Cells>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Set(Cells),
    Delete,
    Duplicate,
    Insert(Cells),
    /// On the document that holds the row, before it is flattened.
    Document {
        path: Located<String>,
        operation: Operation,
    },
}

#[derive(Clone, Debug)]
pub struct Expectation {
    /// Another table that an edited document feeds. `None` is the case's own.
    pub table: Option<Located<String>>,
    pub kind: FindingKind,
    pub key: Located<Cells>,
    pub column: Option<Located<String>>,
}

impl Pack {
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
        let mut frozen = Vec::new();
        for (name, section) in top.sections_by_name("frozen")? {
            let section = section.only(&["source", "target"])?;
            let files = Sides::try_new(|side| section.text(side.name()))?;
            frozen.push((
                name,
                files.map(|file| file.map(|file| path.with_file_name("").join(file.value))),
            ));
        }
        let cases = top
            .sections("case")?
            .into_iter()
            .map(case)
            .collect::<Result<Vec<_>>>()?;
        let mut names = HashSet::new();
        if let Some(case) = cases.iter().find(|case| !names.insert(&case.name.value)) {
            return Err(case
                .name
                .error(format!("two cases are named `{}`", case.name)));
        } else if cases.is_empty() {
            return Err(
                Error::file(&path, "the pack has no cases, so it can prove nothing")
                    .help("add a [[case]]"),
            );
        }
        Ok(Pack {
            file: file.clone(),
            frozen,
            cases,
        })
    }

    pub fn frozen_files(&self) -> HashMap<String, Sides<Option<PathBuf>>> {
        self.frozen
            .iter()
            .map(|(name, files)| (name.value.clone(), files.clone()))
            .collect()
    }
}

fn case(section: Section) -> Result<Case> {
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
            .map(edit)
            .collect::<Result<_>>()?,
        expect: section
            .sections("expect")?
            .into_iter()
            .map(expectation)
            .collect::<Result<_>>()?,
    })
}

fn cells(section: &Section, key: &str) -> Result<Vec<(Located<String>, Located<CellText>)>> {
    let cell = |(text, json): (Located<String>, bool)| {
        text.with(if json {
            CellText::Json(text.value.clone())
        } else {
            CellText::Plain(text.value.clone())
        })
    };
    Ok(section
        .tagged_by_name(key, "json")?
        .into_iter()
        .map(|(name, text)| (name, cell(text)))
        .collect())
}

fn key(section: &Section) -> Result<Located<Cells>> {
    Ok(Located {
        value: cells(section, "key")?.into(),
        place: Some(section.place.clone()),
    })
}

fn edit(section: Section) -> Result<Edit> {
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
    let mut set = cells(&section, "set")?;
    for (list, cell) in [("set_null", CellText::Null), ("unset", CellText::Absent)] {
        set.extend(
            section
                .texts(list)?
                .into_iter()
                .flatten()
                .map(|name| (name.clone(), name.with(cell.clone()))),
        );
    }
    let key = key(&section)?;
    let mut actions = Vec::new();
    actions.extend(section.is_set("delete")?.then_some(Action::Delete));
    actions.extend(section.is_set("duplicate")?.then_some(Action::Duplicate));
    actions.extend(document_action(&section)?);
    if section.has("insert") {
        actions.push(Action::Insert(
            [key.to_vec(), cells(&section, "insert")?, set]
                .concat()
                .into(),
        ));
    } else if !set.is_empty() {
        actions.push(Action::Set(set.into()));
    }
    let Ok([action]) = <[Action; 1]>::try_from(actions) else {
        return Err(section.error(
            "an edit does one thing: `set` and `set_null`, `delete`, `duplicate`, `insert`, or `path` and `op`",
        ));
    };
    if key.is_empty() && !matches!(action, Action::Insert(_)) {
        return Err(section.error("this edit needs a `key` to pick its row"));
    }
    let side = section
        .text("side")?
        .map(|side| choose(&side, "side", &Side::BOTH.map(|side| (side.name(), side))));
    Ok(Edit {
        side: side.transpose()?.unwrap_or(Side::Target),
        key,
        action,
    })
}

fn document_action(section: &Section) -> Result<Option<Action>> {
    if !["path", "op", "value"]
        .into_iter()
        .any(|key| section.has(key))
    {
        return Ok(None);
    }
    let (path, op) = (section.required_text("path")?, section.required_text("op")?);
    let value = || {
        section.required_text("value").and_then(|json| {
            extended::parse(&json).map_err(|error| json.blame(error.within("`value`")))
        })
    };
    let operation = match choose(
        &op,
        "operation",
        &["set", "unset", "push"].map(|name| (name, name)),
    )? {
        "set" => Operation::Set(value()?),
        "push" => Operation::Push(value()?),
        _ if section.has("value") => return Err(op.error("`unset` takes no `value`")),
        _ => Operation::Unset,
    };
    Ok(Some(Action::Document { path, operation }))
}

fn expectation(section: Section) -> Result<Expectation> {
    let section = section.only(&["table", "kind", "key", "column"])?;
    let kind = section.text("kind")?.map(|kind| {
        choose(
            &kind,
            "kind of finding",
            &FindingKind::ALL.map(|kind| (kind.name(), kind)),
        )
    });
    let (kind, key, column) = (
        kind.transpose()?.unwrap_or(FindingKind::Value),
        key(&section)?,
        section.text("column")?,
    );
    if column.is_some() != matches!(kind, FindingKind::Value | FindingKind::Schema) {
        return Err(section.error("a `value` finding names its `column`; `missing`, `extra` and `duplicate` are about whole rows and name none"));
    } else if key.is_empty() && kind != FindingKind::Schema {
        return Err(section.error("an expected finding needs a `key`"));
    }
    Ok(Expectation {
        table: section.text("table")?,
        kind,
        key,
        column,
    })
}
