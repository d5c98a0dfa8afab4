//! The mapping between TAU's records and the model.

mod decode;
mod encode;
mod hybrid;
mod infer;
mod names;
mod sizes;
mod vocabulary;

use std::sync::Arc;

use decode::Decoder;
pub use encode::write;
use infer::Inferences;
use tracekit_core::{
    Code, Context, Cursor, Definitions, Detail, Findings, LocationId, Position, Result, Source, Timeline,
};
pub(crate) use vocabulary::Vocabulary;

use crate::read::Streams;

/// Roughly what one record becomes in a batch.
const PACKED_BYTES_PER_RECORD: u64 = 16;

/// Where communication is wanted, reads the trace once beforehand to see what may be inferred about it.
pub(crate) fn timeline(streams: Streams, detail: Detail, context: &Context) -> Result<Timeline> {
    let source = |detail, inferences: Inferences| -> Result<Timeline> {
        let mut vocabulary = Vocabulary::of(&streams.contents)?;
        vocabulary.definitions.roots_are_flags = inferences.has_roots();
        let source = TauSource { streams: streams.clone(), vocabulary, inferences, detail, context: context.clone() };
        Ok(Timeline::new(source, context))
    };
    if !detail.contains(Detail::COMMUNICATION) {
        return source(detail, Inferences::default());
    }
    source(detail, Inferences::test(&source(Detail::COMMUNICATION, Inferences::unchecked())?)?)
}

struct TauSource {
    streams: Streams,
    vocabulary: Vocabulary,
    inferences: Inferences,
    detail: Detail,
    context: Context,
}

impl Source for TauSource {
    fn definitions(&self) -> &Definitions {
        &self.vocabulary.definitions
    }

    fn open(self: Arc<Self>, location: LocationId) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(Decoder::new(self, location)))
    }

    fn weight(&self, location: LocationId) -> u64 {
        self.streams.contents.threads[location.index()].records * PACKED_BYTES_PER_RECORD
    }

    fn findings(&self) -> Findings {
        let parts = [&self.streams.contents.findings, &self.vocabulary.findings, &self.inferences.findings];
        let mut findings: Findings = parts.into_iter().cloned().collect();
        if self.detail == Detail::EVERYTHING {
            let regions = self.definitions().regions.len() as u64;
            findings.note_many(Code::RecordDropped, "TAU's groups of regions", regions, Position::Trace);
        }
        findings
    }
}
