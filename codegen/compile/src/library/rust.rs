//! The crate of an op library: a module for each kernel, and a root that lists them.

use opsmith_signature::Signature;
use opsmith_spec::model::Op;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::Module;
use super::fingerprint::fingerprints;
use super::names::Names;
use crate::Kernels;
use crate::output::File;

/// Well within every file system's limit on a name.
const LONGEST_MODULE_NAME: usize = 64;

pub fn files(ops: &[Op], modules: &[Module], revision: &str, banner: &str) -> Vec<File> {
    let mut names = Names::default();
    let stems: Vec<_> = ops.iter().map(|op| names.fresh(&stem(&op.signature.name))).collect();
    let file = |stem: &str, code: &str| File {
        path: format!("src/{stem}.rs"),
        text: format!("// {banner}\n\n{code}"),
    };
    let mut files = vec![file("lib", &root(ops, modules, &stems, revision))];
    for (stem, module) in stems.iter().zip(modules) {
        if let Module::Generated(code) | Module::HandWritten(code) = module {
            files.push(file(stem, code));
        }
    }
    files
}

/// Lower-case ASCII, since file systems may fold case and accents. The prefix keeps it apart from
/// keywords, crates and Windows' device names.
fn stem(op: &str) -> String {
    let mut name = String::from("op");
    for word in op.split('_').filter(|word| !word.is_empty()) {
        name.push('_');
        for letter in word.chars() {
            if letter.is_ascii() {
                name.push(letter.to_ascii_lowercase());
            } else {
                name.push_str(&format!("u{:x}", u32::from(letter)));
            }
        }
    }
    name.truncate(LONGEST_MODULE_NAME);
    name.trim_end_matches('_').to_owned()
}

fn root(ops: &[Op], modules: &[Module], stems: &[String], revision: &str) -> String {
    let mut items = vec![quote! {
        #![doc = " A library of ops, as the table that the opsmith runtime reads."]
        use opsmith_kernel::abi;
    }];
    if Kernels::of(ops).rust {
        items.push(quote! {
            /// Links the crate that holds the `#[custom_op]` functions.
            #[allow(unused_imports)]
            use kernels as _;
        });
    }
    let statics: Vec<_> = stems.iter().map(|it| format_ident!("{}", it.to_uppercase())).collect();
    items.extend([
        quote! {
            pub fn library() -> &'static abi::Library {
                &LIBRARY
            }
        },
        quote! {
            /// The C entry point. Only a shared library exports it.
            #[cfg_attr(feature = "cdylib", unsafe(no_mangle))]
            pub extern "C" fn opsmith_library() -> *const abi::Library {
                library()
            }
        },
        quote! {
            #[rustfmt::skip]
            static LIBRARY: abi::Library = opsmith_kernel::library(&[#(&#statics),*]);
        },
    ]);
    for (position, fingerprint) in fingerprints(ops, revision).iter().enumerate() {
        let signature = &ops[position].signature;
        let (name, json) = (&signature.name, json_literal(signature));
        let (module, entry) = (format_ident!("{}", stems[position]), &statics[position]);
        let driver = match modules[position] {
            Module::Generated(_) => quote!(opsmith_kernel),
            Module::HandWritten(_) => quote!(opsmith_custom),
            Module::None => {
                items.push(quote! {
                    #[rustfmt::skip]
                    static #entry: abi::Op = opsmith_kernel::op_without_kernel(#name, #json, #fingerprint);
                });
                continue;
            }
        };
        items.push(quote! {
            #[rustfmt::skip]
            mod #module;
            #[rustfmt::skip]
            static #entry: abi::Op = #driver::op(#name, #json, #fingerprint, &#module::KERNEL);
        });
    }
    items.into_iter().map(formatted).collect::<Vec<_>>().join("\n")
}

pub fn formatted(tokens: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(tokens).expect("the quoted items are valid Rust"))
}

/// A raw string. JSON's own escapes stand for `#`, which could end it, and for all that is not
/// ASCII, since rustc refuses some such characters in a literal.
fn json_literal(signature: &Signature) -> Literal {
    let json = serde_json::to_string(signature).expect("a signature is plain data");
    let mut escaped = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if byte != b'#' => escaped.push(char::from(byte)),
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    format!("r#\"{escaped}\"#").parse().expect("the text holds no `#`")
}
