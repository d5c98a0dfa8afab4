//! Long lists of numbers, in less room than JSON takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use integer_encoding::VarInt;
use serde::{Serialize, Serializer};

/// Numbers in LEB128. They reach the page as one Base64 string, which adds a third.
#[derive(Default)]
pub(crate) struct Numbers(Vec<u8>);

impl Numbers {
    pub(crate) fn extend(&mut self, numbers: impl IntoIterator<Item = u64>) {
        let mut buffer = [0; 10];
        for number in numbers {
            let length = number.encode_var(&mut buffer);
            self.0.extend_from_slice(&buffer[..length]);
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}
