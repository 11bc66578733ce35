//! Questions on HTTP and TLS.

use super::markdown::{code, elapsed, list};
use super::seen::Seen;
use super::{Question, asked};
use crate::metrics::messages::{HttpRecord, TlsRecord};
use crate::report::Report;
use crate::store::Store;
use crate::text::counted;
use crate::units::{FlowId, FrameNo};

const CLIENT_HELLO: i64 = 1;
const SERVER_HELLO: i64 = 2;
const CERTIFICATE: i64 = 11;
/// A certificate comes within this many of a flow's frames after its hello.
const HANDSHAKE_FRAMES: usize = 64;

/// The filter for the TCP connection that `frame` is in.
fn stream(frame: &Seen) -> Option<String> {
    let transport = if frame.0.notes.tcp.is_some() { "tcp" } else { "udp" };
    Some(format!("{transport}.stream == {}", frame.0.notes.flow?.stream))
}

/// The first whole exchange, in the main flow if that has one.
pub fn http(kept: &Report, store: &Store, main: Option<FlowId>) -> Vec<Question> {
    let asked_here = kept.http.iter().filter(|exchange| exchange.method.is_some() && !exchange.pushed);
    let chosen = asked_here.min_by_key(|exchange| {
        (exchange.status.is_none(), Some(exchange.flow) != main, !exchange.complete, exchange.frames.first())
    });
    let Some(exchange) = chosen else { return Vec::new() };
    let Some(first) =
        exchange.turn.request.as_ref().and_then(|request| Seen::get(store, request.first.frame))
    else {
        return Vec::new();
    };
    let Some(kind) = stream(&first) else { return Vec::new() };
    let unchanged = kept.http.iter().find(|exchange| exchange.status == Some(304));
    asked([
        request(exchange, &first, &kind),
        response(exchange, &kind),
        segments(exchange, &kind),
        wait(exchange, store, &kind),
        unchanged.and_then(|exchange| not_modified(exchange, store)),
    ])
}

fn request(exchange: &HttpRecord, first: &Seen, kind: &str) -> Option<Question> {
    let keys = if exchange.tls { ", which you need the TLS keys to read" } else { "" };
    let version = serde_json::to_value(exchange.version).ok()?;
    Some(Question::new(
        format!(
            "An HTTP request starts in frame {}{keys}. What are its method, its target, its host and its \
             version of HTTP?",
            first.number()
        ),
        format!(
            "{} {}, for {}, in version {}.",
            code(exchange.method.as_ref()?),
            code(exchange.uri.as_ref()?),
            exchange.host.as_ref().map_or_else(|| "no named host".to_owned(), code),
            code(version.as_str()?)
        ),
        kind,
        [first.number()],
    ))
}

fn response(exchange: &HttpRecord, kind: &str) -> Option<Question> {
    let (status, first) = (exchange.status?, exchange.turn.response.as_ref()?.first.frame);
    let class = match status / 100 {
        1 => "the exchange goes on",
        2 => "success",
        3 => "look elsewhere, or in the cache",
        4 => "the client's mistake",
        5 => "the server's failure",
        _ => "no standard class",
    };
    let content = exchange.content_type.as_ref().map_or_else(|| "not given".to_owned(), code);
    Some(Question::new(
        "What is the status code of the final response to it, and what does its first digit mean? What is \
         the content's type?",
        format!("{status}: {class}. The type is {content}."),
        kind,
        [first],
    ))
}

fn segments(exchange: &HttpRecord, kind: &str) -> Option<Question> {
    let response =
        exchange.turn.response.as_ref().filter(|_| exchange.complete && exchange.missing_bytes == 0)?;
    let (body, whole) = (exchange.body_bytes?, response.len());
    // Under TLS or HTTP/2, a message's share of the stream has more in it than the message.
    let sum = match whole.checked_sub(body).filter(|_| !exchange.tls && exchange.stream.is_none()) {
        Some(rest) => format!(
            " With {rest} bytes of status line, headers and any chunk sizes, that is {rest} + {body} = \
             {whole} bytes."
        ),
        None => String::new(),
    };
    let coding = exchange.content_encoding.as_ref().map(|coding| format!(", encoded as {}", code(coding)));
    Some(Question::new(
        "How many bytes has that response's body, as sent? How many TCP segments in the capture carry the \
         response, counting none twice?",
        format!(
            "The body has {body} bytes{}.{sum} It takes {}, from frame {} to frame {}.",
            coding.unwrap_or_default(),
            counted(response.segments.into(), "segment"),
            response.first.frame,
            response.last.frame
        ),
        kind,
        [response.first.frame, response.last.frame],
    ))
}

fn wait(exchange: &HttpRecord, store: &Store, kind: &str) -> Option<Question> {
    let (request, response) = exchange.turn.request.as_ref().zip(exchange.turn.response.as_ref())?;
    let [sent, first, last] =
        [request.first, response.first, response.last].map(|at| Seen::get(store, at.frame));
    let (sent, first, last) = (sent?, first?, last.filter(|_| exchange.complete)?);
    (sent.time() <= first.time() && first.time() <= last.time()).then(|| {
        Question::new(
            "How long after the start of the request does the response start, and how long after it is \
             the response whole?",
            format!(
                "It starts after {}, and is whole after {}.",
                elapsed(sent.time(), first.time()),
                elapsed(sent.time(), last.time())
            ),
            kind,
            [sent.number(), first.number(), last.number()],
        )
    })
}

