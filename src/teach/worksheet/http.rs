//! Questions on an HTTP exchange.

use std::cmp::Reverse;

use super::example_frame::ExampleFrame;
use super::main_traffic::MainTraffic;
use super::records::KeptRecords;
use super::wording::{ask_time, code, typable};
use super::{Offer, Question};
use crate::proto::http::HttpTransaction;
use crate::store::Store;
use crate::teach::answer::Answer;

pub(super) fn questions(records: &KeptRecords, main: &MainTraffic, store: &Store) -> Offer {
    let is_main =
        |exchange: &HttpTransaction| main.includes(exchange.server.ip(), records.weight_of(exchange.flow));
    // The greatest key wins, and the earlier parts of it count the most.
    let chosen = records.exchanges.values().max_by_key(|exchange| {
        (
            is_main(exchange),
            exchange.status.is_some(),
            records.weight_of(exchange.flow),
            Reverse(exchange.flow),
        )
    });
    let Some(exchange) = chosen else { return Offer::default() };
    let Some(request) = &exchange.turn.request else { return Offer::default() };
    let Some(request_start) = ExampleFrame::load(store, request.first.frame) else { return Offer::default() };
    let Some(filter) = request_start.stream_filter() else { return Offer::default() };

    let about_request = ask_request(exchange, store).into_iter();
    let mut questions: Vec<_> =
        about_request.map(|question| Some(question?.shown_by(&filter, [request_start.number()]))).collect();
    questions.extend([
        ask_status(exchange, &filter),
        ask_content_type(exchange, &filter),
        ask_body_bytes(exchange, &filter),
        ask_segments(exchange, &filter),
    ]);
    questions.extend(ask_timing(exchange, &request_start, store, &filter).into_iter().flatten());
    if let Some(cached) = &records.not_modified
        && is_main(cached) >= is_main(exchange)
    {
        questions.push(ask_condition(cached, store));
    }
    Offer::new(is_main(exchange), questions)
}

/// Such as "the HTTP request that starts in frame 4".
fn name_request(exchange: &HttpTransaction) -> String {
    let frame = exchange.turn.request.as_ref().map(|request| request.first.frame).unwrap_or_default();
    let on_stream = exchange.stream.map(|stream| format!(" on stream {stream}")).unwrap_or_default();
    format!("the HTTP request{on_stream} that starts in frame {frame}")
}

fn ask_request(exchange: &HttpTransaction, store: &Store) -> [Option<Question>; 3] {
    let need_for_keys = if exchange.tls { " You need the TLS keys to read it." } else { "" };
    let request = name_request(exchange);
    let text = format!("What is the method of {request}?{need_for_keys}");
    [
        exchange.method.as_deref().and_then(typable).map(|method| Question::new("http.method", text, method)),
        ask_path(exchange, store),
        exchange
            .host
            .as_deref()
            .and_then(typable)
            .map(|host| Question::new("http.host", format!("Which host is named in {request}?"), host)),
    ]
}

fn ask_path(exchange: &HttpTransaction, store: &Store) -> Option<Question> {
    let without_query = |target: &str| target.split('?').next().unwrap_or_default().to_owned();
    let path = without_query(exchange.uri.as_ref()?);
    // A path from which a credential was taken out is not the one that a student reads in the capture.
    let request = exchange.turn.request.as_ref()?;
    let frames = [request.first.frame, request.last.frame]
        .into_iter()
        .filter_map(|frame| ExampleFrame::load(store, frame));
    let mut targets = frames.flat_map(|frame| {
        [frame.raw_values("http.request.uri"), frame.raw_values("http2.headers.path")].concat()
    });
    if !targets.any(|target| without_query(&target) == path) {
        return None;
    }
    Some(Question::new(
        "http.path",
        format!("Which path is asked for in {}? Leave out any `?` and what follows.", name_request(exchange)),
        typable(&path)?,
    ))
}

fn ask_status(exchange: &HttpTransaction, filter: &str) -> Option<Question> {
    let status = exchange.status?;
    let response = exchange.turn.response.as_ref()?;
    let meaning = match status {
        100..200 => "the exchange goes on",
        200..300 => "success",
        300..400 => "look elsewhere, or in the cache",
        400..500 => "the client's mistake",
        500..600 => "the server's failure",
        _ => "nothing standard",
    };
    let answer = Answer::Code { answer: status.into(), name: None, is_hex: false };
    let question = Question::new(
        "http.status",
        format!("What is the status code of the final response to {}?", name_request(exchange)),
        answer,
    );
    Some(
        question
            .because(format!("Its first digit means {meaning}."))
            .shown_by(filter, [response.first.frame]),
    )
}

