//! `wirelab fields`: the names that filters and `-e` take.

use std::io::Write;

use clap::Args;

use super::terminal;
use crate::fields::{Field, registry};
use crate::page::Column::{Left, Shrinking};

/// List the fields that filters and `packets -e` can use
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab fields
  wirelab fields tcp.analysis")]
pub struct FieldsArgs {
    /// Only fields whose names contain this
    part: Option<String>,

    /// Print the table of docs/fields.md
    #[arg(long, hide = true)]
    markdown: bool,
}

pub fn run(args: FieldsArgs) -> anyhow::Result<()> {
    let part = args.part.unwrap_or_default();
    let fields: Vec<&Field> =
        registry::all().iter().copied().filter(|field| field.name.contains(&part)).collect();
    if fields.is_empty() {
        registry::find(&part)?;
    }
    if args.markdown {
        let mut out = terminal::buffered_stdout();
        writeln!(
            out,
            "# Fields\n\nEvery name that [filters](filters.md) and `packets -e` take. `make docs` writes this page from the registry."
        )?;
        for group in fields.chunk_by(|a, b| a.protocol() == b.protocol()) {
            writeln!(out, "\n## {}\n\n| Field | Type | Meaning |\n| --- | --- | --- |", group[0].protocol())?;
            group.iter().try_for_each(|field| {
                writeln!(out, "| `{}` | {} | {} |", field.name, field.kind.name(), field.meaning)
            })?;
        }
        return Ok(out.flush()?);
    }
    let mut page = terminal::page();
    // A long meaning is better wrapped by the terminal than cut.
    page.width = usize::MAX / 2;
    page.table(
        &[Left("Field"), Left("Type"), Shrinking("Meaning")],
        fields.iter().map(|field| vec![field.name.into(), field.kind.name().into(), field.meaning.into()]),
    );
    Ok(terminal::print(page)?)
}
