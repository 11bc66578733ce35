//! Collects the values of a few chosen fields from each frame, for filters and columns.

use super::dissect::dissect;
use super::protocols::frame::{DELTA_SHOWN, PROTOCOLS};
use super::protocols::tcp::{SEGMENT, SEGMENT_COUNT, SEGMENTS};
use super::protocols::tcp_analysis::VERDICTS;
use super::{AnnotatedFrame, Field, FieldType, Value};
use crate::analysis::Needs;
use crate::base::units::TimeDelta;
use crate::walker::writer::{FieldOccurrence, FieldSink};

/// One chosen field, with its values in the current frame.
#[derive(Clone, Debug)]
struct FieldSlot {
    field: &'static Field,
    /// Copies of [`Field::protocol`] and [`Field::section`], the two names by which a walker asks whether a layer is
    /// wanted. Walkers ask in every frame, so they are worked out once.
    protocol: &'static str,
    section: &'static str,
    /// If false, each value is kept as [`Value::Present`]. That saves copying a whole layer for a filter like `tcp`.
    keeps_bytes: bool,
    values: Vec<Value<'static>>,
    /// For each of `values`, the layer of its protocol that it was in. The outermost is 1.
    value_layers: Vec<u8>,
    /// The layers of the field's protocol that the frame has had so far. A tunnel gives IP two.
    layer_count: u8,
}

/// A sink that keeps the values of chosen fields, for one frame at a time.
///
/// Choose fields with `add`. Then, for each frame, call `collect` and read `values`.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldCollector {
    slots: Vec<FieldSlot>,
    /// False while every chosen field is a `tcp.analysis` flag. A frame with no such flag can then be skipped.
    needs_every_frame: bool,
}

impl FieldCollector {
    /// Chooses a field, and returns the slot by which to ask for its values. Choosing it again gives the same slot.
    pub(crate) fn add(&mut self, field: &'static Field) -> usize {
        if let Some(slot) = self.slots.iter().position(|slot| slot.field == field) {
            return slot;
        }
        if !VERDICTS.contains(&field) {
            self.needs_every_frame = true;
        }
        self.slots.push(FieldSlot {
            field,
            protocol: field.protocol(),
            section: field.section(),
            keeps_bytes: field.field_type != FieldType::Protocol,
            values: Vec::new(),
            value_layers: Vec::new(),
            layer_count: 0,
        });
        self.slots.len() - 1
    }

    /// Keeps the bytes of the protocol in `slot`, and not only its presence.
    pub(super) fn keep_bytes(&mut self, slot: usize) {
        self.slots[slot].keeps_bytes = true;
    }

    /// Whether a chosen field is one that only later frames can give.
    pub(crate) fn needs_later_frames(&self) -> bool {
        self.slots.iter().any(|slot| slot.field.needs_later_frames)
    }

    /// What the analysis must work out for the chosen fields.
    pub(crate) fn needs(&self) -> Needs {
        if self.slots.iter().all(|slot| is_known_from_headers(slot.field)) {
            Needs::HEADERS
        } else {
            Needs::MESSAGES
        }
    }

    /// Replaces the values that it holds with those of another frame.
    pub(crate) fn collect(&mut self, view: AnnotatedFrame) {
        for slot in &mut self.slots {
            slot.values.clear();
            slot.value_layers.clear();
            slot.layer_count = 0;
        }
        if self.needs_every_frame || !view.annotations.analysis_flags_of_frame().is_empty() {
            dissect(view, self);
        }
    }

    /// Sets `frame.time_delta_displayed`, if it was chosen. Only the caller knows which frame it showed last.
    pub(crate) fn set_time_delta_displayed(&mut self, time: TimeDelta) {
        if let Some(slot) = self.slots.iter_mut().find(|slot| slot.field == &DELTA_SHOWN) {
            slot.values.fill(time.into());
        }
    }

    /// The values of the field in `slot`, in the order that the frame has them.
    pub(crate) fn values(&self, slot: usize) -> &[Value<'static>] {
        &self.slots[slot].values
    }

    /// The field in `slot`.
    pub(crate) fn field(&self, slot: usize) -> &'static Field {
        self.slots[slot].field
    }

    /// The values in one layer of the field's protocol. The outermost layer is 1, and the innermost is also -1.
    pub(super) fn values_in_layer(&self, slot: usize, layer: i64) -> Vec<Value<'static>> {
        let slot = &self.slots[slot];
        let from_outermost = if layer < 0 { i64::from(slot.layer_count) + 1 + layer } else { layer };
        let mut values = Vec::new();
        for (value, &value_layer) in slot.values.iter().zip(&slot.value_layers) {
            if i64::from(value_layer) == from_outermost {
                values.push(value.clone());
            }
        }
        values
    }
}

/// Whether `field` is sure to be the same if no application's messages are read.
fn is_known_from_headers(field: &'static Field) -> bool {
    const HEADER_PROTOCOLS: [&str; 11] =
        ["frame", "eth", "vlan", "sll", "arp", "ip", "ipv6", "icmp", "icmpv6", "tcp", "udp"];
    let is_about_messages = [&PROTOCOLS, &SEGMENTS, &SEGMENT, &SEGMENT_COUNT].contains(&field);
    HEADER_PROTOCOLS.contains(&field.protocol()) && !is_about_messages
}

impl FieldSink for FieldCollector {
    fn wants(&self, protocol: &str) -> bool {
        self.slots.iter().any(|slot| slot.protocol == protocol || slot.section == protocol)
    }

    fn wants_field(&self, field: &'static Field) -> bool {
        self.slots.iter().any(|slot| slot.field == field)
    }

    fn names_field(&self, field: &'static Field) -> bool {
        self.wants_field(field)
    }

    fn wanted_bits(&self) -> u64 {
        self.slots.iter().fold(0, |bits, slot| bits | slot.field.bit())
    }

    fn on_field(&mut self, item: FieldOccurrence) {
        let starts_layer = item.field.field_type == FieldType::Protocol;
        if starts_layer {
            for slot in self.slots.iter_mut().filter(|slot| slot.protocol == item.field.name) {
                slot.layer_count = slot.layer_count.saturating_add(1);
            }
        }
        if let Some(slot) = self.slots.iter_mut().find(|slot| slot.field == item.field) {
            let value = if slot.keeps_bytes { item.value.into_owned() } else { Value::Present };
            slot.values.push(value);
            slot.value_layers.push(slot.layer_count);
        }
    }
}
