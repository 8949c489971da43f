//! The crate of an op library: a module for each kernel, and a root that lists them.

use opsmith_signature::Signature;
use opsmith_spec::model::Op;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::fingerprint::fingerprints;
use super::names::Names;
use crate::output::File;

/// Well within every file system's limit on a name.
const LONGEST_MODULE_NAME: usize = 64;

pub fn files(ops: &[Op], kernels: &[String], banner: &str) -> Vec<File> {
    let mut names = Names::default();
    let modules: Vec<_> = ops.iter().map(|op| names.fresh(&module(&op.signature.name))).collect();
    let file = |stem: &str, code: &str| File {
        path: format!("src/{stem}.rs"),
        text: format!("// {banner}\n\n{code}"),
    };
    let mut files = vec![file("lib", &root(ops, &modules))];
    files.extend(modules.iter().zip(kernels).map(|(module, kernel)| file(module, kernel)));
    files
}

/// Lower-case ASCII, since file systems may fold case and accents. The prefix keeps it apart from
/// keywords, crates and Windows' device names.
fn module(op: &str) -> String {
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

fn root(ops: &[Op], modules: &[String]) -> String {
    let mut items = vec![quote! {
        #![doc = " A library of ops, as the table that the opsmith runtime reads."]
        use opsmith_kernel::abi;
    }];
    let statics: Vec<_> =
        modules.iter().map(|module| format_ident!("{}", module.to_uppercase())).collect();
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
    for (position, fingerprint) in fingerprints(ops).iter().enumerate() {
        let signature = &ops[position].signature;
        let (name, json) = (&signature.name, json_literal(signature));
        let (module, entry) = (format_ident!("{}", modules[position]), &statics[position]);
        items.push(quote! {
            #[rustfmt::skip]
            mod #module;
            #[rustfmt::skip]
            static #entry: abi::Op = opsmith_kernel::op(#name, #json, #fingerprint, &#module::KERNEL);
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
