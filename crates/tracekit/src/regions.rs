//! Dropping and renaming regions.

use tracekit_core::limits;
use tracekit_core::select::NewNames;

use crate::trace::Origin;
use crate::{Region, Result, Trace};

impl Trace {
    /// This trace without the calls of some regions. Their time, callees and communication go to their callers.
    ///
    /// # Errors
    ///
    /// As for [`Trace::definitions`].
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let mpi_only = trace.drop_regions(|region| !region.is_mpi)?;
    /// assert!(mpi_only.profile()?.regions.iter().all(|region| region.name.starts_with("MPI_")));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn drop_regions(&self, mut is_dropped: impl FnMut(&Region) -> bool) -> Result<Self> {
        let dropped = self.definitions()?.regions.iter().filter(|region| is_dropped(region));
        let new_names = dropped.map(|region| (region.name.clone(), None)).collect();
        Ok(self.derive(Origin::RegionsEdited(self.clone(), new_names)))
    }

    /// This trace with the names that `new_name` gives. A region for which it gives `None` keeps its name.
    ///
    /// A renamed region keeps its role. Regions that get the same name become one, with the role of the first.
    ///
    /// # Errors
    ///
    /// As for [`Trace::definitions`], and if a name is past the limit.
    ///
    /// ```
    /// # let trace = tracekit::Trace::open(tracekit_testkit::testdata("otf2/made-ring"))?;
    /// let anonymous = trace.rename_regions(|region| (!region.is_mpi).then(|| format!("f{}", region.index)))?;
    /// assert!(anonymous.definitions()?.regions.iter().all(|region| region.is_mpi || region.name.starts_with('f')));
    /// # Ok::<(), tracekit::Error>(())
    /// ```
    pub fn rename_regions(&self, mut new_name: impl FnMut(&Region) -> Option<String>) -> Result<Self> {
        let mut new_names = NewNames::new();
        for region in &self.definitions()?.regions {
            if let Some(name) = new_name(region) {
                limits::check("bytes in a name", name.len() as u64, limits::NAME_BYTES)?;
                new_names.insert(region.name.clone(), Some(name));
            }
        }
        Ok(self.derive(Origin::RegionsEdited(self.clone(), new_names)))
    }
}
