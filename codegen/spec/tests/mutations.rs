//! Damages the test specs at random. Each result must get errors with a place, or print and check back.

mod support;

use opsmith_spec::model::Op;
use opsmith_spec::{check, print, render};
use support::canonical::canonical;
use support::{checked, libraries, source};

#[test]
fn damaged_specs_never_panic() {
    let rounds = if std::env::var_os("OPSMITH_FULL").is_some() { 3_000 } else { 60 };
    let specs = ["tests/pass", "tests/ui"].into_iter().flat_map(libraries);
    // The specs that reach a limit are too slow to check this often.
    let specs = specs.filter(|(_, sources)| !sources[0].path.starts_with("limit_"));
    let texts: Vec<_> = specs.map(|(_, mut sources)| sources.swap_remove(0).text).collect();
    let passed = std::thread::scope(|scope| {
        let other = scope.spawn(|| count_passing(&texts, rounds / 2, 0x9e37_79b9_7f4a_7c15));
        count_passing(&texts, rounds / 2, 0x2545_f491_4f6c_dd1d) + other.join().expect("no panic")
    });
    assert!(passed > rounds / 2, "too few damaged specs reach the printer");
}

fn count_passing(texts: &[String], rounds: usize, seed: u64) -> usize {
    let (mut random, mut passed) = (Random(seed), 0);
    for text in texts {
        for _ in 0..rounds {
            let text = damaged(text, &mut random);
            let outcome = std::panic::catch_unwind(|| exercise(&text));
            passed += usize::from(outcome.unwrap_or_else(|_| panic!("with this spec:\n{text}")));
        }
    }
    passed
}

/// Whether the spec passes.
fn exercise(text: &str) -> bool {
    let sources = source(text);
    let ops = match check(&sources) {
        Ok(ops) => ops,
        Err(errors) => {
            assert!(
                render(&errors, &sources, false).matches("--> spec.yaml:").count() >= errors.len()
            );
            return false;
        }
    };
    for op in ops {
        let mut op = Op { backward: None, ..op };
        op.signature.gradient = None;
        assert_eq!(canonical(&checked(&source(&print::op(&op)))[0]), canonical(&op));
    }
    true
}

/// Replaces a word or a symbol with another from the text, or with something awkward.
fn damaged(text: &str, random: &mut Random) -> String {
    const AWKWARD: [&str; 16] = [
        "", "é", "\t", "\r", "\n", "\\", "'", "\"", "(", "]", "-1", "0", "None", "...", "\u{feff}",
        "\0",
    ];
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let chars: Vec<char> = text.chars().collect();
    let mut pieces: Vec<String> =
        chars.chunk_by(|a, b| is_word(*a) && is_word(*b)).map(String::from_iter).collect();
    let words: Vec<_> = (0..pieces.len()).filter(|&at| pieces[at].starts_with(is_word)).collect();
    let short: Vec<_> = words.iter().copied().filter(|&at| pieces[at].len() == 1).collect();
    let anywhere: Vec<_> = (0..pieces.len()).collect();
    let places = *random.pick(&[&words, &short, &short, &anywhere]);
    let places = if places.is_empty() { &anywhere } else { places };
    let replacement = match random.pick(&[true, false, false, false]) {
        true => (*random.pick(&AWKWARD)).to_owned(),
        false => pieces[*random.pick(places)].clone(),
    };
    pieces[*random.pick(places)] = replacement;
    pieces.concat()
}

struct Random(u64);

impl Random {
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        &items[(self.0 >> 33) as usize % items.len()]
    }
}
