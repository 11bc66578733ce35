//! Questions on a TLS handshake.

use std::cmp::Reverse;

use super::example_frame::ExampleFrame;
use super::main_traffic::MainTraffic;
use super::records::KeptRecords;
use super::wording::{ask_time, code, typable};
use super::{Offer, Question};
use crate::proto::tls::TlsTransaction;
use crate::store::Store;
use crate::teach::answer::Answer;

/// The types of handshake message (RFC 8446, section 4).
const CLIENT_HELLO: i64 = 1;
const SERVER_HELLO: i64 = 2;
const CERTIFICATE: i64 = 11;
/// Handshake messages are looked for in this many frames. Even a long certificate chain ends well within them.
const MAX_HANDSHAKE_FRAMES: usize = 64;

pub(super) fn questions(records: &KeptRecords, main: &MainTraffic, store: &Store) -> Offer {
    let is_main =
        |handshake: &TlsTransaction| main.includes(handshake.server.ip(), records.weight_of(handshake.flow));
    // The greatest key wins, and the earlier parts of it count the most.
    let chosen = records.handshakes.iter().max_by_key(|handshake| {
        let weight = records.weight_of(handshake.flow);
        (is_main(handshake), handshake.cipher_suite.is_some(), weight, Reverse(handshake.frames.first()))
    });
    let Some(handshake) = chosen else { return Offer::default() };
    let frames = load_handshake_frames(handshake, store);
    // A message's fields are in the frame that completes it.
    let completing = |message_type| {
        frames.iter().find(|frame| frame.integers("tls.handshake.type").contains(&message_type))
    };
    let client_hello = completing(CLIENT_HELLO);
    let server_hello = completing(SERVER_HELLO);

    let mut questions = Vec::new();
    if let Some(client_hello) = client_hello {
        questions.extend([ask_suite_count(client_hello), ask_server_name(client_hello)]);
    }
    if let Some(server_hello) = server_hello {
        questions.extend([ask_version(handshake, server_hello), ask_suite(server_hello)]);
        if let Some(client_hello) = client_hello {
            questions.extend([
                ask_time_between_hellos(client_hello, server_hello),
                ask_client_random(client_hello),
            ]);
        }
        questions.push(ask_why_no_certificate(handshake, server_hello));
    }
    if let Some(certificate) = completing(CERTIFICATE) {
        questions.push(ask_certificate(handshake, certificate));
    }
    questions.extend(ask_fatal_alert(handshake, store).into_iter().flatten());
    Offer::new(is_main(handshake), questions)
}

/// The frames of the handshake's flow, from where the handshake starts.
fn load_handshake_frames(handshake: &TlsTransaction, store: &Store) -> Vec<ExampleFrame> {
    let mut numbers = store.frames_of(handshake.flow, store.frames());
    if let Some(start) = handshake.frames.first() {
        numbers.retain(|number| number >= start);
    }
    numbers.truncate(MAX_HANDSHAKE_FRAMES);
    numbers.into_iter().filter_map(|number| ExampleFrame::load(store, number)).collect()
}

fn message_filter(message_type: i64) -> String {
    format!("tls.handshake.type == {message_type}")
}

fn ask_suite_count(client_hello: &ExampleFrame) -> Option<Question> {
    let number = client_hello.number();
    let count = Some(client_hello.integers("tls.handshake.ciphersuite").len()).filter(|&count| count > 0)?;
    let text = format!("Frame {number} completes a ClientHello. How many cipher suites does it list?");
    let question = Question::new("tls.suite_count", text, Answer::whole(count as i64));
    Some(question.shown_by(&message_filter(CLIENT_HELLO), [number]))
}

fn ask_server_name(client_hello: &ExampleFrame) -> Option<Question> {
    let text = format!("Which server does the ClientHello in frame {} name?", client_hello.number());
    let question = client_hello.ask_field("tls.server_name", "tls.handshake.extensions_server_name", text)?;
    Some(question.because("It is in the server_name extension, which anyone on the path can read."))
}

fn ask_client_random(client_hello: &ExampleFrame) -> Option<Question> {
    let random = client_hello.raw_values("tls.handshake.random").first()?.replace(':', "");
    let first_two_bytes = u64::from_str_radix(random.get(..4)?, 16).ok()?;
    let text = format!(
        "What are the first two bytes of the random in the ClientHello of frame {}, in hexadecimal?",
        client_hello.number()
    );
    let question = Question::new(
        "tls.client_random",
        text,
        Answer::Code { answer: first_two_bytes, name: None, is_hex: true },
    )
    .because("Both hellos' randoms go into the keys, so that no two connections have the same ones.");
    Some(question.shown_by(&message_filter(CLIENT_HELLO), [client_hello.number()]))
}

