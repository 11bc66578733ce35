//! The UI's one scope, and its view of services.

use ratatui::layout::Size;

use super::headless_ui::HeadlessUi;
use super::support::shop::shop;

const ESCAPE: &str = "\x1b";

fn open_shop() -> HeadlessUi {
    HeadlessUi::open(shop().source(), Size::new(100, 30))
}

#[test]
fn a_filter_narrows_every_view_and_x_widens_them_again() {
    let mut ui = open_shop();
    ui.press("3").shows("Failing").shows("Server error");

    ui.press("/tcp.port == 8080\n").shows("Slow server").lacks("Failing").lacks("Server error");
    for tab in ["1", "2", "4", "6", "9"] {
        ui.press(tab).shows("198.51.100.3").lacks("198.51.100.2");
    }
    ui.press("x3").shows("Server error");
}

#[test]
fn a_typed_range_narrows_the_verdict_and_keeps_the_numbers_of_frames() {
    let mut ui = open_shop();
    ui.press("3r24s to 29s\n").shows("Healthy").lacks("Slow server");
    let first = shop().frames.iter().position(|frame| frame.time_ms >= 24_000.0).unwrap() + 1;
    ui.press("1").shows(&format!("Frame {first}:"));
}

#[test]
fn brackets_pick_a_range_on_a_chart() {
    let mut ui = open_shop();
    ui.press("2").shows("Server error");
    // The chart's last part has neither of the faults.
    ui.press("Ghhhhh[").shows("Healthy").lacks("Server error");
}

#[test]
fn one_key_narrows_to_the_selected_service_or_flow() {
    let mut ui = open_shop();
    ui.press("9G=").shows("tcp.port == 8080").lacks("198.51.100.2");
    ui.press("x4=").shows("frame.flow == ").shows("row 1 of 1");
}

#[test]
fn a_service_leads_to_its_failed_requests_and_on_to_their_packets() {
    let mut ui = open_shop();
    insta::assert_snapshot!("services_of_shop", ui.press("9").text());
    insta::assert_snapshot!("worst_requests_of_shop", ui.press("\n").text());
    ui.press("\n").shows("HTTP/1.1 503");

    // A service with no failures leads to its slowest request.
    ui.press(ESCAPE).press(ESCAPE).press("G\n").shows("400 ms").press("\n").shows("GET /search");
}
