//! Unique names for generated code.

use std::collections::HashMap;

/// The names of one scope. It gives out new ones that clash with none before them.
#[derive(Default)]
pub struct Names {
    /// Each name, with the last number that was tried after it.
    taken: HashMap<String, usize>,
}

impl Names {
    pub fn fresh(&mut self, wanted: &str) -> String {
        let (mut name, mut count) =
            (wanted.to_owned(), self.taken.get(wanted).map_or(1, |&count| count));
        while self.taken.contains_key(&name) {
            count += 1;
            name = format!("{wanted}_{count}");
        }
        self.taken.insert(name.clone(), 1);
        self.taken.insert(wanted.to_owned(), count);
        name
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(taken: I) -> Self {
        Self { taken: taken.into_iter().map(|name| (name.to_owned(), 1)).collect() }
    }
}