fn ask_content_type(exchange: &HttpTransaction, filter: &str) -> Option<Question> {
    let response = exchange.turn.response.as_ref()?;
    let content_type = exchange.content_type.as_ref()?;
    let mut answer = typable(content_type.split(';').next()?.trim())?;
    if let Answer::Text { also, .. } = &mut answer {
        also.push(content_type.clone());
    }
    let question =
        Question::new("http.content_type", "What type of content does that response have?", answer);
    Some(question.shown_by(filter, [response.first.frame]))
}

fn is_whole(exchange: &HttpTransaction) -> bool {
    exchange.complete && exchange.missing_bytes == 0
}

fn ask_body_bytes(exchange: &HttpTransaction, filter: &str) -> Option<Question> {
    let response = exchange.turn.response.as_ref()?;
    let body_bytes = exchange.body_bytes.filter(|_| is_whole(exchange))?;
    let text = format!(
        "How long is the body of the response to {}, as it was sent but without any chunk sizes?",
        name_request(exchange)
    );
    let mut question = Question::new("http.body_bytes", text, Answer::bytes(body_bytes as i64));
    if let Some(encoding) = &exchange.content_encoding {
        question = question.because(format!("That is its size encoded as {}.", code(encoding)));
    }
    // Under TLS or HTTP/2, the response's share of the stream includes the framing of those protocols too.
    let is_plain_http1 = !exchange.tls && exchange.stream.is_none();
    let message_bytes = response.len();
    if is_plain_http1 && let Some(head_bytes) = message_bytes.checked_sub(body_bytes) {
        question = question.because(format!(
            "The whole response has {message_bytes} bytes, of which {head_bytes} are its status line, its headers \
             and any chunk sizes: {message_bytes} − {head_bytes} = {body_bytes} bytes."
        ));
    }
    Some(question.shown_by(filter, [response.first.frame, response.last.frame]))
}

/// Under HTTP/2, segments are shared with other streams, and a student could count them in more than one way.
fn ask_segments(exchange: &HttpTransaction, filter: &str) -> Option<Question> {
    let response =
        exchange.turn.response.as_ref().filter(|_| is_whole(exchange) && exchange.stream.is_none())?;
    let first = response.first.frame;
    let last = response.last.frame;
    let place = if first == last {
        format!("in frame {first}")
    } else {
        format!("from frame {first} to frame {last}")
    };
    let text = format!(
        "How many TCP segments in the capture carry the response to {}, counting none twice?",
        name_request(exchange)
    );
    let question = Question::new("http.segments", text, Answer::whole(response.segments.into()));
    Some(question.because(format!("The response lies {place}.")).shown_by(filter, [first, last]))
}

fn ask_timing(
    exchange: &HttpTransaction,
    request_start: &ExampleFrame,
    store: &Store,
    filter: &str,
) -> Option<[Option<Question>; 2]> {
    let response = exchange.turn.response.as_ref().filter(|_| exchange.complete)?;
    let ask = |id, text, frame| {
        let frame = ExampleFrame::load(store, frame)?;
        let question = ask_time(id, text, request_start.time(), frame.time())?;
        Some(question.shown_by(filter, [request_start.number(), frame.number()]))
    };
    let start =
        format!("How long after frame {} does the response to its request start?", request_start.number());
    let end = format!("How long after frame {} is that response whole?", request_start.number());
    let has_later_frames = response.last.frame != response.first.frame;
    Some([
        ask("http.first_byte_time", start, response.first.frame),
        ask("http.last_byte_time", end, response.last.frame).filter(|_| has_later_frames),
    ])
}

fn ask_condition(exchange: &HttpTransaction, store: &Store) -> Option<Question> {
    // A message's fields are in the frame that completes it.
    let request = ExampleFrame::load(store, exchange.turn.request.as_ref()?.last.frame)?;
    let response_frame = exchange.turn.response.as_ref()?.first.frame;
    let headers = request.raw_values("http.request.line");
    let names = headers.iter().filter_map(|header| Some(header.split_once(':')?.0));
    let mut conditions = names.filter(|name| name.to_ascii_lowercase().starts_with("if-")).map(str::to_owned);
    let answer = Answer::Text { answer: conditions.next()?, also: conditions.collect() };
    let text = format!(
        "The response in frame {response_frame} has no body. Name one header of its request that allowed that."
    );
    let question = Question::new("http.condition", text, answer).because(
        "The request was conditional, and the status 304 says that the client's cached copy is still good.",
    );
    Some(question.shown_by(&request.stream_filter()?, [request.number(), response_frame]))
}
