//! Settles how each side of a column is read and staged, and the rule that compares the two.

use chrono_tz::Tz;

use super::field::{known_type, plain_field};
use super::lookups::Lookups;
use super::pair::ColumnPair;
use super::schema::{Candidate, SideSchema};
use super::{ColumnPlan, Field, LookupPlan, leeway};
use crate::base::{Located, Result, Side, Sides};
use crate::config::{ColumnConfig, Config};
use crate::connect::{Column, TypeOrigin};
use crate::stage::Layout;
use crate::value::{Kind, Reading, Rule, SideRule, TextRole, Type};

/// Turns a pair into the plan of its column.
///
/// `next_indexes` counts each side's staged columns so far, and is advanced past this one.
pub(super) fn settle(
    config: &Config,
    mut pair: ColumnPair,
    mut lookups: Lookups,
    schemas: &Sides<SideSchema>,
    next_indexes: &mut Sides<usize>,
) -> Result<ColumnPlan> {
    let fields = settle_fields(config, &mut pair, &mut lookups, next_indexes)?;
    if let (Some(references), Some(field)) = (&mut lookups.references, &fields.source) {
        references.read_alike = with_match_read_as(references, field, &pair.config).map(Box::new);
    }
    // An object that is compared whole may have members of any type that is redacted.
    let holds_members = pair
        .candidates
        .iter()
        .flatten()
        .any(Candidate::holds_members);
    pair.config.redact |= holds_members && config.types.iter().any(|(_, section)| section.redact);
    let column = pair.config;

    let compared = Sides::new(|side| lookups.taken_field(side).or(fields[side].as_ref()));
    let mut rule = exact_rule(&column, compared, schemas);
    if let Some(agreement) = &column.agreement
        && let Some(compared) = compared.both()
    {
        leeway::apply_agreement(&mut rule, agreement, compared, &column.name)?;
    }
    check_dangling_agreement(&column, &lookups)?;

    Ok(ColumnPlan {
        readings: readings(&column, &lookups),
        name: column.name.value,
        hidden_name: None,
        place: column.name.place,
        fields,
        rule,
        agreement: column.agreement,
        settings: column.settings,
        ignored: pair.ignored,
        is_in_other_section: false,
        lookups: lookups.sides,
        references: lookups.references,
        redact: column.redact || config.redact,
    })
}

/// `references` with its `match` read as the referring `field` is, if the config gives that a reading.
fn with_match_read_as(
    references: &LookupPlan,
    field: &Field,
    column: &ColumnConfig,
) -> Option<LookupPlan> {
    let reading = field
        .layout
        .reading
        .as_ref()
        .filter(|reading| reading.has_format() || column.declared.is_some())?;
    let mut alike = references.clone();
    let matched = alike.fields.first_mut()?;
    let kind = matched.column.value_type.kind();
    if kind != Kind::Text && !reading.takes(kind) {
        return None;
    }
    (matched.layout, matched.text) = (field.layout.clone(), field.text);
    Some(alike)
}

