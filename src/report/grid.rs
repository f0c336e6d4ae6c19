//! The grid of clauses and clients, in Markdown and for a terminal.

use super::markdown;
use crate::results::{Cell, Grid, Row, Standing};

pub const FILE: &str = "grid.md";

pub fn markdown(grid: &Grid) -> String {
    let columns = grid.columns.iter().map(|column| markdown::text(column));
    let head = ["Clause".into(), "Level".into()].into_iter().chain(columns);
    let rows = grid.rows.iter().map(|row| {
        let cells = row.cells.iter().map(status);
        [format!("`{}`", row.id), row.level.to_string()].into_iter().chain(cells).collect()
    });
    format!("# hotfire grid\n\n{}", markdown::table(head, rows))
}

/// The rows on which some client does not pass, in columns.
pub fn differences(grid: &Grid) -> String {
    let notable = |row: &&Row| row.cells.iter().any(|cell| cell.status != Standing::Pass);
    let rows = grid.rows.iter().filter(notable).map(|row| {
        let cells = row.cells.iter().map(|cell| cell.status.to_string());
        [row.id.into(), row.level.to_string()].into_iter().chain(cells).collect()
    });
    let head = ["clause".into(), "level".into()].into_iter().chain(grid.columns.clone());
    super::terminal::columns(&[head.collect()].into_iter().chain(rows).collect::<Vec<_>>())
}

/// The status, with a failure in bold.
pub(super) fn status(cell: &Cell) -> String {
    match cell.status {
        Standing::Fail => "**fail**".into(),
        other => other.to_string(),
    }
}
