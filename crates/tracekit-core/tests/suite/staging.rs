use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::sync::Barrier;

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

fn write_folder(destination: &Destination, content: &str) -> Result<Staging> {
    let mut staging = Staging::new(destination)?;
    let folder = staging.claim_folder(destination.name()?, |name| name.ends_with(".part"))?;
    OutputFile::write(&folder.join(format!("{content}.part")), content.as_bytes())?;
    Ok(staging)
}

#[test]
fn files_go_through_their_links() {
    let (near, far) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let link = near.path().join("x.prv");
    symlink(far.path().join("big.prv"), &link).unwrap();
    let gentle = Destination::new(&link);
    assert_eq!(write_pair(&gentle).unwrap().commit().unwrap(), [link.clone(), near.path().join("x.pcf")]);
    assert_eq!(write_pair(&gentle).err().map(|error| error.kind()), Some(ErrorKind::OutputExists));
    write_pair(&Destination { force: true, ..gentle }).unwrap().commit().unwrap();
    assert!(link.is_symlink());
    assert_eq!(names(near.path()), ["x.pcf", "x.prv"]);
    assert_eq!(names(far.path()), ["big.prv"]);
    assert_eq!(fs::read(&link).unwrap(), b"new");
}

#[test]
fn a_folder_goes_through_its_link_whether_or_not_the_target_exists() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("scratch")).unwrap();
    symlink("scratch/x/", folder.path().join("near")).unwrap();
    let destination = Destination::new(folder.path().join("near/"));
    for (content, force) in [("first", false), ("second", true)] {
        write_folder(&Destination { force, ..destination.clone() }, content).unwrap().commit().unwrap();
        assert!(folder.path().join("near").is_symlink());
        assert_eq!(names(&folder.path().join("scratch")), ["x"]);
        assert_eq!(names(&folder.path().join("scratch/x")), [format!("{content}.part")]);
    }
}

#[test]
fn a_loop_of_links_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    symlink("x.prv", folder.path().join("x.prv")).unwrap();
    let error = write_pair(&Destination::new(folder.path().join("x.prv"))).err().unwrap();
    assert!(error.to_string().contains("loop"), "{error}");
}

#[test]
fn an_existing_folder_stays_and_its_parent_is_not_written_to() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("mine");
    fs::create_dir(&folder).unwrap();
    let inode = folder.metadata().unwrap().ino();
    let staging = write_folder(&Destination::new(&folder), "a").unwrap();
    assert_eq!(names(parent.path()), ["mine"]);
    staging.commit().unwrap();
    assert_eq!((names(&folder), folder.metadata().unwrap().ino()), (vec!["a.part".to_owned()], inode));
}

#[test]
fn of_conversions_that_end_together_one_wins_whole() {
    const WRITERS: u8 = 4;
    for force in [false, true].repeat(10) {
        let folder = tempfile::tempdir().unwrap();
        let destination = Destination { force, ..Destination::new(folder.path().join("0")) };
        let staged = Barrier::new(WRITERS.into());
        let convert = |writer: u8| {
            let mut staging = Staging::new(&destination).unwrap();
            (0..30).for_each(|file| OutputFile::write(&staging.claim(file.to_string()).unwrap(), &[writer]).unwrap());
            staged.wait();
            staging.commit().is_ok().then_some(writer)
        };
        let winners: Vec<u8> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..WRITERS).map(|writer| scope.spawn(move || convert(writer))).collect();
            threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect()
        });
        let contents: Vec<u8> =
            names(folder.path()).iter().flat_map(|name| fs::read(folder.path().join(name)).unwrap()).collect();
        assert_eq!(winners.len(), if force { WRITERS.into() } else { 1 });
        assert!(winners.iter().any(|&winner| contents == [winner; 30]), "{contents:?}");
    }
}
