//! The fuzz targets. Each takes any bytes, and panics only if it has found a fault.
//!
//! `fuzz/run.sh` builds them with `--cfg fuzzing`. An ordinary test replays the inputs in `fuzz/inputs`: a few that
//! the fuzzer made, and any with which it has found a fault.

mod conversations;
pub(crate) mod encryption;
pub(crate) mod invariants;
pub(crate) mod quic_peers;
mod targets;

pub use self::conversations::{http3, quic, stream};
pub use self::targets::{file, filter, frames, settings};

/// Whether to run checks that cost far more than the rest. A test always does, and a fuzzer for one input in eight.
///
/// `digest` is any number that varies with the input.
fn runs_costly_checks(digest: usize) -> bool {
    !cfg!(fuzzing) || digest.is_multiple_of(8)
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};
    use std::{fs, panic};

    fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
    }

    #[test]
    fn no_saved_input_shows_a_fault() {
        let mut failed = Vec::new();
        for folder in paths_in(Path::new("fuzz/inputs")) {
            let target = match folder.file_name().unwrap().to_str().unwrap() {
                "file" => super::file,
                "filter" => super::filter,
                "frames" => super::frames,
                "http3" => super::http3,
                "quic" => super::quic,
                "settings" => super::settings,
                "stream" => super::stream,
                other => panic!("no target is named {other}"),
            };
            for path in paths_in(&folder) {
                let input = fs::read(&path).unwrap();
                if panic::catch_unwind(|| target(&input)).is_err() {
                    failed.push(path);
                }
            }
        }
        assert!(failed.is_empty(), "{failed:#?}");
    }
}
