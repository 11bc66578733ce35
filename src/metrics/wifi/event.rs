//! Reads from one frame what it says of a station's attempt to join a Wi-Fi network.

use super::Mac;
use crate::decode::eapol::{Eapol, KeyMessage, eap_code};
use crate::decode::layout::{ethernet, wlan};
use crate::decode::wlan::management::{FixedField, Management, algorithm, subtype};
use crate::decode::wlan::{FrameType, WlanHeader};
use crate::decode::{Packet, Proto};

const STATUS_SUCCESS: u16 = 0;
/// These are no refusals. They ask for a token, or name the variant of SAE that is in use.
const STATUSES_THAT_CONTINUE_SAE: [u16; 3] = [76, 126, 127];
/// SAE's second step, in which each side proves that it has the passphrase.
const SAE_CONFIRM: u16 = 2;
/// Shared key authentication has four steps, where the others have two.
const LAST_SHARED_KEY_STEP: u16 = 4;
const LAST_STEP: u16 = 2;
/// The EAP method that Wi-Fi Protected Setup uses.
const EAP_EXPANDED: u8 = 254;

/// The stages of joining a network, in order. A network may do without the later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Authentication,
    Association,
    /// 802.1X, in a network that has accounts.
    Login,
    /// The first half of the four-way handshake, which shows whether both sides have the same secret.
    KeyCheck,
    /// The second half of the four-way handshake.
    KeyInstallation,
}

/// A message to which its sender expects an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Authentication,
    /// WPA3's proof that the station has the passphrase.
    SaeConfirm,
    Association,
    /// Message 1, 2 or 3 of the four-way handshake.
    Key(u8),
}

impl Request {
    pub(super) fn stage(self) -> Stage {
        match self {
            Request::Authentication | Request::SaeConfirm => Stage::Authentication,
            Request::Association => Stage::Association,
            Request::Key(1 | 2) => Stage::KeyCheck,
            Request::Key(_) => Stage::KeyInstallation,
        }
    }

    /// The latest stage that must have succeeded for it to be sent.
    fn implied_stage(self) -> Option<Stage> {
        match self {
            Request::Authentication | Request::SaeConfirm => None,
            Request::Association => Some(Stage::Authentication),
            Request::Key(1 | 2) => Some(Stage::Login),
            Request::Key(_) => Some(Stage::KeyCheck),
        }
    }
}

/// What a frame does in an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EventKind {
    Request(Request),
    /// The access point has answered a step of authentication, and more steps follow.
    AuthenticationGoesOn,
    Succeeded(Stage),
    Refused {
        request: Request,
        status: u16,
    },
    /// A request or response of 802.1X.
    Login {
        is_protected_setup: bool,
    },
    LoginRejected,
    /// A deauthentication or a disassociation.
    Ended {
        reason: u16,
    },
    /// A data frame that is no part of joining.
    Traffic,
}

impl EventKind {
    /// The latest stage that it shows to have succeeded.
    pub(super) fn proves(self) -> Option<Stage> {
        match self {
            EventKind::Request(request) => request.implied_stage(),
            EventKind::Succeeded(stage) => Some(stage),
            EventKind::Login { .. } | EventKind::LoginRejected => Some(Stage::Association),
            _ => None,
        }
    }
}

/// One frame between a station and an access point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub kind: EventKind,
    pub station: Mac,
    pub access_point: Mac,
    pub is_from_access_point: bool,
    pub is_link_retry: bool,
}

impl Event {
    pub(super) fn of(packet: &Packet) -> Option<Event> {
        let Some(header) = packet.wlan() else { return Event::of_ethernet(packet) };
        let receiver = header.address(wlan::RECEIVER)?;
        let transmitter = header.address(wlan::TRANSMITTER)?;
        let bssid = header.address(header.roles().bssid?)?;
        let is_group = u64::from(receiver[0]) & ethernet::GROUP_BIT != 0;
        if is_group || (bssid != transmitter && bssid != receiver) {
            return None;
        }
        let is_from_access_point = bssid == transmitter;
        let kind = kind_of_wlan_frame(packet, header, is_from_access_point)?;
        Some(Event::new(kind, transmitter, receiver, is_from_access_point, packet))
    }

