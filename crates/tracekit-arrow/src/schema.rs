//! Which row type gives each table its columns.

use arrow_schema::SchemaRef;
use tracekit_core::relations::messages::Message;

use crate::columns::Row;
use crate::per_location::in_call::InCall;
use crate::per_location::{calls, events, metrics, samples, states, transfers};
use crate::{Table, collectives, locations, paths, relations};

impl Table {
    /// The table's columns, which are the same for every trace.
    pub fn schema(self) -> SchemaRef {
        match self {
            Self::Locations => locations::schema(),
            Self::Calls => calls::Call::schema(),
            Self::Messages => Message::schema(),
            Self::Collectives => collectives::Share::schema(),
            Self::States => states::Stay::schema(),
            Self::Metrics => metrics::Sample::schema(),
            Self::Events => events::Flat::schema(),
            Self::Paths => paths::Path::schema(),
            Self::Transfers => InCall::<transfers::Transfer>::schema(),
            Self::Io => InCall::<tracekit_core::FileAccess>::schema(),
            Self::Samples => samples::StackSample::schema(),
            Self::Relations => relations::LinkRow::schema(),
        }
    }
}
