//! Bindings to the system's libotf2, and one safe use of them: [`rewrite`].
//!
//! Building needs libclang, and an `otf2.pc` that `pkg-config` finds. On Debian, install `libclang-dev` and
//! `libopen-trace-format2-dev`. For a site's own build, add its `lib/pkgconfig` to `PKG_CONFIG_PATH`.

mod rewrite;

pub use bindings::*;
pub use rewrite::{Error, rewrite};

#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]
mod bindings {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}
