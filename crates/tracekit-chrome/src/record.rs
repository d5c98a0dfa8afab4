//! One element of `traceEvents`.

use jiter::{Jiter, JiterError, Peek};

use crate::json::Raw;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Record<'a> {
    pub phase: Raw<'a>,
    pub name: Raw<'a>,
    pub category: Raw<'a>,
    pub process: Raw<'a>,
    pub thread: Raw<'a>,
    pub time: Raw<'a>,
    pub duration: Raw<'a>,
    pub id: Raw<'a>,
    pub arguments: Raw<'a>,
    /// The one argument that is common enough to pick out on the way.
    pub correlation: Raw<'a>,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn parse(parser: &mut Jiter<'a>) -> Result<Self, JiterError> {
        let mut record = Self::default();
        let mut ignored = Raw::default();
        let mut next_key = parser.next_object_bytes()?;
        while let Some(key) = next_key {
            if key == b"args" {
                record.parse_arguments(parser)?;
            } else {
                let field = match key {
                    b"ph" => &mut record.phase,
                    b"name" => &mut record.name,
                    b"cat" => &mut record.category,
                    b"pid" => &mut record.process,
                    b"tid" => &mut record.thread,
                    b"ts" => &mut record.time,
                    b"dur" => &mut record.duration,
                    b"id" | b"id2" => &mut record.id,
                    _ => &mut ignored,
                };
                *field = Raw::next(parser)?;
            }
            next_key = parser.next_key_bytes()?;
        }
        Ok(record)
    }

    #[inline]
    fn parse_arguments(&mut self, parser: &mut Jiter<'a>) -> Result<(), JiterError> {
        if parser.peek()? != Peek::Object {
            return parser.next_skip();
        }
        let start = parser.current_index();
        let mut next_key = parser.next_object_bytes()?;
        if next_key.is_none() {
            return Ok(());
        }
        while let Some(key) = next_key {
            let is_correlation = key == b"correlation";
            let value = Raw::next(parser)?;
            if is_correlation {
                self.correlation = value;
            }
            next_key = parser.next_key_bytes()?;
        }
        self.arguments = Raw(parser.slice_to_current(start));
        Ok(())
    }
}
