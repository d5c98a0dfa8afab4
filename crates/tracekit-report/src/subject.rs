//! What the page says about a trace's files. It is for mailing, so it never says where they are.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use tracekit_core::Finding;

use crate::text::{clip, clip_to};

const MESSAGE_CHARACTERS: usize = 1000;

/// A trace's files.
#[derive(Default)]
pub struct Subject {
    /// The main file, as findings spell it. `None` for a trace that was built in memory.
    pub path: Option<PathBuf>,
    pub format: Option<&'static str>,
    pub producer: Option<String>,
}

impl Subject {
    /// A folder's name, or a file's with its folder, since tracers give every run the same file name.
    pub(crate) fn title(&self) -> String {
        let Some(path) = &self.path else { return "A trace built in memory".to_owned() };
        let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let above =
            path.ancestors().nth(if path.is_dir() { 1 } else { 2 }).and_then(|above| path.strip_prefix(above).ok());
        clip(&above.unwrap_or(&path).to_string_lossy())
    }

    /// A finding of bounded size, whose paths begin in the trace's folder.
    pub(crate) fn for_mailing(&self, finding: &Finding) -> Finding {
        let mut short = finding.clone();
        short.message = self.without_folder(&finding.message);
        short.positions = finding.positions.iter().map(|position| self.without_folder(position)).collect();
        short.details.clear();
        short
    }

    fn without_folder(&self, text: &str) -> String {
        let folder = self.path.as_deref().and_then(Path::parent).filter(|folder| folder.file_name().is_some());
        let relative = match folder {
            Some(folder) => text.replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), ""),
            None => text.to_owned(),
        };
        clip_to(&relative, MESSAGE_CHARACTERS)
    }
}
