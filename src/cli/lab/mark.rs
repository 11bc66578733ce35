//! `wirelab lab mark`: marks the answer sheets of a class.

use std::path::PathBuf;

use anyhow::bail;
use clap::Args;

use crate::cli::terminal;
use crate::render;
use crate::teach::class::{ClassFolder, ClassMarks};
use crate::view::{Block, Section};

#[derive(Args)]
#[command(after_help = "Examples:
  wirelab lab mark week3 handed-in/
  wirelab lab mark week3 handed-in/ late/*.csv --force")]
pub(crate) struct MarkArgs {
    /// The folder that `lab assign --out` made
    #[arg(value_name = "DIR")]
    class: PathBuf,
    /// Filled answer sheets, or folders that have them, under any names
    #[arg(value_name = "ANSWERS", required = true)]
    sheets: Vec<PathBuf>,
    /// Write marks.csv, details.csv and feedback/ in this folder [default: DIR/marks]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Print every mark as JSON
    #[arg(long)]
    json: bool,
    /// Replace earlier marks and feedback
    #[arg(long)]
    force: bool,
}

impl MarkArgs {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let class = ClassFolder(self.class);
        let marks = ClassMarks::of(&class, &self.sheets)?;
        let folder = self.out.unwrap_or_else(|| class.marks_folder());
        // The files come first, so that a closed pipe cannot cost them. A refusal comes last, after the marks.
        let has_marks = marks.marked_count() > 0;
        let saved = if has_marks { marks.save(&folder, self.force) } else { Ok(()) };

        if self.json {
            terminal::print_json(&marks)?;
        } else {
            let mut document = marks.document();
            if has_marks && saved.is_ok() {
                let places = format!(
                    "{} has the marks in marks.csv, every answer in details.csv, and a page for each student in feedback.",
                    folder.display()
                );
                document.sections.push(Section::new("Saved", vec![Block::paragraph(places)]));
            }
            let mut page = terminal::page();
            render::text::document(&mut page, &document);
            terminal::print(page)?;
        }
        if !has_marks {
            bail!(
                "no sheet could be marked: name the students' filled answers.csv files, or a folder that has them"
            );
        }
        saved
    }
}
