//! Finding what is wrong with a trace.

use tracekit_core::relations::{Relations, Wanted};
use tracekit_core::{Context, Detail, Timeline};

use crate::format::Opened;
use crate::trace::{Origin, Resources};
use crate::{Finding, Result, Trace};

impl Trace {
    /// Reads everything, and lists what is wrong or irregular, the most severe first.
    ///
    /// Damage is listed rather than returned as an error, whether or not the trace was opened to salvage.
    ///
    /// # Errors
    ///
    /// If a file cannot be read at all, or the trace is past a limit.
    pub fn check(&self) -> Result<Vec<Finding>> {
        let checked = self.salvaging().and_then(|trace| trace.with_timeline(Detail::EVERYTHING, check));
        checked.or_else(|error| error.to_finding().map(|finding| vec![finding]).ok_or(error))
    }

    fn salvaging(&self) -> Result<Self> {
        let Resources { context, pool } = self.resources();
        let origin = match self.origin() {
            _ if context.salvage() => return Ok(self.clone()),
            Origin::Model(_) => return Ok(self.clone()),
            Origin::Selected(whole, selection) => Origin::Selected(whole.salvaging()?, selection.clone()),
            Origin::Synchronised(skewed) => Origin::Synchronised(skewed.salvaging()?),
            Origin::RegionsEdited(whole, new_names) => Origin::RegionsEdited(whole.salvaging()?, new_names.clone()),
            Origin::Files { path, input } => {
                let context =
                    Context::new(context.memory(), context.scratch().into(), true, context.progress().clone());
                let input = Box::new(self.run(|| Opened::new(path, input.format(), &context))?);
                return Ok(Self::new(
                    Origin::Files { path: path.clone(), input },
                    Resources { context, pool: pool.clone() },
                ));
            }
        };
        Ok(self.derive(origin))
    }
}

fn check(timeline: &Timeline) -> Result<Vec<Finding>> {
    let mut findings = Relations::collect(timeline, Wanted::ALL)?.check()?;
    findings.merge(timeline.findings());
    Ok(findings.list(timeline.definitions()))
}