/// Makes the field of each side, after filling the pair's config from the sections of its types.
///
/// Where a side has a lookup, the type, format and zone apply to the field that the lookup takes.
fn settle_fields(
    config: &Config,
    pair: &mut ColumnPair,
    lookups: &mut Lookups,
    next_indexes: &mut Sides<usize>,
) -> Result<Sides<Option<Field>>> {
    let candidates = &pair.candidates;
    // With a lookup, the two stored columns hold different things, and say nothing of each other.
    let has_lookup = lookups.sides.iter().any(Option::is_some);
    let partners = Sides::new(|side| {
        if has_lookup {
            None
        } else {
            candidates[side.other()].as_ref()
        }
    });
    let implied = partners.map(|partner| partner.and_then(type_implied_by));
    let types = Sides::new(|side| {
        let candidate = candidates[side].as_ref()?;
        Some(compared_type(
            candidate,
            lookups.taken_field(side),
            implied[side].as_ref(),
        ))
    });
    let is_all_text = types
        .iter()
        .flatten()
        .all(|found| found.kind() == Kind::Text);
    // A format that is only inherited may go unused, but one in the column's own section may not.
    let written_formats = pair.config.formats.clone();
    inherit_from_types(&mut pair.config, config, &types);
    // A setting would take the place of the `derive`, and see the source's cell, which may be blank.
    if pair.config.derive().is_some() {
        pair.config.settings = Default::default();
    }
    let column = &pair.config;

    let mut fields = Sides::<Option<Field>>::default();
    for side in Side::BOTH {
        let Some(candidate) = &candidates[side] else {
            continue;
        };
        let field = staged_field(candidate, next_indexes[side], implied[side].as_ref());
        next_indexes[side] += 1;
        let field = fields[side].insert(field);
        let compared = lookups.sides[side]
            .as_mut()
            .and_then(LookupPlan::take_mut)
            .unwrap_or(field);

        let format = text_format(column, side, &compared.column, partners[side]);
        let mut as_type = column.declared.as_deref();
        if as_type.is_none() && (compared.column.value_type == Type::Untyped || format.is_some()) {
            as_type = implied[side].as_ref();
        }
        if let Some(format) = &written_formats[side] {
            check_format_of_typed(compared, as_type, format, column.first_year)?;
        }
        if let Some(as_type) = as_type {
            read_as(compared, as_type, format.as_ref(), column.first_year)?;
        } else if is_all_text && let Some(format) = &written_formats[side] {
            return Err(format.error("`format` needs a `type` beside it"));
        }
        compared.layout.zone = column.zones[side].unwrap_or(Tz::UTC);
    }
    Ok(fields)
}

/// The type that `partner` implies for untyped text on the side across from it.
///
/// Text implies nothing, and nor does a field of documents whose values are of mixed types.
fn type_implied_by(partner: &Candidate) -> Option<Type> {
    let known = known_type(partner)?;
    if let Some(usual) = &partner.usual {
        if !usual.is_uniform {
            return None;
        }
        if matches!(known, Type::Array(_)) {
            return Some(Type::Json);
        }
    }
    let implied = known.opened();
    if implied.kind() == Kind::Text {
        return None;
    }
    Some(implied)
}

/// The type of the values that one side brings to the comparison, before any `type` is applied.
fn compared_type(candidate: &Candidate, taken: Option<&Field>, implied: Option<&Type>) -> Type {
    if let Some(taken) = taken {
        return taken.layout.value_type.clone();
    }
    known_type(candidate)
        .or_else(|| implied.cloned())
        .unwrap_or(Type::TEXT)
}

/// Makes a candidate's field. A field of documents is staged like the other side if it holds
/// nothing, or only whole numbers where the other side has numbers too.
fn staged_field(candidate: &Candidate, index: usize, implied: Option<&Type>) -> Field {
    let mut field = plain_field(candidate, index);
    if field.column.value_type == Type::Any
        && let Some(implied) = implied
    {
        let fits_as_number =
            field.layout.value_type == Type::WHOLE && Kind::NUMBERS.has(implied.kind());
        if candidate.usual.is_none() || fits_as_number {
            field.layout = Layout::of(implied.clone());
        }
    }
    field
}

/// The format in which one side's text is read: the config's, or else the usual one for the types.
fn text_format(
    column: &ColumnConfig,
    side: Side,
    stored: &Column,
    partner: Option<&Candidate>,
) -> Option<Located<String>> {
    if column.formats[side].is_some() {
        return column.formats[side].clone();
    }
    let format = match &column.declared {
        None => usual_format(stored, &partner?.column)?,
        // Folders are named as in `month=01` so that they sort. Only a declared type says that this
        // is a number, and no code that has lost its zero.
        Some(declared)
            if stored.type_origin == TypeOrigin::FolderName && declared.kind() == Kind::Number =>
        {
            "padded"
        }
        Some(_) => return None,
    };
    Some(Located::nowhere(format.to_owned()))
}

