//! Settling how each side of a column is read and staged, and the rule that compares the two.

use chrono_tz::Tz;

use super::columns::Pair;
use super::lookups::Lookups;
use super::schema::{Candidate, SideSchema};
use super::{ColumnPlan, Field};
use crate::base::{Error, Located, Result, Side, Sides};
use crate::config::{Agreement, ColumnConfig, Config, TableConfig};
use crate::connect::Column;
use crate::stage::Layout;
use crate::value::{
    Distance, Kind, Kinds, Reading, Rule, SideRule, Spelling, TextRole, Type, Value, read,
};

/// The type of a candidate's values as far as its own side tells.
fn own_type(candidate: &Candidate) -> Option<Type> {
    match &candidate.column.value_type {
        Type::Untyped => None,
        Type::Any => candidate.usual.as_ref().map(|(usual, _)| usual.clone()),
        declared => Some(declared.clone()),
    }
}

/// A field as it is with nothing declared and no other side.
pub(super) fn plain_field(candidate: &Candidate, index: usize) -> Field {
    let text = match candidate.column.value_type {
        Type::Untyped => TextRole::Cell,
        Type::Any => TextRole::Field,
        _ => TextRole::Column,
    };
    let layout = Layout::of(own_type(candidate).unwrap_or(Type::Untyped));
    Field {
        index,
        origin: candidate.origin.clone(),
        column: candidate.column.clone(),
        layout,
        text,
        usual_kind: candidate.usual.as_ref().map(|(usual, _)| usual.kind()),
    }
}

/// Makes the field's text read as `as_type`.
fn read_as(
    field: &mut Field,
    as_type: &Type,
    format: Option<&Located<String>>,
    first_year: Option<i32>,
) -> Result<()> {
    if as_type.kind() == Kind::Text {
        field.text = TextRole::Column;
    } else if field.column.value_type.kind() == Kind::Text {
        let reading = match format {
            Some(format) => {
                Reading::with_format(as_type.clone(), format, first_year).map_err(|help| {
                    format
                        .error(format!("`{format}` is not a format for {as_type}"))
                        .help(help)
                })?
            }
            None => Reading::new(as_type.clone()),
        };
        field.layout = Layout {
            reading: Some(reading),
            ..Layout::of(as_type.clone())
        };
        field.text = TextRole::Fixed;
    }
    Ok(())
}

/// What the other side says that untyped text is.
fn type_for_text(other: &Candidate) -> Option<Type> {
    match (&other.usual, own_type(other)?) {
        (Some((_, false)), _) => None,
        (Some(_), Type::Array(_)) => Some(Type::Json),
        (_, found) => Some(found.opened()).filter(|found| found.kind() != Kind::Text),
    }
}

/// How text spells MySQL's `set`, and how PostgreSQL's `bit` spells MySQL's.
fn usual_format(own: &Column, other: &Column) -> Option<Located<String>> {
    let format = match (&own.value_type, &other.value_type) {
        (Type::ServerText, Type::Integer { .. })
            if own.declared.starts_with("bit(") && other.declared.starts_with("bit(") =>
        {
            "bits"
        }
        (Type::Text { .. } | Type::Untyped, Type::Array(_))
            if other.declared.starts_with("set(") =>
        {
            "commas"
        }
        _ => return None,
    };
    Some(Located::nowhere(format.to_owned()))
}

/// Fills what a column leaves unsaid from the section of its type.
fn inherit(config: &mut ColumnConfig, all: &Config, types: &Sides<Option<Type>>) {
    let section = |side: Side| {
        let name = config.declared.as_deref().or(types[side].as_ref())?.name();
        all.types
            .iter()
            .find(|(each, _)| *each == name)
            .map(|(_, section)| section)
    };
    let sections = Sides::new(section);
    for side in Side::BOTH {
        if let Some(own) = sections[side].filter(|_| config.settings.transforms[side].is_none()) {
            config.settings.transforms[side] = own.settings.transforms[side].clone();
        }
    }
    // Where text became a typed value, the section of that type speaks first.
    let source_is_text = types
        .source
        .as_ref()
        .is_none_or(|found| found.kind() == Kind::Text);
    let order = if source_is_text {
        [Side::Target, Side::Source]
    } else {
        Side::BOTH
    };
    for section in order.into_iter().filter_map(|side| sections[side]) {
        config.declared = config.declared.take().or(section.declared.clone());
        config.zone = config.zone.or(section.zone);
        config.first_year = config.first_year.or(section.first_year);
        config.agreement = config.agreement.take().or(section.agreement.clone());
        config.settings.tolerance = config
            .settings
            .tolerance
            .take()
            .or(section.settings.tolerance.clone());
        config.redact |= section.redact;
        for side in Side::BOTH {
            config.zones[side] = config.zones[side].or(section.zones[side]);
            config.formats[side] = config.formats[side]
                .take()
                .or(section.formats[side].clone());
        }
    }
}

