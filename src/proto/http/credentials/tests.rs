use proptest::prelude::*;

use super::Privacy::{self, Ordinary, Strict};

#[track_caller]
fn assert_becomes(privacy: Privacy, cases: &[(&str, &str)]) {
    let actual: Vec<_> = cases.iter().map(|(url, _)| privacy.apply((*url).to_owned())).collect();
    let wrong: Vec<_> = actual.iter().zip(cases).filter(|(actual, (_, safe))| actual != safe).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[track_caller]
fn assert_kept(privacy: Privacy, urls: &[&str]) {
    assert_becomes(privacy, &urls.iter().map(|&url| (url, url)).collect::<Vec<_>>());
}

/// Checks that each of `secrets` is hidden when it follows `prefix`.
#[track_caller]
fn assert_hidden_after(privacy: Privacy, prefix: &str, secrets: &[&str]) {
    let safe = format!("{prefix}REDACTED");
    let urls: Vec<_> = secrets.iter().map(|secret| format!("{prefix}{secret}")).collect();
    assert_becomes(privacy, &urls.iter().map(|url| (url.as_str(), safe.as_str())).collect::<Vec<_>>());
}

/// Paths that even the page shows.
const PLAIN_PATHS: [&str; 20] = [
    "*",
    "example.test:443",
    "http://[2001:db8::1]:8080/index.html",
    "/blog/2024/01/15/how-to-tune-tcp-for-10g-links-in-2024",
    "/reports/2024-01-15/summary.pdf",
    "/api/v2/orders/1234567/items",
    "/api/getUserProfileSettingsById",
    "/wiki/Transmission_Control_Protocol",
    "/wiki/%E4%BC%A0%E8%BE%93%E6%8E%A7%E5%88%B6",
    "/static/js/main.3f2a9c1b.chunk.js",
    "/img/logo@2x.png",
    "/npm/react@18.2.0/umd/react.production.min.js",
    "/debian/pool/main/libssl3_3.0.11-1~deb12u2_amd64.deb",
    "/iso/Win10_22H2_English_x64v1.iso",
    "/helloworld.Greeter/SayHello",
    "/.well-known/openid-configuration",
    "/oauth/v2/token",
    "/auth/login",
    "/services/billing/status",
    "/@ann/healthz",
];

#[test]
fn secrets_go_and_the_rest_stays() {
    assert_becomes(
        Ordinary,
        &[
            ("http://ann:hunter2@example.test/a@b?q=1", "http://example.test/a@b?q=1"),
            ("ann:hunter2@example.test:443", "example.test:443"),
            ("/a?q=tcp&access_token=a/b==&page=2", "/a?q=tcp&access_token=REDACTED&page=2"),
            (
                "/cart;jsessionid=77/items?n=1#id_token=9",
                "/cart;jsessionid=REDACTED/items?n=1#id_token=REDACTED",
            ),
            ("/reset/eyJhbGciOiJub25lIn0.e30.c2ln/x?t=eyJh.e30.", "/reset/REDACTED/x?t=REDACTED"),
            ("/in?next=%2Fa%3Ftoken%3D5&to=ftp://ann:pw@host/", "/in?next=REDACTED&to=REDACTED"),
            ("/a?password=one;two&b=1", "/a?password=REDACTED&b=1"),
            ("/query?u=admin&p=hunter2", "/query?u=admin&p=REDACTED"),
            ("/fetch/http://ann:pw@host/a", "/fetch/http://REDACTED/a"),
        ],
    );
}

#[test]
fn names_are_decoded_and_known_by_their_endings() {
    let names = "apiKey X-Amz-Signature authCode authkey AUTHKEY appkey privatekey userpwd adminpass accesspin key2 \
                 user%5Bkey%5D user[pin] api%5Fkey %70assword api%255Fkey totp cvv";
    for name in names.split(' ') {
        assert_hidden_after(Ordinary, &format!("/a?{name}="), &["1"]);
    }
    let names = "keyword monkey author design bypass compass spin shipping newsid sort_key countryCode zipcode mapping";
    for name in names.split(' ') {
        assert_kept(Ordinary, &[&format!("/a?{name}=1")]);
    }
}

#[test]
fn values_are_searched_for_secrets() {
    let values = [
        "%7B%22password%22%3A%22a%22%7D",
        r#"{"user":{"token" : 1}}"#,
        r#"{"body":"{\"pin\":1}"}"#,
        "mutation+{login(password:%22a%22)}",
        "%252Fb%253Ftoken%253D1",
        "exp=1~hmac=2",
        "1;token=2",
        "Bearer%20ghp_exampleexampleexample",
        "4111-1111-1111-1111",
        "9f86d081884c7d659a2feaa0c55ad015",
        "q7Zr2LxV9mKp4TnW8sYb3HcD",
        "q7Zr2Lx%2BV9mKp4Tn%2FW8sYb3HcD%3D",
    ];
    assert_hidden_after(Ordinary, "/a?q=", &values);
    assert_hidden_after(Ordinary, "/a?", &["q7Zr2LxV9mKp4TnW8sYb3HcD==", r#"{"password":"a=b"}"#]);
}

#[test]
fn tokens_in_paths_are_known_by_their_look_or_their_place() {
    assert_hidden_after(Ordinary, "/d/", &["q7Zr2LxV9mKp4TnW8sYb3HcD", "9f86d081884c7d659a2feaa0c55ad015"]);
    assert_hidden_after(Ordinary, "/", &["bot123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw"]);
    assert_hidden_after(Ordinary, "/password-reset/", &["550e8400-e29b-41d4-a716-446655440000", "abcd1234"]);
    assert_hidden_after(Ordinary, "/services/T01/B02/", &["XXXXXXXXXXXXXXXXXXXXXXXX", "example123"]);
}

#[test]
fn a_short_segment_is_hidden_after_the_name_of_a_secret() {
    assert_hidden_after(Ordinary, "/user/ann/password/", &["S3CRc6", "hunter2", "1234", "p%40ss!"]);
    for label in ["/token/", "/api_key/", "/sessionId/"] {
        assert_hidden_after(Ordinary, label, &["S3CRc6", "a1b2c3"]);
    }
    assert_kept(
        Ordinary,
        &[
            "/password/reset",
            "/Password/ChangeNow",
            "/secret/v2",
            "/auth/oauth2",
            "/sessions/42",
            "/item/S3CRc6",
        ],
    );
}

#[test]
fn ordinary_urls_are_left_alone() {
    assert_kept(Ordinary, &PLAIN_PATHS);
    assert_kept(
        Ordinary,
        &[
            "/s?keyword=a&author=b&design=c&mail=a@b.test",
            "/@ann/key/1?token=",
            "/r?to=http://b.test/?x=1",
            "/s?q=code:404+how+to+fix&u=ann&p=2&timeout=30s",
            "/s?from=2024-01-15T10%3A30%3A00Z&ts=1700000000000&id=1234567890123456789",
            "/s?filter=%7B%22status%22%3A%22open%22%7D&fields=firstName,lastName&model=iPhone15ProMax256GB",
            "/orders/550e8400-e29b-41d4-a716-446655440000",
            "/items/507f1f77bcf86cd799439011/4111111111111112",
            "/repo/commit/2fd4e1c67a2d28fced849ee1bb76e7391b93eb12",
            "/assets/app-9f86d081884c7d659a2feaa0c55ad015.css",
            "/Apple-iPhone-15-Pro-256GB-A2848/dp/B0CHX1W1XY",
            "/webhooks/github/deliveries",
        ],
    );
}

#[test]
fn strict_privacy_hides_every_value() {
    assert_becomes(
        Strict,
        &[
            ("/s?q=tcp&page=2&empty=#top", "/s?q=REDACTED&page=REDACTED&empty=#REDACTED"),
            ("/s?user%5Bname%5D=ann smith", "/s?user%5Bname%5D=REDACTED"),
            ("/s?ann@b.test=1&hunter2&YW5uOg==", "/s?REDACTED&REDACTED&REDACTED"),
            ("/logs/year=2024/to=ann@b.test", "/logs/year=2024/REDACTED"),
            ("/cart;user=ann/items", "/cart;user=REDACTED/items"),
            ("http://ann:pw@b.test?a=1", "http://b.test?a=REDACTED"),
        ],
    );
}

#[test]
fn strict_privacy_hides_segments_that_could_be_tokens_or_addresses() {
    let segments = [
        "ann@example.test",
        "ann%40example.test",
        "ann%2540163.com",
        "4111111111111112",
        "4111%201111%201111%201111",
        "+1-555-010-0199",
        "078-05-1120",
        "GB82WEST12345698765432",
        "203.0.113.5",
        "550e8400-e29b-41d4-a716-446655440000",
        "507f1f77bcf86cd799439011",
        "dQw4w9WgXcQ",
        "EXAMPLESECRETVALUE",
        "q7Zr2LxV9mKp4TnW8sYb3HcD.pdf",
        "a&name=ann",
        "%2Fa%3Fname%3Dann",
    ];
    assert_hidden_after(Strict, "/a/", &segments);
    assert_hidden_after(Strict, "/password/", &["hunter2", "123456"]);
    assert_becomes(
        Strict,
        &[
            ("/services/T01/B02/abc", "/services/REDACTED/REDACTED/REDACTED"),
            ("/api/webhooks/12/plainwords/", "/api/webhooks/REDACTED/REDACTED/"),
        ],
    );
    assert_kept(Strict, &PLAIN_PATHS);
}

/// How many of 1,000 random tokens of `len` letters from `alphabet` are left in a path.
fn tokens_missed(privacy: Privacy, alphabet: &str, len: usize) -> usize {
    let mut state: u64 = 1;
    let mut next_letter = || {
        // Knuth's linear congruential generator, whose high bits are the most random.
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()])
    };
    let paths = (0..1000).map(|_| format!("/{}", (0..len).map(|_| next_letter()).collect::<String>()));
    paths.filter(|path| privacy.apply(path.clone()) == *path).count()
}

#[test]
fn nearly_all_random_tokens_are_found() {
    let base64 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
    for alphabet in [&base64[..16], &base64[..36], &base64[..62], &base64[10..62], base64] {
        let ordinary = tokens_missed(Ordinary, alphabet, 32);
        let strict = tokens_missed(Strict, alphabet, 24);
        assert!(ordinary <= 50 && strict <= 30, "{ordinary} and {strict} missed of {alphabet}");
    }
}

proptest! {
    #[test]
    fn no_url_causes_a_panic(url in "([/?#&;=@:%.\"é1aZ]|://|%3D|%FF|key|u=|p=|hooks){0,24}") {
        Strict.apply(Ordinary.apply(url));
    }
}
