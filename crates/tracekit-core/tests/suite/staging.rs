use std::fs;
use std::path::Path;

use tracekit_core::staging::{Destination, OutputFile, Staging};
use tracekit_core::{ErrorKind, Result};

fn write_pair(destination: &Destination) -> Result<Staging> {
    let mut staging = Staging::new(destination)?;
    for name in ["x.prv", "x.pcf"] {
        OutputFile::write(&staging.claim(name)?, b"new")?;
    }
    Ok(staging)
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn output_appears_only_on_commit() {
    let folder = tempfile::tempdir().unwrap();
    let destination = Destination::new(folder.path().join("x.prv"));
    drop(write_pair(&destination).unwrap());
    assert!(names(folder.path()).is_empty());
    write_pair(&destination).unwrap().commit().unwrap();
    assert_eq!(names(folder.path()), ["x.pcf", "x.prv"]);
}

#[test]
fn a_companion_is_replaced_only_by_force_and_an_input_never() {
    let folder = tempfile::tempdir().unwrap();
    let pcf = folder.path().join("x.pcf");
    fs::write(&pcf, "mine").unwrap();
    let link = folder.path().join("other name");
    fs::hard_link(&pcf, &link).unwrap();
    let gentle = Destination::new(folder.path().join("x.prv"));
    let forced = Destination { force: true, ..gentle.clone() };
    for refused in [gentle, Destination { inputs: vec![link], ..forced.clone() }] {
        assert_eq!(write_pair(&refused).err().map(|error| error.kind()), Some(ErrorKind::OutputExists));
        assert_eq!(fs::read(&pcf).unwrap(), b"mine");
    }
    write_pair(&forced).unwrap().commit().unwrap();
    assert_eq!(fs::read(&pcf).unwrap(), b"new");
}

#[test]
fn force_never_deletes_a_folder_of_other_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("x")).unwrap();
    fs::write(folder.path().join("x/thesis.tex"), "mine").unwrap();
    let mut staging = Staging::new(&Destination { force: true, ..Destination::new(folder.path().join("x")) }).unwrap();
    let error = staging.claim_folder("x", |name| name.ends_with(".evt")).unwrap_err();
    assert!(error.to_string().contains("thesis.tex"), "{error}");
}
