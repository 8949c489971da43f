use std::collections::HashSet;

/// The names of one scope. It gives out new ones that clash with none before them.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut count = 1;
        while !self.0.insert(name.clone()) {
            count += 1;
            name = format!("{wanted}_{count}");
        }
        name
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(taken: I) -> Self {
        Self(taken.into_iter().map(str::to_owned).collect())
    }
}