/// The format that needs no saying: `bits` for PostgreSQL's `bit` against MySQL's, and `commas` for
/// text against MySQL's `set`.
fn usual_format(column: &Column, partner: &Column) -> Option<&'static str> {
    let are_bits = column.declared.starts_with("bit(") && partner.declared.starts_with("bit(");
    let is_set = partner.declared.starts_with("set(");
    match (&column.value_type, &partner.value_type) {
        (Type::ServerText, Type::Integer { .. }) if are_bits => Some("bits"),
        (Type::Text { .. } | Type::Untyped, Type::Array(_)) if is_set => Some("commas"),
        _ => None,
    }
}

/// Refuses a format that cannot apply to a field of numbers or bytes. Some formats do apply to those,
/// so to pass over a wrong one would compare the cells as they are stored.
fn check_format_of_typed(
    field: &Field,
    as_type: Option<&Type>,
    format: &Located<String>,
    first_year: Option<i32>,
) -> Result<()> {
    let stored = &field.column.value_type;
    let as_type = as_type.unwrap_or(stored);
    let may_be_formatted = Kind::NUMBERS.has(stored.kind()) || *stored == Type::Binary;
    if may_be_formatted && as_type.kind() != Kind::Text {
        reading_by(as_type, format, first_year)?;
    }
    Ok(())
}

fn reading_by(
    as_type: &Type,
    format: &Located<String>,
    first_year: Option<i32>,
) -> Result<Reading> {
    Reading::with_format(as_type.clone(), format, first_year).map_err(|help| {
        let cause = format!("`{format}` is not a format for {as_type}");
        format
            .error(cause)
            .help(format!("{help}. For that of another type, set `type` too"))
    })
}

/// Has the field's text read as `as_type`. A field that holds no text is read as before, unless the
/// reading takes its kind of value too.
fn read_as(
    field: &mut Field,
    as_type: &Type,
    format: Option<&Located<String>>,
    first_year: Option<i32>,
) -> Result<()> {
    if as_type.kind() == Kind::Text {
        field.text = TextRole::Column;
        return Ok(());
    }
    let stored = &field.column.value_type;
    let reading = match format {
        Some(format) => reading_by(as_type, format, first_year),
        None => Ok(Reading::new(as_type.clone())),
    };
    let takes_stored = !matches!(stored, Type::Array(_))
        && reading
            .as_ref()
            .is_ok_and(|reading| reading.takes(stored.kind()));
    let is_json = *stored == Type::Json && *as_type == Type::Json && format.is_some();
    if stored.kind() != Kind::Text && !takes_stored && !is_json {
        return Ok(());
    }
    field.layout = Layout {
        reading: Some(reading?),
        ..Layout::of(as_type.clone())
    };
    field.text = TextRole::Fixed;
    Ok(())
}

/// Fills what a column leaves unsaid from the `[types.NAME]` sections of its two sides' types.
fn inherit_from_types(column: &mut ColumnConfig, config: &Config, types: &Sides<Option<Type>>) {
    let sections = Sides::new(|side| {
        let value_type = column.declared.as_deref().or(types[side].as_ref())?;
        type_section(config, value_type)
    });
    // A side takes its transform only from the section of its own type.
    for side in Side::BOTH {
        if let Some(section) = sections[side]
            && column.settings.transforms[side].is_none()
        {
            column.settings.transforms[side] = section.settings.transforms[side].clone();
        }
    }
    // Where text became a typed value, the section of that type takes precedence.
    let source_is_text = types
        .source
        .as_ref()
        .is_none_or(|found| found.kind() == Kind::Text);
    let order = if source_is_text {
        [Side::Target, Side::Source]
    } else {
        Side::BOTH
    };
    for side in order {
        if let Some(section) = sections[side] {
            inherit_unset_keys(column, section);
        }
    }
}

