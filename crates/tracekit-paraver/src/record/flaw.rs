//! Why a line is not a record.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    Kind,
    TooFewFields,
    TooManyFields,
    NotAnInteger,
    OutOfRange,
    UnknownThread,
}

impl Flaw {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Kind => "the line does not begin with a record kind (1:, 2:, 3: or 4:)",
            Self::TooFewFields => "the record has too few fields",
            Self::TooManyFields => "the record has too many fields",
            Self::NotAnInteger => "a field is not a whole number",
            Self::OutOfRange => "a number is out of range for its field",
            Self::UnknownThread => "the record names an application, task or thread that the header does not declare",
        }
    }
}
