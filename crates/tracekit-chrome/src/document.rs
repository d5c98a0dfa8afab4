//! The outline of a file: an array of events, alone or among other keys.

use tracekit_core::{Error, Place, Result};

use crate::json::Raw;
use crate::record::Record;
use crate::text::Text;

/// Takes the parts of a file, in its order.
pub(crate) trait Visitor {
    /// A key beside `traceEvents`.
    fn property(&mut self, key: &[u8], value: Raw<'_>) -> Result<()>;

    fn event(&mut self, record: &Record<'_>, place: Place) -> Result<()>;
}

/// Reads up to the last bracket.
pub(crate) fn read(text: &mut Text<'_>, visitor: &mut impl Visitor) -> Result<()> {
    match text.peek()? {
        Some(b'[') => read_events(text, visitor, true),
        Some(b'{') => read_object(text, visitor),
        Some(_) => Err(Error::unsupported("not a trace: it is neither a JSON array nor an object")),
        None => Err(text.here(Error::truncated("the file is empty"))),
    }
}

fn read_object(text: &mut Text<'_>, visitor: &mut impl Visitor) -> Result<()> {
    let mut has_events = false;
    text.take(b'{')?;
    while !text.take(b'}')? {
        let key = text.value(|parser| parser.next_bytes().map(<[u8]>::to_vec))?;
        if !text.take(b':')? {
            return Err(text.unexpected("`:`"));
        }
        if key == b"traceEvents" {
            has_events = true;
            read_events(text, visitor, false)?;
        } else if key == b"rocprofiler-sdk-tool" {
            let message = "this is rocprofv3's own JSON, which is not Chrome trace JSON";
            return Err(Error::unsupported(message));
        } else {
            text.value(|parser| {
                let value = Raw::next(parser)?;
                // A number is whole only once something follows it.
                parser.peek()?;
                Ok(visitor.property(&key, value))
            })??;
        }
        if !text.take(b',')? && text.peek()? != Some(b'}') {
            return Err(text.unexpected("`,` or `}`"));
        }
    }
    if has_events { Ok(()) } else { Err(Error::unsupported("not a trace: the JSON has no \"traceEvents\"")) }
}

/// An array that is the whole file may lack its last bracket, so that a producer can stop at any time.
fn read_events(text: &mut Text<'_>, visitor: &mut impl Visitor, is_whole_file: bool) -> Result<()> {
    if !text.take(b'[')? {
        return Err(text.unexpected("an array of events"));
    }
    loop {
        match text.peek()? {
            Some(b'{') => {}
            Some(b']') => return text.take(b']').map(drop),
            None if is_whole_file => return Ok(()),
            _ => return Err(text.unexpected("an event")),
        }
        let place = text.place();
        text.value(|parser| Record::parse(parser).map(|record| visitor.event(&record, place)))??;
        if !text.take(b',')? && text.peek()?.is_some_and(|next| next != b']') {
            return Err(text.unexpected("`,` or `]`"));
        }
    }
}
