//! Finds the lab that a command names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};

use super::list::no_such_lab;
use super::to_cli_error;
use crate::teach::lesson::Lab;
use crate::teach::lesson::builtin::{self, BuiltInLab};

/// Far more than any lab file needs. It keeps a wrong path, such as a capture's, from being read whole.
const MAX_LAB_FILE_BYTES: u64 = 1_000_000;

/// The built-in lab with this name, or the lab file at this path, or else the built-in lab with this number.
pub(super) fn read_lab(name_or_path: &Path) -> anyhow::Result<(Lab, Option<&'static BuiltInLab>)> {
    let name = name_or_path.to_str().unwrap_or_default();
    match builtin::find(name).or_else(|| builtin::numbered(name).filter(|_| !name_or_path.is_file())) {
        Some(built_in) => Ok((built_in.lab()?, Some(built_in))),
        None => Ok((read_lab_file(name_or_path)?, None)),
    }
}

fn read_lab_file(path: &Path) -> anyhow::Result<Lab> {
    let name = path.to_string_lossy();
    let mut text = String::new();
    // One byte more than the limit is enough to tell that a file is over it.
    let read = File::open(path).and_then(|file| file.take(MAX_LAB_FILE_BYTES + 1).read_to_string(&mut text));
    match read {
        Ok(len) if len as u64 > MAX_LAB_FILE_BYTES => {
            bail!("{name} is over 1 MB, which is too large for a lab file")
        }
        Ok(_) => Lab::parse(&name, &text).map_err(to_cli_error),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(no_such_lab(&name).into()),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("{name} is not UTF-8 text, as a lab file must be: save it as UTF-8")
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}
