//! `wirelab lab list`: the built-in labs.

use std::io::{self, Write};

use crate::cli::{UsageError, terminal};
use crate::render;
use crate::teach::lesson::builtin::{self, LABS};
use crate::view::{Block, Cell, Heading, Prose, Table, Tone};

const HINT: &str = "Each lab builds on those before it. Start with `wirelab lab run encapsulation`. A lab's number will do \
    for its name. `wirelab lab list NAME` prints a lab's file, to copy and change.";

/// Prints each built-in lab's number, name and title, in the order in which to take them.
pub(crate) fn print_list() -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for (number, built_in) in (1..).zip(LABS) {
        let name = Cell::from(built_in.name).with_tone(Tone::Accent);
        rows.push(vec![Cell::text(number), name, Cell::text(built_in.lab()?.title())]);
    }
    let table = Table::new([Heading::right(""), Heading::left(""), Heading::shrinking("")], rows).wrapped();
    let blocks = [Block::Table(table), Block::Gap, Block::aside(Prose::with_backticks(HINT))];
    let mut page = terminal::page();
    render::text::blocks(&mut page, &blocks);
    Ok(terminal::print(page)?)
}

/// Prints the TOML file of the built-in lab called `name`.
pub(crate) fn print_lab_file(name: &str) -> anyhow::Result<()> {
    let built_in =
        builtin::find(name).or_else(|| builtin::numbered(name)).ok_or_else(|| no_such_lab(name))?;
    Ok(io::stdout().write_all(built_in.file.as_bytes())?)
}

/// The error for a name that is neither a built-in lab nor a file.
pub(crate) fn no_such_lab(name: &str) -> UsageError {
    let names: Vec<_> = LABS.iter().map(|lab| lab.name).collect();
    UsageError(format!("there is no lab `{name}`: choose {}, or give a lab file's path", names.join(", ")))
}
