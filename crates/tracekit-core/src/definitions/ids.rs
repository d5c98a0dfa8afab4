//! Typed indices into the definitions.

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

identifier!(
    /// Index into [`crate::Definitions::locations`]; not the number stored in the file.
    LocationId
);
identifier!(
    /// Index into [`crate::Definitions::regions`].
    RegionId
);
identifier!(
    /// Index into [`crate::Definitions::communicators`].
    CommId
);
identifier!(
    /// Index into [`crate::Definitions::metrics`].
    MetricId
);

identifier!(
    /// Index into [`crate::Definitions::windows`].
    WindowId
);
identifier!(
    /// Index into [`crate::Definitions::groups`].
    GroupId
);
identifier!(
    /// Index into [`crate::Definitions::texts`].
    TextId
);
identifier!(
    /// Index into [`crate::Definitions::sources`].
    SourceId
);

impl CommId {
    /// Always defined. Messages of formats that record no communicator use it, whatever their ranks.
    pub const WORLD: Self = Self(0);
}
