//! A lab's things to try: their entries in its file, and the section that offers them and names the next lab.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use toml::Spanned;

use super::markdown::parse_prose;
use super::{Experiment, Lab, Variation, builtin, template};
use crate::base::text::shell_word;
use crate::lab::Error;
use crate::view::{Block, Prose, Section};

/// The name under which an explanation finds the figures of the lab's usual settings.
pub(super) const USUAL: &str = "usual";
/// Each is run with one digit.
const MAX_THINGS_WITH_KEYS: usize = 9;

/// One entry of `try`.
#[derive(Clone, Debug)]
pub(super) enum ThingToTry {
    /// A sentence. If it starts with flags between backticks, they can be run, and the lab's own text explains them.
    Text(String),
    Explained(ExplainedThing),
}

/// One `[[try]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExplainedThing {
    flags: Option<Spanned<String>>,
    ask: String,
    /// The runs that it takes. Without any, it takes the lab's ordinary ones.
    #[serde(default)]
    runs: Vec<Spanned<String>>,
    explanation: Spanned<String>,
}

// An untagged enum would lose the places in the file, by which mistakes are pointed at.
impl<'de> Deserialize<'de> for ThingToTry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<ThingToTry, D::Error> {
        struct TextOrTable;

        impl<'de> Visitor<'de> for TextOrTable {
            type Value = ThingToTry;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a sentence, or a table with flags, ask and explanation")
            }

            fn visit_str<E>(self, text: &str) -> Result<ThingToTry, E> {
                Ok(ThingToTry::Text(text.to_owned()))
            }

            fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<ThingToTry, M::Error> {
                ExplainedThing::deserialize(MapAccessDeserializer::new(table)).map(ThingToTry::Explained)
            }
        }

        deserializer.deserialize_any(TextOrTable)
    }
}

impl ThingToTry {
    /// What the student reads.
    pub(super) fn prose(&self) -> Prose {
        match self {
            ThingToTry::Text(text) => parse_prose(text),
            ThingToTry::Explained(ExplainedThing { flags: None, ask, .. }) => parse_prose(ask),
            ThingToTry::Explained(ExplainedThing { flags: Some(flags), ask, .. }) => {
                parse_prose(&format!("`{flags}`: {ask}"))
            }
        }
    }

    /// Its flags, or `None` if it cannot be run.
    pub(super) fn variation(&self) -> Option<Variation> {
        let flags = match self {
            ThingToTry::Text(text) => text.trim_start().strip_prefix('`')?.split_once('`')?.0,
            ThingToTry::Explained(thing) => thing.flags.as_ref().map_or("", |flags| flags.get_ref()),
        };
        Variation::from_flags(flags).ok()
    }

    pub(super) fn run_names(&self) -> Vec<&str> {
        match self {
            ThingToTry::Text(_) => Vec::new(),
            ThingToTry::Explained(thing) => thing.runs.iter().map(|name| name.get_ref().as_str()).collect(),
        }
    }

    pub(super) fn explanation(&self) -> Option<&Spanned<String>> {
        match self {
            ThingToTry::Text(_) => None,
            ThingToTry::Explained(thing) => Some(&thing.explanation),
        }
    }

    /// Whether its explanation needs runs with the lab's usual settings too.
    pub(super) fn compares_with_usual(&self) -> bool {
        self.explanation().is_some_and(|text| template::uses(text.get_ref(), USUAL))
    }
}

impl Lab {
    /// Checks the flags, the runs and the template of each `[[try]]` table.
    pub(super) fn check_things_to_try(&self) -> Result<(), Error> {
        for (index, thing) in self.file.things_to_try.iter().enumerate() {
            let ThingToTry::Explained(ExplainedThing { flags, runs, explanation, .. }) = thing else {
                continue;
            };
            if index >= MAX_THINGS_WITH_KEYS {
                let message = format!("a lab has at most {MAX_THINGS_WITH_KEYS} things to try");
                return Err(self.error_at(explanation.span(), &message));
            }
            if let Some(flags) = flags {
                Variation::from_flags(flags.get_ref()).map_err(|why| self.error_at(flags.span(), &why))?;
            }
            if let Some(unknown) = runs.iter().find(|name| !self.has_run(name.get_ref())) {
                return Err(self.error_at(unknown.span(), "none of the [[runs]] has this name"));
            }
            let Some(Experiment { plans, variation, .. }) = self.thing_to_try(index) else { continue };
            for named in &plans {
                let place = flags.as_ref().unwrap_or(explanation).span();
                named
                    .plan
                    .resolve()
                    .map_err(|why| self.error_at(place, &format!("with these flags, {why}")))?;
            }
            let mut names = match variation.sweep {
                Some(_) => json!({ "setting": null, "points": null }),
                None => template::names_of_steps(&plans),
            };
            names[USUAL] = template::names_of_steps(&plans);
            self.check_template(explanation, &names)?;
        }
        Ok(())
    }

    /// The section that ends every lesson of the lab. `None` if there is nothing to try and no next lab.
    pub(super) fn closing_section(&self, experiment: &Experiment) -> Option<Section> {
        let mut blocks = Vec::new();
        let items: Vec<_> = self.file.things_to_try.iter().map(ThingToTry::prose).collect();
        let title = if items.is_empty() { "Next" } else { "Things to try" };
        if !items.is_empty() {
            blocks.push(Block::Numbered { first: 1, items });
        }
        let same_flags = self.thing_to_try_with(&experiment.variation).and_then(|same| same.thing_to_try);
        let offered = same_flags.filter(|_| experiment.thing_to_try.is_none());
        if let Some(index) = offered.or(self.things_to_try().next().map(|(index, _)| index)) {
            let command = format!("wirelab lab run {} --try {}", shell_word(&self.name), index + 1);
            let rest = match offered {
                Some(_) => " has the flags of this run, and explains what they changed.",
                None => " runs one by its number, and explains what happened.",
            };
            blocks.push(Block::aside(Prose::default().code(command).text(rest)));
        }
        if let Some(built_in) = builtin::find(&self.name) {
            blocks.extend(built_in.what_is_next());
        }
        (!blocks.is_empty()).then(|| Section::new(title, blocks).loose())
    }
}
