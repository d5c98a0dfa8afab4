//! Files that are mistaken for traces, and what to do with each.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::has_ending;
use crate::{Error, Result};

/// What a kind of packed data begins with.
struct Packing {
    name: &'static str,
    offset: usize,
    magic: &'static [u8],
    command: &'static str,
}

const PACKINGS: &[Packing] = &[
    Packing { name: "xz data", offset: 0, magic: b"\xfd7zXZ\0", command: "xz -d" },
    Packing { name: "bzip2 data", offset: 4, magic: b"1AY&SY", command: "bzip2 -d" },
    Packing { name: "zstd data", offset: 0, magic: b"\x28\xb5\x2f\xfd", command: "zstd -d" },
    Packing { name: "lz4 data", offset: 0, magic: b"\x04\x22\x4d\x18", command: "lz4 -d" },
    Packing { name: "a zip archive", offset: 0, magic: b"PK\x03\x04", command: "unzip" },
    Packing { name: "a tar archive", offset: 257, magic: b"ustar\0", command: "tar -xf" },
    Packing { name: "a tar archive", offset: 257, magic: b"ustar  \0", command: "tar -xf" },
];

const PACKED_ARCHIVES: &[&str] = &["tar.gz", "tgz", "tar.xz", "txz", "tar.bz2", "tbz2", "tar.zst"];
const HEAD_BYTES: u64 = 512;

/// Refuses a file that is known not to be a trace, saying what it is. One that cannot be read passes.
pub(super) fn check(path: &Path) -> Result<()> {
    check_regular(path)?;
    describe(path).map_or(Ok(()), |message| Err(Error::unsupported(message).in_file(path)))
}

/// Opening a pipe waits for a writer, and a trace is read more than once. A path that does not exist passes.
pub(super) fn check_regular(path: &Path) -> Result<()> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => {
            let message = "this is a pipe or a device, and a trace must be a regular file; save it to one first";
            Err(Error::unsupported(message).in_file(path))
        }
        _ => Ok(()),
    }
}

fn describe(path: &Path) -> Option<String> {
    let name = path.file_name()?.display();
    if has_ending(path, "nsys-rep") || has_ending(path, "qdrep") {
        return Some(format!(
            "only Nsight Systems reads its reports; run `nsys export --type sqlite {name}` and open the result"
        ));
    }
    if has_ending(path, "cubex") {
        return Some("this is a Cube profile, which holds no events; open the trace that it was made from".to_owned());
    }
    let mut head = Vec::new();
    File::open(path).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let fits = |packing: &&Packing| head.get(packing.offset..).is_some_and(|rest| rest.starts_with(packing.magic));
    let packing = PACKINGS.iter().find(fits);
    if PACKED_ARCHIVES.iter().any(|ending| has_ending(path, ending)) {
        let packed = packing.map_or("gzip data", |packing| packing.name);
        return Some(format!("this is a tar archive in {packed}; unpack it with `tar -xf {name}`"));
    }
    packing.map(|packing| format!("this is {}; unpack it with `{} {name}`", packing.name, packing.command))
}
