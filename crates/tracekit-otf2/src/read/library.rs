//! Archives that only the site's libotf2 can read. It writes them again as plain files, in the scratch folder.

use tracekit_core::{Context, Error, Result};

use super::Archive;

#[cfg(not(feature = "libotf2"))]
pub fn as_plain_files(archive: &Archive, storage: &str, _: &Context) -> Result<Archive> {
    let why = format!("the archive is {storage}; only a tracekit built with the libotf2 feature can read it");
    Err(Error::unsupported(why).in_file(&archive.layout.anchor))
}

#[cfg(feature = "libotf2")]
pub fn as_plain_files(archive: &Archive, storage: &str, context: &Context) -> Result<Archive> {
    use tracekit_core::{Code, IoContext, Position};

    use crate::record::Anchor;

    let original = &archive.layout.anchor;
    let folder =
        tempfile::Builder::new().prefix(".tracekit-").tempdir_in(context.scratch()).in_file(context.scratch())?;
    let unknown = otf2_sys::rewrite(original, folder.path(), "plain").map_err(|error| {
        Error::unsupported(format!("the archive is {storage}, and this system's library failed on it ({error})"))
            .in_file(original)
    })?;
    let mut plain = Archive::open(&folder.path().join("plain.otf2"))?;
    let Anchor { machine, creator, description, properties, trace_id, snapshots, thumbnails, .. } =
        archive.anchor.clone();
    plain.anchor = Anchor { machine, creator, description, properties, trace_id, ..plain.anchor };
    for (what, count) in [
        ("kinds that libotf2 does not know", unknown),
        ("snapshots", snapshots.into()),
        ("thumbnails", thumbnails.into()),
    ] {
        plain.findings.note_many(Code::RecordDropped, what, count, Position::file(original));
    }
    plain.scratch = Some(folder);
    Ok(plain)
}
