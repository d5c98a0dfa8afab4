//! Generates the bindings, and from them a callback for each record that the installed version knows.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ForeignItem, Item, Signature};

/// A kind of file, and how libotf2 names what belongs to it.
struct Family {
    name: &'static str,
    /// Before a record's name, in the function that writes it.
    writes: &'static str,
    /// Before `ReaderCallbacks`.
    reads: &'static str,
}

const FAMILIES: [Family; 4] = [
    Family { name: "events", writes: "OTF2_EvtWriter_", reads: "OTF2_Evt" },
    Family { name: "local_definitions", writes: "OTF2_DefWriter_Write", reads: "OTF2_Def" },
    Family { name: "global_definitions", writes: "OTF2_GlobalDefWriter_Write", reads: "OTF2_GlobalDef" },
    Family { name: "markers", writes: "OTF2_MarkerWriter_Write", reads: "OTF2_Marker" },
];

fn main() -> Result<(), Box<dyn Error>> {
    // This also links the library, which Debian calls libopen-trace-format2.
    let library = pkg_config::Config::new().atleast_version("2.0").probe("otf2")?;
    let bindings = bindgen::builder()
        .header_contents("bindings.h", "#include <otf2/otf2.h>")
        .clang_args(library.include_paths.iter().map(|path| format!("-I{}", path.display())))
        .allowlist_item("OTF2_.*")
        .prepend_enum_name(false)
        .generate_comments(false)
        .layout_tests(false)
        .formatter(bindgen::Formatter::None)
        .generate()?
        .to_string();

    let mut functions = BTreeMap::new();
    for item in syn::parse_file(&bindings)?.items {
        let Item::ForeignMod(block) = item else { continue };
        for item in block.items {
            if let ForeignItem::Fn(function) = item {
                functions.insert(function.sig.ident.to_string(), function.sig);
            }
        }
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("bindings.rs"), bindings)?;
    fs::write(out.join("forward.rs"), FAMILIES.map(|family| forward(&family, &functions)).concat())?;
    Ok(())
}

/// A function that registers, for every record of the family, a callback that hands it to its writer.
fn forward(family: &Family, functions: &BTreeMap<String, Signature>) -> String {
    // A callback takes the same fields as its writer, after arguments that depend on the family alone.
    let (leading, passed, skipped) = if family.name == "events" {
        let leading = quote!(_: u64, time: u64, _: u64, sink: *mut c_void, attributes: *mut OTF2_AttributeList);
        (leading, quote!(attributes, time,), 3)
    } else {
        (quote!(sink: *mut c_void), quote!(), 1)
    };
    let setter = |record: &str| format_ident!("{}ReaderCallbacks_Set{record}Callback", family.reads);
    let registrations = functions.iter().filter_map(|(name, writer)| {
        let set = setter(name.strip_prefix(family.writes)?);
        functions.get(&set.to_string())?;
        let (write, fields) = (&writer.ident, writer.inputs.iter().skip(skipped));
        let names = fields.clone().map(|field| match field {
            FnArg::Typed(field) => field.pat.to_token_stream(),
            FnArg::Receiver(receiver) => receiver.to_token_stream(),
        });
        Some(quote!({
            unsafe extern "C" fn callback(#leading, #(#fields),*) -> OTF2_CallbackCode {
                let sink = unsafe { Sink::from_raw(sink) };
                sink.wrote(unsafe { #write(sink.writer.cast(), #passed #(#names),*) })
            }
            check(unsafe { #set(callbacks, Some(callback)) })?;
        }))
    });
    let (name, callbacks) = (format_ident!("{}", family.name), format_ident!("{}ReaderCallbacks", family.reads));
    let set_unknown = setter("Unknown");
    let function = quote! {
        pub unsafe fn #name(callbacks: *mut #callbacks) -> Result<(), Error> {
            #(#registrations)*
            unsafe extern "C" fn unknown(#leading) -> OTF2_CallbackCode {
                unsafe { Sink::from_raw(sink) }.unknown += 1;
                OTF2_CALLBACK_SUCCESS
            }
            check(unsafe { #set_unknown(callbacks, Some(unknown)) })
        }
    };
    function.to_string()
}
