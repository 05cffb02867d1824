//! One cause, as the page shows it.

use serde::Serialize;

use super::marks::{MarkedValue, marked};
use crate::base::Sides;
use crate::compare::FindingKind;
use crate::report::causes::{Joined, Place, size};
use crate::report::show;

/// The room for the other cells of a missing or extra row.
const CELLS_WIDTH: usize = 200;

#[derive(Serialize)]
pub struct CauseView {
    kind: String,
    summary: String,
    size: String,
    /// Its share of all findings, in percent.
    share: u64,
    places: Vec<PlaceView>,
    example: Option<ExampleView>,
    advice: String,
    lines: Vec<String>,
}

#[derive(Serialize)]
struct PlaceView {
    name: String,
    size: String,
    condition: Option<String>,
    extent: Option<String>,
    /// The lines for the config, if they are not those that the cause as a whole shows.
    lines: Vec<String>,
}

#[derive(Serialize)]
struct ExampleView {
    row: String,
    marked: Option<Sides<MarkedValue>>,
    remarks: String,
}

impl CauseView {
    /// `total` is the number of all findings.
    pub fn new(joined: &Joined, total: u64) -> CauseView {
        let remedy = &joined.with_remedy().cause.remedy;
        let place_view = |place: &Place| PlaceView {
            name: place.name(),
            size: size(std::slice::from_ref(place)),
            condition: place.cause.condition.as_ref().map(ToString::to_string),
            extent: place.cause.extent.clone(),
            lines: if place.cause.remedy.lines == remedy.lines {
                Vec::new()
            } else {
                place.cause.remedy.lines.clone()
            },
        };
        CauseView {
            kind: joined.name.kind.to_string(),
            summary: joined.name.summary.to_string(),
            size: size(&joined.places),
            share: (100 * joined.count).div_ceil(total.max(1)),
            places: joined.places.iter().map(place_view).collect(),
            example: example(&joined.places[0]),
            advice: remedy.advice.clone(),
            lines: remedy.lines.clone(),
        }
    }
}

fn example(place: &Place) -> Option<ExampleView> {
    let finding = place.cause.examples.first()?;
    let mut row = format!("{} {}", place.name(), show::key(&finding.key));
    if let Some(path) = &finding.path {
        row += &format!(" at {path}");
    }
    let mut remarks = vec![
        show::remarks(finding),
        show::cells(&finding.cells, CELLS_WIDTH),
    ];
    remarks.retain(|remark| !remark.is_empty());
    Some(ExampleView {
        row,
        marked: (finding.kind == FindingKind::Value).then(|| marked(finding)),
        remarks: remarks.join("; "),
    })
}
