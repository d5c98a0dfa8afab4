//! Reads gzip members, with any zero padding between and after them, as tapes and block devices leave it.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

/// What gzip data begins with.
pub const MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The unpacked bytes of every member.
pub struct Members<R> {
    /// `None` at the end.
    current: Option<GzDecoder<R>>,
}

impl<R: BufRead> Members<R> {
    pub fn new(input: R) -> Self {
        Self { current: Some(GzDecoder::new(input)) }
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.current {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.current = self.current.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything else follows.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let next = input.fill_buf()?;
        let zeros = next.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!next.is_empty());
        }
        input.consume(zeros);
    }
}
