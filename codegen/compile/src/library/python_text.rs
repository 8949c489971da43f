//! Python's spelling of strings and lists, laid out as `ruff format` would.

const LINE_WIDTH: usize = 100;

/// The inside of a string literal, in single or triple double quotes.
pub fn escaped(text: &str) -> String {
    let mut literal = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '"' => literal.push_str("\\\""),
            '\\' => literal.push_str("\\\\"),
            '\n' => literal.push_str("\\n"),
            '\'' => literal.push(letter),
            // What Rust would escape is what a reader could not see.
            _ if letter.escape_debug().len() == 1 => literal.push(letter),
            _ => literal.push_str(&format!("\\U{:08x}", u32::from(letter))),
        }
    }
    literal
}

pub fn string(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// A statement with a list in brackets: on one line if that fits, and else with an item a line.
/// `open` starts with the statement's indent.
pub fn bracketed(open: &str, items: &[String], close: &str) -> String {
    let line = format!("{open}{}{close}", items.join(", "));
    if line.chars().count() <= LINE_WIDTH {
        return line;
    }
    let indent = &open[..open.len() - open.trim_start().len()];
    let lines: String = items.iter().map(|item| format!("{indent}    {item},\n")).collect();
    format!("{open}\n{lines}{indent}{close}")
}
