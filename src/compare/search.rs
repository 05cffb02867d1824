//! Finding a table's real rows: by some of their cells, or by the rows that they would pair with.

use std::collections::BTreeMap;

use super::matcher::{Matcher, same_in};
use super::mode::Mode;
use super::operand::Operand;
use super::selection::{Extent, select};
use super::table::StagedTable;
use crate::base::{Error, Result, Side, Sides};
use crate::engine::Staged;
use crate::plan::Field;
use crate::rows::RowNumber;
use crate::sql::{Alias, Expr, Join, Query};
use crate::stage::names::{CASE_NO, ROW_NO};
use crate::value::{Rule, SideRule, Use, Value};

/// Stored cells that pick rows of one side, each with the position of its field.
#[derive(Clone, Debug)]
pub struct Pick {
    pub side: Side,
    pub cells: Vec<(usize, Value)>,
}

impl StagedTable {
    /// The numbers of the rows that each pick matches, in order.
    pub fn pick(&self, picks: &[Pick]) -> Result<Vec<Vec<RowNumber>>> {
        // The picks that name the same fields share a query.
        let mut groups: BTreeMap<(Side, Vec<usize>), Vec<usize>> = BTreeMap::new();
        for (position, pick) in picks.iter().enumerate() {
            let fields = pick.cells.iter().map(|(index, _)| *index).collect();
            groups
                .entry((pick.side, fields))
                .or_default()
                .push(position);
        }
        let mut found = vec![Vec::new(); picks.len()];
        for ((side, indexes), positions) in groups {
            let all_fields: Vec<&Field> = self.plan.fields(side).collect();
            let fields: Vec<&Field> = indexes.iter().map(|&index| all_fields[index]).collect();
            let layouts: Vec<_> = fields.iter().map(|field| field.layout.clone()).collect();
            let cases = positions
                .iter()
                .map(|&position| (position, picks[position].cells.iter().map(|(_, cell)| cell)));
            let wanted = Staged::of_cases(&self.engine, &layouts, cases)?;
            for [position, row] in self.matching_rows(side, &fields, &wanted)? {
                found[position as usize].push(row);
            }
        }
        Ok(found)
    }

    /// Each case of `wanted` with each row of `side` whose `fields` hold that case's cells.
    fn matching_rows(
        &self,
        side: Side,
        fields: &[&Field],
        wanted: &Staged,
    ) -> Result<Vec<[u64; 2]>> {
        let rows = self.every_row(side, fields)?;
        let mut matcher = Matcher::new(&self.engine);
        let case = matcher.select(Sides {
            source: CASE_NO.expr(),
            target: Expr::integer(0),
        });
        let mut forms = Vec::new();
        for (place, field) in fields.iter().enumerate() {
            let operands = Sides {
                source: Operand::column(wanted, place),
                target: Operand::column(&rows, field.index),
            };
            let sides = Sides::new(|_| SideRule {
                zone: field.layout.zone,
                text: field.text,
            });
            forms.push(
                matcher
                    .cells(
                        operands.each_ref(),
                        &Rule {
                            sides,
                            ..Rule::default()
                        },
                        Use::Key,
                    )?
                    .form,
            );
        }
        let matched = matcher.finish(Sides {
            source: &wanted.table,
            target: &rows.table,
        })?;
        let (asked, real) = (Alias::SOURCE, Alias::TARGET);
        let joined = matched.sides.source.called(asked).join(
            Join::Inner,
            matched.sides.target.called(real),
            same_in(&forms, asked, real),
        );
        let columns = [case.of(asked), ROW_NO.of(real)];
        self.engine
            .numbers(joined.select().columns(columns.clone()).order_by(columns))
    }

    /// For each case of `probes`: the real rows that would pair with any of its rows, or repeat
    /// one.
    pub fn related(
        &self,
        probes: Sides<&Staged>,
        mode: Mode,
    ) -> Result<BTreeMap<usize, Sides<Vec<RowNumber>>>> {
        let real = self.searchable()?;
        let all = Sides::new(|side| real[side].followed_by(probes[side]));
        let selection = select(self, all.each_ref(), mode, Extent::Identity)?;
        let Some((case, identity)) = selection.identity.split_first() else {
            return Err(Error::bug("cases have no numbers"));
        };
        let sides = &selection.matched.sides;
        let is_probe = case.expr().compare(">=", Expr::integer(0));
        let of_probes = |side: Side| {
            sides[side]
                .select()
                .columns(selection.identity.clone())
                .filter(is_probe.clone())
        };
        let wanted = self
            .engine
            .materialize(Query::union(Side::BOTH.map(of_probes)))?;

        let (row, probe) = (Alias("b"), Alias("w"));
        let mut related: BTreeMap<usize, Sides<Vec<RowNumber>>> = BTreeMap::new();
        for side in Side::BOTH {
            let real_rows = sides[side].filtered(!is_probe.clone()).called(row);
            let joined = real_rows.join(
                Join::Inner,
                wanted.table.called(probe),
                same_in(identity, row, probe),
            );
            let columns = [case.of(probe), ROW_NO.of(row)];
            for [case, number] in self
                .engine
                .numbers(joined.select().columns(columns.clone()).order_by(columns))?
            {
                related.entry(case as usize).or_default()[side].push(number);
            }
        }
        Ok(related)
    }
}