pub(super) fn settle(
    all: &Config,
    pair: Pair,
    mut lookups: Lookups,
    schemas: &Sides<SideSchema>,
    indexes: &mut Sides<usize>,
) -> Result<ColumnPlan> {
    let Pair {
        mut config,
        candidates,
        ignored,
    } = pair;
    let looked_up = lookups.sides.iter().any(Option::is_some);
    let from_other = Sides::new(|side| {
        candidates[side.other()]
            .as_ref()
            .filter(|_| !looked_up)
            .and_then(type_for_text)
    });
    let types = Sides::new(|side| {
        let own = own_type(candidates[side].as_ref()?);
        lookups.sides[side]
            .as_ref()
            .and_then(|lookup| lookup.take())
            .map(|take| take.layout.value_type.clone())
            .or(own)
            .or(from_other[side].clone())
            .or(Some(Type::TEXT))
    });
    let own_formats = config.formats.clone();
    inherit(&mut config, all, &types);
    let mut fields = Sides::<Option<Field>>::default();
    for side in Side::BOTH {
        let Some(candidate) = &candidates[side] else {
            continue;
        };
        let field = fields[side].insert(plain_field(candidate, indexes[side]));
        indexes[side] += 1;
        // Documents that hold only whole numbers, or nothing, are staged like the other side.
        if let (Type::Any, Some(theirs)) = (&field.column.value_type, &from_other[side])
            && (candidate.usual.is_none()
                || field.layout.value_type == Type::WHOLE && Kind::NUMBERS.has(theirs.kind()))
        {
            field.layout = Layout::of(theirs.clone());
        }
        let compared = lookups.sides[side]
            .as_mut()
            .and_then(|lookup| lookup.fields.get_mut(1))
            .unwrap_or(field);
        let usual = candidates[side.other()]
            .as_ref()
            .filter(|_| config.declared.is_none() && !looked_up)
            .and_then(|other| usual_format(&compared.column, &other.column));
        let format = config.formats[side].as_ref().or(usual.as_ref());
        let implied = from_other[side]
            .as_ref()
            .filter(|_| compared.column.value_type == Type::Untyped || format.is_some());
        match (config.declared.as_deref().or(implied), &own_formats[side]) {
            (Some(as_type), _) => read_as(compared, as_type, format, config.first_year)?,
            (None, Some(format))
                if types
                    .iter()
                    .flatten()
                    .all(|found| found.kind() == Kind::Text) =>
            {
                return Err(format.error("`format` needs a `type` beside it"));
            }
            (None, _) => {}
        }
        compared.layout.zone = config.zones[side].unwrap_or(Tz::UTC);
    }
    let compared = Sides::new(|side| {
        lookups.sides[side]
            .as_ref()
            .and_then(|lookup| lookup.take())
            .or(fields[side].as_ref())
    });
    let mut rule = Rule {
        sides: compared.map(|field| {
            field
                .map(|field| SideRule {
                    zone: field.layout.zone,
                    text: field.text,
                })
                .unwrap_or_default()
        }),
        documents: config.declared.is_none()
            && schemas.iter().all(|schema| schema.input.is_documents()),
        json: compared.iter().flatten().any(|field| {
            field.column.value_type == Type::Any || field.layout.value_type == Type::Json
        }),
        day_zone: config
            .zone
            .or(config.zones.target)
            .or(config.zones.source)
            .unwrap_or(Tz::UTC),
        leeway: Default::default(),
    };
    if let (Some(agreement), Some(compared)) = (&config.agreement, compared.both()) {
        agree(&mut rule, agreement, compared, &config)?;
    }
    if let Some(agreement) = &config.agreement
        && (agreement.dangling_is_null || agreement.dangling_is_dropped)
        && lookups.references.is_none()
        && lookups.sides.source.is_none()
    {
        return Err(agreement
            .written
            .error(
                "an agreement on dangling references needs to know where the source's value points",
            )
            .help("add references = { from = \"…\", match = \"…\" }"));
    }
    Ok(ColumnPlan {
        readings: readings(&config, &lookups),
        name: config.name.value,
        hidden_name: None,
        place: config.name.place,
        fields,
        rule,
        agreement: config.agreement,
        settings: config.settings,
        ignored,
        lookups: lookups.sides,
        references: lookups.references,
        redact: config.redact || all.redact,
    })
}

fn readings(config: &ColumnConfig, lookups: &Lookups) -> Vec<String> {
    let mut readings: Vec<String> = config
        .declared
        .iter()
        .map(|declared| format!("type = \"{}\"", declared.name()))
        .collect();
    for side in Side::BOTH {
        readings.extend(
            config.formats[side]
                .iter()
                .map(|format| format!("{side}_format = {:?}", format.value)),
        );
        readings.extend(
            config.zones[side]
                .iter()
                .map(|zone| format!("{side}_zone = \"{zone}\"")),
        );
        readings.extend(
            lookups.sides[side]
                .iter()
                .map(|lookup| format!("{side}_lookup = {}", lookup.written)),
        );
    }
    readings.extend(config.first_year.map(|year| format!("first_year = {year}")));
    readings.extend(
        lookups
            .references
            .iter()
            .map(|references| format!("references = {}", references.written)),
    );
    readings
}

