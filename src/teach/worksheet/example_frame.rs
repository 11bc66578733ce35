//! A frame that a question is about, whose fields can be read by their names in filters.

use super::Question;
use super::wording::{code, typable};
use crate::analysis::Annotations;
use crate::base::units::{FrameNo, TimeDelta};
use crate::decode::names::name_of;
use crate::decode::{Packet, decode};
use crate::fields::{AnnotatedFrame, Field, FieldCollector, FieldType, Value, registry};
use crate::store::{Store, StoredFrame};
use crate::teach::answer::Answer;

/// A copy of one frame with its annotations.
///
/// Reading fields as filters do ensures that an answer has the values that a student sees in the detail tree.
pub(super) struct ExampleFrame {
    pub stored: StoredFrame,
}

impl ExampleFrame {
    /// Reads a frame from the store. `None` if the store did not keep it.
    pub(crate) fn load(store: &Store, number: FrameNo) -> Option<ExampleFrame> {
        Some(ExampleFrame { stored: store.get(number).ok()? })
    }

    pub(crate) fn copy_of(view: AnnotatedFrame) -> ExampleFrame {
        ExampleFrame { stored: StoredFrame::of(view) }
    }

    pub(crate) fn annotations(&self) -> &Annotations {
        &self.stored.annotations
    }

    pub(crate) fn number(&self) -> FrameNo {
        self.annotations().number
    }

    /// The time since the capture's first frame.
    pub(crate) fn time(&self) -> TimeDelta {
        self.annotations().since_first
    }

    /// The display filter for the frame's flow, such as `tcp.stream == 3`.
    pub(crate) fn stream_filter(&self) -> Option<String> {
        let transport = if self.annotations().tcp.is_some() { "tcp" } else { "udp" };
        Some(format!("{transport}.stream == {}", self.annotations().flow?.stream))
    }

    /// Decodes the frame's headers, and passes them to `read`.
    pub(crate) fn with_packet<T>(&self, read: impl FnOnce(&Packet) -> T) -> T {
        self.stored.with_view(|view| read(&decode(view.frame)))
    }

    /// Passes each value of the field called `name` to `convert`, and returns the results, outermost first.
    fn map_values<T>(&self, name: &str, convert: impl Fn(&'static Field, &Value) -> Option<T>) -> Vec<T> {
        debug_assert!(registry::get(name).is_some(), "there is no field {name}");
        let Some(field) = registry::get(name) else { return Vec::new() };
        let mut collector = FieldCollector::default();
        let slot = collector.add(field);
        self.stored.with_view(|view| collector.collect(view));
        collector.values(slot).iter().filter_map(|value| convert(field, value)).collect()
    }

    /// Every value of an integer field.
    pub(crate) fn integers(&self, name: &str) -> Vec<i64> {
        self.map_values(name, |_, value| match value {
            Value::Int(number) => Some(*number),
            _ => None,
        })
    }

    /// The first value of an integer field.
    pub(crate) fn integer(&self, name: &str) -> Option<i64> {
        self.integers(name).first().copied()
    }

    /// Every value of a field as the packet's own text. Pass it through [`code`] before it goes into an answer.
    pub(crate) fn raw_values(&self, name: &str) -> Vec<String> {
        self.map_values(name, |field, value| Some(value.to_unescaped_string(field)))
    }

    /// Every value of a field as an answer writes it: a number with its name if it has one, and all else as code.
    pub(crate) fn shown_values(&self, name: &str) -> Vec<String> {
        self.map_values(name, |field, value| Some(show_value(field, value)))
    }

    /// The first value of a field, as an answer writes it.
    pub(crate) fn shown(&self, name: &str) -> Option<String> {
        self.shown_values(name).into_iter().next()
    }

    /// A question whose answer is the first value of the field called `name`.
    pub(crate) fn ask_field(&self, id: &str, name: &str, text: impl AsRef<str>) -> Option<Question> {
        let answer = self.map_values(name, answer_of).into_iter().next()?;
        Some(Question::new(id, text, answer).shown_by(name, [self.number()]))
    }
}

fn answer_of(field: &'static Field, value: &Value) -> Option<Answer> {
    let text = value.to_unescaped_string(field);
    let is_hex = matches!(field.field_type, FieldType::Hex(_));
    match (value, field.field_type) {
        (&Value::Int(number), _) if is_hex || !field.value_names.is_empty() => {
            let name = name_of(field.value_names, number as u64).map(str::to_owned);
            Some(Answer::Code { answer: number as u64, name, is_hex })
        }
        (&Value::Int(number), _) => Some(Answer::whole(number)),
        (_, FieldType::Mac) => Some(Answer::MacAddress { answer: text }),
        (_, FieldType::Ipv4 | FieldType::Ipv6) => text.parse().ok().map(Answer::ip),
        _ => typable(&text),
    }
}

fn show_value(field: &'static Field, value: &Value) -> String {
    let Value::Int(number) = *value else { return code(value.to_unescaped_string(field)) };
    match name_of(field.value_names, number as u64) {
        Some(name) => format!("{} ({name})", value.display(field)),
        None => value.display(field).to_string(),
    }
}
