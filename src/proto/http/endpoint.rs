//! Reduces a request's target to a pattern that the other requests for the same kind of thing share.

/// A segment of hex digits and hyphens is an id from this length on. A UUID has 36, and an abbreviated hash about 8.
const SHORTEST_HEX_ID: usize = 8;
/// A segment of any letters with some digits is an id from this length on, as a ULID or a token is.
const SHORTEST_OPAQUE_ID: usize = 20;

/// Appends `target` without its query, and with `*` for each segment that names one item among many.
pub(super) fn write_path_pattern(target: &str, pattern: &mut String) {
    let path = target.split('?').next().unwrap_or_default();
    for (index, segment) in path.split('/').enumerate() {
        if index > 0 {
            pattern.push('/');
        }
        pattern.push_str(if is_id(segment) { "*" } else { segment });
    }
}

fn is_id(segment: &str) -> bool {
    let digits = segment.bytes().filter(u8::is_ascii_digit).count();
    if digits == 0 {
        return false;
    }
    let is_hex = || segment.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_opaque = || segment.bytes().all(|byte| byte.is_ascii_alphanumeric());
    digits == segment.len()
        || (segment.len() >= SHORTEST_HEX_ID && is_hex())
        || (segment.len() >= SHORTEST_OPAQUE_ID && digits > 2 && is_opaque())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_replaced_and_names_are_kept() {
        for (target, expected) in [
            ("/users/42/orders?page=3", "/users/*/orders"),
            ("/v2/carts/123e4567-e89b-12d3-a456-426614174000", "/v2/carts/*"),
            ("/commit/9fceb02d/", "/commit/*/"),
            ("/jobs/01ARZ3NDEKTSV4RRFFQ69G5FAV", "/jobs/*"),
            ("/oauth2/deadbeef/sha256", "/oauth2/deadbeef/sha256"),
            ("/shop.v1.Checkout/ListOrdersByCustomerV2", "/shop.v1.Checkout/ListOrdersByCustomerV2"),
            ("example.com:443", "example.com:443"),
        ] {
            let mut pattern = String::new();
            write_path_pattern(target, &mut pattern);
            assert_eq!(pattern, expected);
        }
    }
}
