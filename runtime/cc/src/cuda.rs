//! Makes a `.cu` file one text, which a library embeds, and NVRTC compiles where no other file exists.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// What these declare comes before every kernel anyway.
const BUILT_IN: [&str; 10] = [
    "opsmith_ops.h",
    "cmath",
    "cstddef",
    "cstdint",
    "cuda_runtime.h",
    "math.h",
    "optional",
    "stddef.h",
    "stdint.h",
    "string_view",
];

/// Writes each file, with the project's headers in place of its `#include` lines, into `OUT_DIR`.
///
/// `project` may be relative to `generated`. Each pair is the name to write, and a file of the project.
pub fn embed(generated: impl AsRef<Path>, project: impl AsRef<Path>, files: &[(&str, &str)]) {
    let project = generated.as_ref().join(project);
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("this is called from a build script"));
    for (name, file) in files {
        if let Err(error) = write(&project, file, &out.join(name)) {
            println!("cargo::warning=cannot embed {file}: {error}");
            std::process::exit(1);
        }
    }
}

fn write(project: &Path, file: &str, out: &Path) -> io::Result<()> {
    let mut joiner = Joiner { project, text: String::new(), read: Vec::new(), open: Vec::new() };
    joiner.add(Path::new(file))?;
    // A rule for make, as a C compiler leaves. It tells opsmith's cache what the build has read.
    let mut rule = String::from("text:");
    for path in &joiner.read {
        println!("cargo::rerun-if-changed={}", path.display());
        rule += &format!(" {}", path.display().to_string().replace(' ', "\\ "));
    }
    fs::write(out.with_extension("d"), rule)?;
    fs::write(out, joiner.text)
}

struct Joiner<'a> {
    project: &'a Path,
    text: String,
    /// Each file once, as it was first named. Its position is its number.
    read: Vec<PathBuf>,
    /// The numbers of the files that are being added.
    open: Vec<usize>,
}

impl Joiner<'_> {
    /// `file` is relative to the project, so that the text does not depend on where that lies.
    fn add(&mut self, file: &Path) -> io::Result<()> {
        let number = self.number(self.project.join(file))?;
        // Only a guard can end such a cycle, and it would leave nothing of the file.
        if self.open.contains(&number) {
            return Ok(());
        }
        self.open.push(number);
        let source = String::from_utf8_lossy(&fs::read(&self.read[number])?).into_owned();
        let lines = code_lines(source.trim_start_matches('\u{feff}'));
        let is_once =
            lines.iter().any(|line| line.1 && directive(line.0, "pragma") == Some("once"));
        let label = file.display().to_string().replace(['"', '\\', '\n'], "_");
        if is_once {
            self.line(&format!("#ifndef OPSMITH_ONCE_{number}\n#define OPSMITH_ONCE_{number}"));
        }
        self.line(&format!("#line 1 \"{label}\""));
        for (index, &(line, is_code)) in lines.iter().enumerate() {
            let resume = format!("#line {} \"{label}\"", index + 2);
            let included = directive(line, "include").filter(|_| is_code).and_then(header_name);
            if let Some(header) = included.and_then(|name| self.find(file, name)) {
                self.add(&header)?;
                self.line(&resume);
                self.text += open_comment(line);
            } else if included.is_some_and(|name| BUILT_IN.contains(&name))
                || (is_code && directive(line, "pragma") == Some("once"))
            {
                self.line(open_comment(line));
            } else {
                self.line(line);
                // A branch that is skipped hides its own `#line`, but its header's lines still count.
                if is_code && ends_branch(line) {
                    self.line(&resume);
                }
            }
        }
        if is_once {
            self.line("#endif");
        }
        self.open.pop();
        Ok(())
    }

    fn number(&mut self, path: PathBuf) -> io::Result<usize> {
        let real = path.canonicalize()?;
        let known = self.read.iter().position(|it| it.canonicalize().is_ok_and(|it| it == real));
        Ok(known.unwrap_or_else(|| {
            self.read.push(path);
            self.read.len() - 1
        }))
    }

    /// Looks where the C++ compiler does. NVRTC reports a header that is nowhere, if it is needed.
    fn find(&self, from: &Path, name: &str) -> Option<PathBuf> {
        let folders = [from.parent()?, Path::new(""), Path::new("include")];
        let mut paths = folders.into_iter().map(|folder| folder.join(name));
        paths.find(|path| name != BUILT_IN[0] && self.project.join(path).is_file())
    }

    fn line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }
}

/// Each line, and whether it starts outside a comment.
fn code_lines(source: &str) -> Vec<(&str, bool)> {
    let mut is_in_comment = false;
    let classify = |line| {
        let is_code = !is_in_comment;
        is_in_comment = ends_in_comment(line, is_in_comment);
        (line, is_code)
    };
    source.lines().map(classify).collect()
}

fn ends_in_comment(line: &str, mut is_in_comment: bool) -> bool {
    let (mut letters, mut quote) = (line.chars().peekable(), None);
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            _ if is_in_comment => {
                is_in_comment = letter != '*' || letters.next_if_eq(&'/').is_none();
            }
            ('\\', Some(_)) => drop(letters.next()),
            (_, Some(opening)) => quote = quote.filter(|_| letter != opening),
            ('"' | '\'', None) => quote = Some(letter),
            ('/', None) if letters.peek() == Some(&'/') => break,
            ('/', None) => is_in_comment = letters.next_if_eq(&'*').is_some(),
            _ => {}
        }
    }
    is_in_comment
}

fn ends_branch(line: &str) -> bool {
    let is_whole = !line.ends_with('\\') && !ends_in_comment(line, false);
    is_whole && ["elif", "else", "endif"].iter().any(|name| directive(line, name).is_some())
}

/// What must stay of a line that is dropped.
fn open_comment(line: &str) -> &'static str {
    if ends_in_comment(line, false) { "/*" } else { "" }
}

/// What follows `#name`, up to any comment.
fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)?;
    Some(rest.split("//").next()?.split("/*").next()?.trim())
}

fn header_name(text: &str) -> Option<&str> {
    text.strip_prefix(['"', '<'])?.strip_suffix(['"', '>'])
}