    /// A station that is not in monitor mode captures its own handshake as Ethernet frames.
    fn of_ethernet(packet: &Packet) -> Option<Event> {
        let KeyMessage::Pairwise(number) = packet.eapol()?.key_message()? else { return None };
        packet.find(Proto::Ethernet)?;
        let (source, destination) = packet.link_addresses();
        let is_from_access_point = number % 2 == 1;
        let kind = kind_of_key_message(number);
        Some(Event::new(
            kind,
            source.try_into().ok()?,
            destination.try_into().ok()?,
            is_from_access_point,
            packet,
        ))
    }

    fn new(kind: EventKind, from: Mac, to: Mac, is_from_access_point: bool, packet: &Packet) -> Event {
        let (access_point, station) = if is_from_access_point { (from, to) } else { (to, from) };
        Event { kind, station, access_point, is_from_access_point, is_link_retry: packet.is_link_retry }
    }
}

fn kind_of_wlan_frame(packet: &Packet, header: WlanHeader, is_from_access_point: bool) -> Option<EventKind> {
    if header.frame_type() == FrameType::Management {
        return kind_of_management_frame(packet.management()?, is_from_access_point);
    }
    match packet.eapol() {
        Some(eapol) => kind_of_eapol(eapol),
        None => header.carries_data().then_some(EventKind::Traffic),
    }
}

fn kind_of_management_frame(frame: Management, is_from_access_point: bool) -> Option<EventKind> {
    Some(match (frame.subtype, is_from_access_point) {
        (subtype::AUTHENTICATION, _) => kind_of_authentication(frame, is_from_access_point)?,
        (subtype::ASSOCIATION_REQUEST | subtype::REASSOCIATION_REQUEST, false) => {
            EventKind::Request(Request::Association)
        }
        (subtype::ASSOCIATION_RESPONSE | subtype::REASSOCIATION_RESPONSE, true) => {
            match frame.get(FixedField::Status)? {
                STATUS_SUCCESS => EventKind::Succeeded(Stage::Association),
                status => EventKind::Refused { request: Request::Association, status },
            }
        }
        (subtype::DEAUTHENTICATION | subtype::DISASSOCIATION, _) => {
            EventKind::Ended { reason: frame.get(FixedField::Reason)? }
        }
        _ => return None,
    })
}

fn kind_of_authentication(frame: Management, is_from_access_point: bool) -> Option<EventKind> {
    let algorithm = frame.get(FixedField::Algorithm)?;
    let step = frame.get(FixedField::AuthenticationStep)?;
    let status = frame.get(FixedField::Status)?;
    let is_sae = algorithm == algorithm::SAE;
    let request = if is_sae && step == SAE_CONFIRM { Request::SaeConfirm } else { Request::Authentication };
    let last_step = if algorithm == algorithm::SHARED_KEY { LAST_SHARED_KEY_STEP } else { LAST_STEP };
    Some(match status {
        _ if !is_from_access_point => EventKind::Request(request),
        STATUS_SUCCESS if step >= last_step => EventKind::Succeeded(Stage::Authentication),
        STATUS_SUCCESS => EventKind::AuthenticationGoesOn,
        _ if STATUSES_THAT_CONTINUE_SAE.contains(&status) => EventKind::AuthenticationGoesOn,
        _ => EventKind::Refused { request, status },
    })
}

fn kind_of_eapol(eapol: Eapol) -> Option<EventKind> {
    if let Some(KeyMessage::Pairwise(number)) = eapol.key_message() {
        return Some(kind_of_key_message(number));
    }
    Some(match eapol.eap_code()? {
        eap_code::SUCCESS => EventKind::Succeeded(Stage::Login),
        eap_code::FAILURE => EventKind::LoginRejected,
        _ => EventKind::Login { is_protected_setup: eapol.eap_method()? == EAP_EXPANDED },
    })
}

fn kind_of_key_message(number: u8) -> EventKind {
    match number {
        4 => EventKind::Succeeded(Stage::KeyInstallation),
        _ => EventKind::Request(Request::Key(number)),
    }
}
