use std::ops::Deref;

/// Words that are written through a slice. The room behind them is kept, so that it is cleared only once.
#[derive(Default)]
pub(super) struct Words {
    buffer: Vec<u64>,
    pub(super) used: usize,
}

impl Words {
    /// The next `count` words, which are not in use until `used` says so.
    #[inline]
    pub(super) fn room(&mut self, count: usize) -> &mut [u64] {
        if self.buffer.len() < self.used + count {
            self.buffer.resize(self.used + count, 0);
        }
        &mut self.buffer[self.used..self.used + count]
    }
}

impl Deref for Words {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.buffer[..self.used]
    }
}