fn not_modified(exchange: &HttpRecord, store: &Store) -> Option<Question> {
    let request = Seen::get(store, exchange.turn.request.as_ref()?.last.frame)?;
    let lines = request.raw("http.request.line");
    let conditions = lines.iter().filter(|line| line.to_ascii_lowercase().starts_with("if-"));
    let conditions = list(conditions.take(4).map(|line| code(line.trim_end())));
    let response = exchange.turn.response.as_ref()?.first.frame;
    Some(Question::new(
        format!("Why has the response in frame {response} no body? What in its request allowed that?"),
        format!(
            "Its status is 304: the client's cached copy is still good. The request was conditional: {}.",
            Some(conditions).filter(|conditions| !conditions.is_empty())?
        ),
        &stream(&request)?,
        [request.number(), response],
    ))
}

pub fn tls(kept: &Report, store: &Store, main: Option<FlowId>) -> Vec<Question> {
    let chosen = kept
        .tls
        .iter()
        .min_by_key(|tls| (tls.cipher_suite.is_none(), Some(tls.flow) != main, tls.frames.first()));
    let Some(handshake) = chosen else { return Vec::new() };
    let frames = store.frames_of(handshake.flow, store.frames());
    let opening =
        frames.iter().skip_while(|&frame| Some(frame) < handshake.frames.first()).take(HANDSHAKE_FRAMES);
    let opening: Vec<_> = opening.filter_map(|&frame| Seen::get(store, frame)).collect();
    let with = |kind| move |frame: &&Seen| frame.ints("tls.handshake.type").contains(&kind);
    let hello = opening.iter().find(with(CLIENT_HELLO));
    let choice = opening.iter().find(with(SERVER_HELLO));
    asked([
        hello.and_then(client_hello),
        choice.and_then(|frame| server_hello(handshake, frame)),
        hello.zip(choice).and_then(|(hello, choice)| hello_time(hello, choice)),
        opening.iter().find(with(CERTIFICATE)).and_then(|frame| certificate(handshake, frame)),
        choice.filter(|_| handshake.certificate.is_none()).and_then(|frame| no_certificate(handshake, frame)),
        handshake.alerts.iter().find(|alert| alert.fatal).and_then(|alert| {
            Some(Question::new(
                "This TLS connection ends in a fatal alert. Who sends it, and what does it say?",
                format!("The {}: {}.", alert.from, code(&alert.description)),
                &stream(&Seen::get(store, alert.frame)?)?,
                [alert.frame],
            ))
        }),
    ])
}

fn on_message(kind: i64, frame: FrameNo, text: String, answer: String) -> Question {
    Question::new(text, answer, &format!("tls.handshake.type == {kind}"), [frame])
}

fn client_hello(hello: &Seen) -> Option<Question> {
    let (number, suites) =
        (hello.number(), Some(hello.ints("tls.handshake.ciphersuite").len()).filter(|&suites| suites > 0)?);
    let name = hello.show("tls.handshake.extensions_server_name");
    let name = name.map_or("It names no server.".to_owned(), |name| {
        format!("It names {name}, which anyone on the path can read.")
    });
    let text = format!(
        "Frame {number} completes a ClientHello. Which server does it name, and how many cipher suites \
         does it list?"
    );
    Some(on_message(
        CLIENT_HELLO,
        number,
        text,
        format!("{name} It lists {}.", counted(suites as u64, "cipher suite")),
    ))
}

fn server_hello(handshake: &TlsRecord, frame: &Seen) -> Option<Question> {
    let version = handshake.version.as_ref()?;
    let source = match frame.show("tls.handshake.extensions.supported_version") {
        Some(value) => {
            format!("the supported_versions extension, {value}, which overrides the hello's version field")
        }
        None => format!("the hello's version field, {}", frame.show("tls.handshake.version")?),
    };
    let text = "Which version of TLS and which cipher suite does the server choose, and which field gives the version?";
    let answer = format!(
        "Version {}, by {source}. The suite is {}.",
        code(version),
        code(handshake.cipher_suite.as_ref()?)
    );
    Some(on_message(SERVER_HELLO, frame.number(), text.to_owned(), answer))
}

fn hello_time(hello: &Seen, choice: &Seen) -> Option<Question> {
    (hello.time() <= choice.time()).then(|| {
        Question::new(
            "How long after the ClientHello does the first ServerHello come?",
            format!("{}.", elapsed(hello.time(), choice.time())),
            "tls.handshake.type in {1, 2}",
            [hello.number(), choice.number()],
        )
    })
}

fn certificate(handshake: &TlsRecord, frame: &Seen) -> Option<Question> {
    let certificate = handshake.certificate.as_ref()?;
    let answer = format!(
        "It is for {}, was issued by {}, and is valid until {}.",
        code(&certificate.subject),
        code(&certificate.issuer),
        certificate.not_after.to_the_second()
    );
    let keys =
        if handshake.version.as_deref() == Some("1.3") { " You need the TLS keys to read it." } else { "" };
    let text = format!("Whom is the server's certificate for, who issued it, and when does it expire?{keys}");
    Some(on_message(CERTIFICATE, frame.number(), text, answer))
}

fn no_certificate(handshake: &TlsRecord, frame: &Seen) -> Option<Question> {
    let answer = match (handshake.resumed, handshake.version.as_deref()) {
        (Some(true), _) => "The server resumes an earlier session, so it sends none.",
        (_, Some("1.3")) if !handshake.decrypted => {
            "TLS 1.3 encrypts every handshake message after the ServerHello, the certificate among them."
        }
        _ => return None,
    };
    let text = "Why can you not read the server's certificate in this handshake?";
    Some(on_message(SERVER_HELLO, frame.number(), text.to_owned(), answer.to_owned()))
}