fn ask_version(handshake: &TlsTransaction, server_hello: &ExampleFrame) -> Option<Question> {
    let version = handshake.version.as_ref()?;
    let working = match server_hello.shown("tls.handshake.extensions.supported_version") {
        Some(value) => {
            format!("The supported_versions extension has {value}, and overrides the hello's version field.")
        }
        None => format!("The hello's version field has {}.", server_hello.shown("tls.handshake.version")?),
    };
    // A spreadsheet with a decimal comma stores 1.3 as 1,3.
    let mut also: Vec<String> =
        ["TLS ", "TLS", "TLSv", "TLS v", "v"].map(|prefix| format!("{prefix}{version}")).into();
    also.push(version.replace('.', ","));
    let text = format!("Which version of TLS does the server choose in frame {}?", server_hello.number());
    let question = Question::new("tls.version", text, Answer::Text { answer: version.to_string(), also });
    Some(question.because(working).shown_by(&message_filter(SERVER_HELLO), [server_hello.number()]))
}

fn ask_suite(server_hello: &ExampleFrame) -> Option<Question> {
    server_hello.ask_field(
        "tls.suite",
        "tls.handshake.ciphersuite",
        format!("Which cipher suite does the server choose in frame {}?", server_hello.number()),
    )
}

fn ask_time_between_hellos(client_hello: &ExampleFrame, server_hello: &ExampleFrame) -> Option<Question> {
    let text = format!(
        "How long after the ClientHello in frame {} does the first ServerHello come?",
        client_hello.number()
    );
    let question = ask_time("tls.hello_time", text, client_hello.time(), server_hello.time())?;
    let filter = format!("tls.handshake.type in {{{CLIENT_HELLO}, {SERVER_HELLO}}}");
    Some(question.shown_by(&filter, [client_hello.number(), server_hello.number()]))
}

fn is_tls_1_3(handshake: &TlsTransaction) -> bool {
    handshake.version.as_deref() == Some("1.3")
}

fn ask_certificate(handshake: &TlsTransaction, frame: &ExampleFrame) -> Option<Question> {
    let certificate = handshake.certificate.as_ref()?;
    let common_name = certificate.subject.split(", ").find_map(|part| part.strip_prefix("CN="))?;
    let mut text = "What is the common name (CN) of the subject of the server's certificate?".to_owned();
    if is_tls_1_3(handshake) {
        text += " You need the TLS keys to read it.";
    }
    let mut answer = typable(common_name)?;
    if let Answer::Text { also, .. } = &mut answer {
        also.push(format!("CN={common_name}"));
    }
    let working = format!(
        "It is for {}, was issued by {}, and is valid until {}.",
        code(&certificate.subject),
        code(&certificate.issuer),
        certificate.not_after.to_the_second()
    );
    let question = Question::new("tls.certificate_name", text, answer).because(working);
    Some(question.shown_by(&message_filter(CERTIFICATE), [frame.number()]))
}

fn ask_why_no_certificate(handshake: &TlsTransaction, server_hello: &ExampleFrame) -> Option<Question> {
    if handshake.certificate.is_some() {
        return None;
    }
    let (answer, working) = if handshake.resumed == Some(true) {
        ("not sent", "The server resumes an earlier session, so it sends none.")
    } else if is_tls_1_3(handshake) && !handshake.decrypted {
        (
            "encrypted",
            "TLS 1.3 encrypts every handshake message after the ServerHello, the certificate among them.",
        )
    } else {
        return None;
    };
    let text = "Why can you not read the server's certificate in this handshake?";
    let question =
        Question::new("tls.no_certificate", text, Answer::choice(answer, ["encrypted", "lost", "not sent"]));
    Some(question.because(working).shown_by(&message_filter(SERVER_HELLO), [server_hello.number()]))
}

fn ask_fatal_alert(handshake: &TlsTransaction, store: &Store) -> Option<[Option<Question>; 2]> {
    let alert = handshake.alerts.iter().find(|alert| alert.fatal)?;
    let frame = ExampleFrame::load(store, alert.frame)?;
    let filter = frame.stream_filter()?;
    let text = format!("The TLS connection `{filter}` ends in a fatal alert. Who sends it?");
    let sender = Question::new("tls.alert_sender", text, Answer::choice(alert.from, ["client", "server"]));
    Some([
        Some(sender.shown_by(&filter, [alert.frame])),
        frame.ask_field(
            "tls.alert",
            "tls.alert_message.desc",
            "What is the number of that alert's description?",
        ),
    ])
}