fn type_section<'a>(config: &'a Config, value_type: &Type) -> Option<&'a ColumnConfig> {
    let wanted = value_type.name();
    let (_, section) = config.types.iter().find(|(name, _)| *name == wanted)?;
    Some(section)
}

fn inherit_unset_keys(column: &mut ColumnConfig, section: &ColumnConfig) {
    fill_if_unset(&mut column.declared, &section.declared);
    fill_if_unset(&mut column.zone, &section.zone);
    fill_if_unset(&mut column.first_year, &section.first_year);
    fill_if_unset(&mut column.agreement, &section.agreement);
    fill_if_unset(&mut column.settings.tolerance, &section.settings.tolerance);
    column.redact |= section.redact;
    for side in Side::BOTH {
        fill_if_unset(&mut column.zones[side], &section.zones[side]);
        fill_if_unset(&mut column.formats[side], &section.formats[side]);
    }
}

fn fill_if_unset<T: Clone>(value: &mut Option<T>, default: &Option<T>) {
    if value.is_none() {
        value.clone_from(default);
    }
}

/// The rule that compares the two fields before any agreement adds leeway.
fn exact_rule(
    column: &ColumnConfig,
    compared: Sides<Option<&Field>>,
    schemas: &Sides<SideSchema>,
) -> Rule {
    let is_path = |field: &Option<&Field>| field.is_some_and(|own| own.text == TextRole::Field);
    let are_members = compared.iter().all(is_path);
    Rule {
        sides: compared.map(|field| match field {
            Some(field) => SideRule {
                zone: field.layout.zone,
                text: if are_members {
                    TextRole::Member
                } else {
                    field.text
                },
            },
            None => SideRule::default(),
        }),
        documents: column.declared.is_none()
            && schemas.iter().all(|schema| schema.input.is_documents()),
        json: compared.iter().flatten().any(|field| {
            field.column.value_type == Type::Any || field.layout.value_type == Type::Json
        }),
        day_zone: column
            .zone
            .or(column.zones.target)
            .or(column.zones.source)
            .unwrap_or(Tz::UTC),
        leeway: Default::default(),
    }
}

/// Refuses an agreement on dangling references if nothing could tell which references dangle.
fn check_dangling_agreement(column: &ColumnConfig, lookups: &Lookups) -> Result<()> {
    if let Some(agreement) = &column.agreement
        && (agreement.dangling_is_null || agreement.dangling_is_dropped)
        && lookups.references.is_none()
        && lookups.sides.source.is_none()
    {
        let cause = "an agreement on dangling references needs to know where the source's value \
                     points";
        let help = "add references = { from = \"…\", match = \"…\" }";
        return Err(agreement.written.error(cause).help(help));
    }
    Ok(())
}

/// The keys that say how the column is read, each as `key = value`.
fn readings(column: &ColumnConfig, lookups: &Lookups) -> Vec<String> {
    let mut readings = Vec::new();
    if let Some(declared) = &column.declared {
        readings.push(format!("type = \"{}\"", declared.name()));
    }
    for side in Side::BOTH {
        if let Some(format) = &column.formats[side] {
            readings.push(format!("{side}_format = {:?}", format.value));
        }
        if let Some(zone) = &column.zones[side] {
            readings.push(format!("{side}_zone = \"{zone}\""));
        }
        if let Some(lookup) = &lookups.sides[side] {
            let steps: Vec<&str> = lookup.steps().map(|step| step.written.as_str()).collect();
            readings.push(match steps[..] {
                [only] => format!("{side}_lookup = {only}"),
                _ => format!("{side}_lookup = [{}]", steps.join(", ")),
            });
        }
    }
    if let Some(year) = column.first_year {
        readings.push(format!("first_year = {year}"));
    }
    if let Some(references) = &lookups.references {
        readings.push(format!("references = {}", references.written));
    }
    readings
}