fn agree(
    rule: &mut Rule,
    agreement: &Agreement,
    fields: Sides<&Field>,
    config: &ColumnConfig,
) -> Result<()> {
    let literal = |text: &Located<String>, side: Side| {
        let Field { layout, column, .. } = fields[side];
        let stored = Value::text(text.as_str());
        match read(text, &layout.value_type.opened(), Spelling::Cell) {
            _ if layout.reading.is_some() => Ok(layout.interpret(&stored).into_owned()),
            Some(value) => Ok(value),
            None if column.value_type == Type::Any || agreement.convert.is_some() => Ok(stored),
            None => Err(text.error(format!(
                "the {side}'s {} is {}, and cannot hold `{text}`",
                config.name, column.declared
            ))),
        }
    };
    rule.leeway = agreement.leeway.clone();
    rule.leeway.null_is = agreement
        .null_is
        .as_ref()
        .map(|default| literal(default, Side::Target))
        .transpose()?;
    for (from, to) in &agreement.map {
        rule.leeway
            .map
            .push((literal(from, Side::Source)?, literal(to, Side::Target)?));
    }
    let leeway = &agreement.leeway;
    let needs = [
        ("scale", leeway.scale.map(|_| Kind::NUMBERS)),
        ("precision", leeway.precision.map(|_| TIMES)),
        ("within", leeway.within.as_ref().map(measures)),
    ];
    needs.into_iter().try_for_each(|(key, kinds)| {
        kinds.map_or(Ok(()), |kinds| {
            check_applies(key, kinds, fields, &agreement.written)
        })
    })
}

const TIMES: Kinds = Kinds::of(&[
    Kind::Instant,
    Kind::Local,
    Kind::Date,
    Kind::Time,
    Kind::Interval,
]);

fn measures(distance: &Distance) -> Kinds {
    if distance.nanos().is_some() {
        TIMES
    } else {
        Kind::NUMBERS
    }
}

/// A term that could apply to no value of the column is a mistake, most often a missing `type`.
fn check_applies<T>(
    key: &str,
    kinds: Kinds,
    fields: Sides<&Field>,
    written: &Located<T>,
) -> Result<()> {
    let could = |field: &&Field| {
        let nests = key != "within"
            && key != "tolerance"
            && matches!(field.layout.value_type, Type::Json | Type::Array(_));
        nests || field.column.value_type == Type::Any || kinds.has(field.layout.value_type.kind())
    };
    if fields.iter().any(could) {
        return Ok(());
    }
    let (needed, example) = if kinds == TIMES {
        ("times", "timestamp")
    } else {
        ("numbers", "decimal")
    };
    let error = written.error(format!(
        "this `{key}` applies to {needed}, but {} is {}",
        fields.source.column.name, fields.source.layout.value_type
    ));
    Err(match fields.source.layout.value_type.kind() {
        Kind::Text => error.help(format!(
            "say how its text is read, with type = \"{example}\""
        )),
        _ => error.help("a distance in time has a unit, such as \"2s\"; an amount has none"),
    })
}

/// Rows are paired by equal keys, so a distance means nothing for a key, or where the whole row is the key.
pub(super) fn check_distances(
    columns: &mut [ColumnPlan],
    key: &[usize],
    section: &TableConfig,
) -> Result<()> {
    for (index, column) in columns
        .iter_mut()
        .enumerate()
        .filter(|(_, column)| column.is_paired())
    {
        let own = section
            .columns
            .iter()
            .find(|each| each.name.value == column.name);
        // What a type's section says of all its columns does not reach the key.
        if key.contains(&index) && own.is_none_or(|own| own.settings.tolerance.is_none()) {
            column.settings.tolerance = None;
        }
        if key.contains(&index) && own.is_none_or(|own| own.agreement.is_none()) {
            column.rule.leeway.within = None;
        }
        let within = column
            .agreement
            .as_ref()
            .filter(|_| column.rule.leeway.within.is_some())
            .map(|agreement| agreement.written.with("within"));
        let tolerance = column.settings.tolerance.as_ref();
        if let Some(written) = within
            .or(tolerance.map(|tolerance| tolerance.with("tolerance")))
            .filter(|_| key.is_empty() || key.contains(&index))
        {
            let cause = if key.is_empty() {
                "needs a key to pair rows by"
            } else {
                "cannot apply to a key column"
            };
            return Err(written.blame(Error::new(format!("{}: `{written}` {cause}", column.name))));
        }
        let plain = column.settings.transforms.iter().all(Option::is_none)
            && column.lookups.iter().all(Option::is_none);
        if let (Some(tolerance), Some(fields)) = (
            tolerance.filter(|_| plain),
            column.fields.each_ref().map(Option::as_ref).both(),
        ) {
            check_applies("tolerance", measures(tolerance), fields, tolerance)?;
        }
    }
    Ok(())
}
