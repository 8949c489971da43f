//! Damages the test specs at random. Each result must get errors with a place, or print and check back.

mod support;

use std::collections::{BTreeSet, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use opsmith_spec::kernel::hash;
use opsmith_spec::model::Op;
use opsmith_spec::{Source, check, print, render};
use support::canonical::canonical;
use support::{checked, libraries, source};

const AWKWARD: [&str; 16] = [
    "", "é", "\t", "\r", "\n", "\\", "'", "\"", "(", "]", "-1", "0", "None", "...", "\u{feff}",
    "\0",
];

#[test]
fn damaged_specs_never_panic() {
    let rounds = if std::env::var_os("OPSMITH_FULL").is_some() { 3_000 } else { 60 };
    let libraries = ["tests/pass", "tests/ui"].into_iter().flat_map(libraries);
    let specs = libraries.map(|(_, mut sources)| sources.swap_remove(0));
    // The specs that reach a limit are too slow to check this often.
    let specs: Vec<_> = specs.filter(|spec| !spec.path.starts_with("limit_")).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::from_fn(|| specs.get(next.fetch_add(1, Ordering::Relaxed)));
        taken.map(|spec| Trial::run(spec, rounds)).collect::<Vec<_>>()
    };
    let trials: Vec<_> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("panics are caught")).collect()
    });
    let failures: usize = trials.iter().map(|trial| trial.failures).sum();
    assert_eq!(failures, 0, "each is printed above, after its panic");
    let passed: usize = trials.iter().map(|trial| trial.passed).sum();
    assert!(passed > rounds / 2, "too few damaged specs reach the printer");
}

/// What became of the damaged copies of one spec.
#[derive(Default)]
struct Trial {
    passed: usize,
    failures: usize,
    /// What each printed op checks back to. Damage leaves most ops of a file as they were.
    checked_back: HashMap<String, Vec<String>>,
}

impl Trial {
    fn run(spec: &Source, rounds: usize) -> Self {
        let mut trial = Self::default();
        for text in damaged(spec, rounds) {
            if catch_unwind(AssertUnwindSafe(|| trial.exercise(&text))).is_err() {
                eprintln!("with this damaged {}:\n{text}\n", spec.path);
                trial.failures += 1;
            }
        }
        trial
    }

    fn exercise(&mut self, text: &str) {
        let sources = source(text);
        let ops = match check(&sources) {
            Ok(ops) => ops,
            Err(errors) => {
                let report = render(&errors, &sources, false);
                return assert!(report.matches("--> spec.yaml:").count() >= errors.len());
            }
        };
        for op in ops {
            let mut op = Op { backward: None, ..op };
            op.signature.gradient = None;
            let entry = self.checked_back.entry(print::op(&op));
            let back = entry.or_insert_with_key(|printed| canonical(&checked(&source(printed))[0]));
            assert_eq!(*back, canonical(&op));
        }
        self.passed += 1;
    }
}

/// Copies in which a word or a symbol is replaced with another from the text, or with something
/// awkward. The file's name is the seed, so a change to one spec leaves the others' copies alone.
fn damaged(spec: &Source, rounds: usize) -> BTreeSet<String> {
    let mut random = Random(hash(&spec.path));
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let chars: Vec<char> = spec.text.chars().collect();
    let pieces: Vec<String> =
        chars.chunk_by(|a, b| is_word(*a) && is_word(*b)).map(String::from_iter).collect();
    let words: Vec<_> = (0..pieces.len()).filter(|&at| pieces[at].starts_with(is_word)).collect();
    let short: Vec<_> = words.iter().copied().filter(|&at| pieces[at].len() == 1).collect();
    let anywhere: Vec<_> = (0..pieces.len()).collect();
    let copy = |_| {
        let places = *random.pick(&[&words, &short, &short, &anywhere]);
        let places = if places.is_empty() { &anywhere } else { places };
        let replacement = match random.pick(&[true, false, false, false]) {
            true => *random.pick(&AWKWARD),
            false => pieces[*random.pick(places)].as_str(),
        };
        let at = *random.pick(places);
        pieces[..at].concat() + replacement + &pieces[at + 1..].concat()
    };
    (0..rounds).map(copy).collect()
}

struct Random(u64);

impl Random {
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        &items[(self.0 >> 33) as usize % items.len()]
    }
}
