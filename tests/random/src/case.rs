//! Which specs to check.

use std::fs;
use std::path::{Path, PathBuf};

use opsmith_signature::Arg;
use opsmith_spec::Source;

use crate::generate;
use crate::verify::Device;

const RANDOM: &str = "random_";
const ARITHMETIC: &str = "arithmetic_";
/// The folder of the standard library, and so the name of its case.
const STANDARD: &str = "op-defs";

/// Specs that are checked together.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub sources: Vec<Source>,
    /// Seeds the calls.
    pub seed: u64,
}

/// The cases `random_<seed>`, for `quick` seeds, or `full` ones in the full suite.
pub fn random(quick: u64, full: u64) -> Vec<Case> {
    seeded(RANDOM, generate::spec, quick, full)
}

/// The cases `arithmetic_<seed>`, likewise.
pub fn arithmetic(quick: u64, full: u64) -> Vec<Case> {
    seeded(ARITHMETIC, generate::arithmetic_spec, quick, full)
}

fn seeded(prefix: &str, spec: fn(u64) -> String, quick: u64, full: u64) -> Vec<Case> {
    let seeds: Vec<u64> = match only() {
        Some(names) => names.iter().filter_map(|name| seed_in(name, prefix)).collect(),
        None => {
            let first = number("OPSMITH_SEED").unwrap_or(0);
            let count = number("OPSMITH_COUNT").unwrap_or(if is_full() { full } else { quick });
            (first..first + count).collect()
        }
    };
    let case = |seed| {
        let name = format!("{prefix}{seed}");
        let source = Source { path: format!("{name}.yaml"), text: spec(seed) };
        Case { name, sources: with_destinations(vec![source]), seed }
    };
    seeds.into_iter().map(case).collect()
}

/// A case for each file of `corpus/`, and one for the standard library.
pub fn corpus() -> Vec<Case> {
    let seed = number("OPSMITH_SEED").unwrap_or(0);
    let case = |named_after: &Path, files: &[PathBuf]| {
        let name = named_after.file_stem().expect("it has a name").to_string_lossy().into_owned();
        let source = |path: &PathBuf| Source {
            path: path.display().to_string(),
            text: fs::read_to_string(path).expect("a spec is readable"),
        };
        Case { name, sources: with_destinations(files.iter().map(source).collect()), seed }
    };
    let files = yaml_files(&repository().join("tests/random/corpus"));
    let mut cases: Vec<_> = files.chunks(1).map(|file| case(&file[0], file)).collect();
    let standard = repository().join(STANDARD);
    cases.push(case(&standard, &yaml_files(&standard)));
    if let Some(names) = only() {
        let is_seeded = |name| [RANDOM, ARITHMETIC].iter().any(|it| seed_in(name, it).is_some());
        for name in names.iter().filter(|name| !is_seeded(name)) {
            assert!(cases.iter().any(|case| case.name == *name), "there is no case named {name}");
        }
        cases.retain(|case| names.contains(&case.name));
    }
    cases
}

/// Every third case, unless the whole suite or some cases were asked for. The standard library is left
/// out: it takes minutes to compile, and the Python tests run its kernels.
pub fn sample_unless_full(mut cases: Vec<Case>) -> Vec<Case> {
    if is_full() || only().is_some() {
        return cases;
    }
    cases.retain(|case| case.name != STANDARD);
    cases.into_iter().step_by(3).collect()
}

/// Whether the case at `position` in its batch runs on a device. The stand-in compiles each kernel that
/// a call needs, so by default it takes only one case of a batch, or two.
pub fn runs_on(device: Device, position: usize) -> bool {
    match std::env::var("OPSMITH_DEVICE").as_deref() {
        Ok("cpu") => device == Device::Cpu,
        Ok("cuda") => device == Device::Cuda,
        Ok(other) => panic!("OPSMITH_DEVICE is {other:?}, not cpu or cuda"),
        Err(_) if device == Device::Cpu || only().is_some() => true,
        Err(_) => position == 0 || (is_full() && position == 5),
    }
}

/// Gives each op without `inplace` as many pairs as its types allow.
fn with_destinations(mut sources: Vec<Source>) -> Vec<Source> {
    // Errors are reported when the case runs.
    let mut ops = opsmith_spec::check(&sources).unwrap_or_default();
    ops.sort_by_key(|op| std::cmp::Reverse(op.span));
    for op in ops.iter().filter(|op| op.signature.inplace.is_empty()) {
        let mut free: Vec<_> = op.signature.args.iter().collect();
        let pairs = op.signature.returns.iter().filter_map(|result| {
            let is_given = |arg: &Arg| {
                let test = format!("{} is not None", arg.name);
                !arg.optional || result.condition.as_ref().is_some_and(|it| it.text == test)
            };
            let at =
                free.iter().position(|arg| arg.tensor() == Some(&result.ty) && is_given(arg))?;
            Some(format!("{}: {}", result.name, free.remove(at).name))
        });
        let line = format!("\n  inplace: {{{}}}", pairs.collect::<Vec<_>>().join(", "));
        sources[op.span.file as usize].text.insert_str(op.span.end as usize, &line);
    }
    sources
}

impl Case {
    pub fn report(&self, problem: &str) -> String {
        let Self { name, sources, seed } = self;
        let specs: String = sources.iter().map(|source| source.text.as_str()).collect();
        format!(
            "\nFAILED {name}\n{specs}\n{problem}\n\n\
             Run it alone: OPSMITH_ONLY={name} OPSMITH_SEED={seed} cargo test -p opsmith-random\n"
        )
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this is in tests/random")
}

fn is_full() -> bool {
    std::env::var("OPSMITH_FULL").is_ok_and(|value| value == "1")
}

pub fn only() -> Option<Vec<String>> {
    Some(std::env::var("OPSMITH_ONLY").ok()?.split(',').map(str::to_owned).collect())
}

fn seed_in(name: &str, prefix: &str) -> Option<u64> {
    name.strip_prefix(prefix)?.parse().ok()
}

fn number(variable: &str) -> Option<u64> {
    let value = std::env::var(variable).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{variable} is {value:?}, not a whole number")))
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the folder exists");
    let mut files: Vec<_> = entries.map(|entry| entry.expect("it can be listed").path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    files.sort();
    files
}
