#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| wirelab::fuzzing::http3(input));
