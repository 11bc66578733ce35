//! The pictures of one document. A picture will be seen without the text around it, so each takes its title and its
//! file's name from the headings that it stands under.

use super::Drawing;
use super::font::safe;
use crate::view::{Diagram, Document, Section};

/// The most bytes of a file's name that come from its title.
const LONGEST_NAME: usize = 60;
const EXTENSION: &str = ".svg";

/// A diagram as a file.
pub(crate) struct Picture {
    /// A number, words and hyphens, as in `03-flow-1-ladder.svg`. It is safe as a path and as a link.
    pub file_name: String,
    /// What it shows, for a reader who cannot see it.
    pub alt_text: String,
    pub svg: String,
}

/// A heading, with the few words beside it.
#[derive(Default)]
struct Place {
    title: String,
    note: String,
}

/// Collects pictures while a document is read from start to end.
pub(in crate::render) struct Gallery {
    document_title: String,
    section: Place,
    /// The last heading within the section. It is empty if there is none.
    heading: Place,
    heading_has_picture: bool,
    pub pictures: Vec<Picture>,
}

impl Gallery {
    pub(in crate::render) fn new(document: &Document) -> Gallery {
        let document_title = document.title.to_string();
        Gallery {
            document_title,
            section: Place::default(),
            heading: Place::default(),
            heading_has_picture: false,
            pictures: Vec::new(),
        }
    }

    pub(in crate::render) fn on_section(&mut self, section: &Section) {
        self.section = Place { title: section.title.clone(), note: section.note.clone() };
        self.heading = Place::default();
    }

    pub(in crate::render) fn on_heading(&mut self, title: &str, note: &str) {
        self.heading = Place { title: title.to_owned(), note: note.to_owned() };
        self.heading_has_picture = false;
    }

    /// Draws `diagram`, and gives its picture unless it has nothing to show.
    pub(in crate::render) fn add(&mut self, diagram: &Diagram) -> Option<&Picture> {
        let drawing = Drawing::of(diagram)?;
        // A heading introduces the first diagram under it. A later one with a title is about something else.
        if self.heading_has_picture && !drawing.title.is_empty() {
            self.heading = Place::default();
        }
        self.heading_has_picture = true;

        let mut title = joined([&self.section.title, &self.heading.title, &drawing.title]);
        if title.is_empty() {
            title.clone_from(&self.document_title);
        }
        let note = if self.heading.note.is_empty() { &self.section.note } else { &self.heading.note };
        let subtitle = joined([note, &self.document_title]);

        let mut name = file_stem(&title);
        if name.is_empty() {
            name = drawing.kind.to_owned();
        }
        self.pictures.push(Picture {
            file_name: format!("{:02}-{name}{EXTENSION}", self.pictures.len() + 1),
            alt_text: format!("{}. {}", safe(title.trim_end_matches('.')), safe(&drawing.description)),
            svg: drawing.file(&title, &subtitle),
        });
        self.pictures.last()
    }
}

fn joined<const N: usize>(parts: [&str; N]) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(" · ")
}

/// The first words of `title` in lower case, with hyphens between them.
fn file_stem(title: &str) -> String {
    let title = title.to_lowercase().replace(['\'', '’'], "");
    let mut stem = String::new();
    for word in title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if stem.len() + word.len() > LONGEST_NAME {
            break;
        }
        stem += word;
        stem.push('-');
    }
    stem.trim_end_matches('-').to_owned()
}

/// Whether a [`Picture`] could have this file name.
pub(crate) fn is_picture_name(name: &str) -> bool {
    let Some((number, words)) = name.strip_suffix(EXTENSION).and_then(|stem| stem.split_once('-')) else {
        return false;
    };
    let is_number = number.len() >= 2 && number.bytes().all(|byte| byte.is_ascii_digit());
    is_number && words.chars().all(|c| c.is_alphanumeric() || c == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_by_the_first_words_of_its_title_and_never_by_a_path() {
        assert_eq!(file_stem("Each message's Größe: ../../etc"), "each-messages-größe-etc");
        assert_eq!(file_stem(&format!("GET /{}", "a".repeat(300))), "get");
        assert!(is_picture_name("01-each-messages-größe-etc.svg"));
        for name in ["logo.svg", "1-a.svg", "01-a.png", "01-../a.svg", "01-a/b.svg"] {
            assert!(!is_picture_name(name), "{name}");
        }
    }
}
