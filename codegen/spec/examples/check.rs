//! Checks the given files as one library, and prints its ops or its errors.

use std::process::ExitCode;

use opsmith_spec::{Source, check, print, render};

fn main() -> std::io::Result<ExitCode> {
    let read = |path: String| Source::read(path.clone(), std::fs::File::open(path)?);
    let sources = std::env::args().skip(1).map(read).collect::<std::io::Result<Vec<_>>>()?;
    match check(&sources) {
        Ok(ops) => {
            println!("{}", ops.iter().map(print::op).collect::<Vec<_>>().join("\n"));
            Ok(ExitCode::SUCCESS)
        }
        Err(errors) => {
            eprint!("{}", render(&errors, &sources, false));
            Ok(ExitCode::FAILURE)
        }
    }
}
