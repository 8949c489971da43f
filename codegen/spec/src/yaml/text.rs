use std::ops::Range;

use crate::model::Span;

/// The value of a YAML scalar, with a way back from its bytes to those of the file.
pub struct Text {
    pub value: String,
    pub span: Span,
    /// The offsets in the value at which a line starts that YAML has joined to the one before.
    joins: Vec<u32>,
    /// An offset in the value and the same place in the file, wherever the two fall out of step.
    anchors: Vec<(u32, u32)>,
}

impl Text {
    /// `written` is the scalar as it stands in the file, at `span`.
    pub fn new(value: String, written: &str, span: Span) -> Self {
        // Folding and indentation change only blanks, so the other characters pair up in order.
        let visible = || value.char_indices().filter(|(_, c)| !is_blank(*c)).map(|(at, _)| at);
        let is_quoted = written.chars().filter(|c| !is_blank(*c)).count() != visible().count();
        let mut anchors: Vec<(u32, u32)> = Vec::new();
        let (mut joins, mut previous) = (Vec::new(), None);
        for (inner, outer) in visible().zip(visible_offsets(written, is_quoted)) {
            if let Some((last_inner, last_outer)) = previous.replace((inner, outer))
                && outer - last_outer > 1
                && written[last_outer..outer].contains(['\n', '\r'])
                && !value[last_inner..inner].contains('\n')
            {
                joins.push(inner as u32);
            }
            let (inner, outer) = (inner as u32, span.start + outer as u32);
            if anchors.last().is_none_or(|last| inner - last.0 != outer - last.1) {
                anchors.push((inner, outer));
            }
        }
        let span = Span { end: span.start + written.trim_end().len() as u32, ..span };
        Self { value, span, joins, anchors }
    }

    /// The ends of a range of the value, from each line in it that YAML has joined to the one before.
    pub fn joined_lines(&self, range: Range<usize>) -> impl Iterator<Item = &str> {
        let first = self.joins.partition_point(|&at| (at as usize) < range.start);
        let starts = self.joins[first..].iter().map(|&at| at as usize);
        starts.take_while(move |&at| at < range.end).map(move |at| &self.value[at..range.end])
    }

    /// Where a range of the value stands in the file.
    pub fn span_of(&self, range: Range<usize>) -> Span {
        let start = self.locate(range.start as u32);
        let end = if range.is_empty() { start } else { self.locate(range.end as u32 - 1) + 1 };
        Span { file: self.span.file, start, end }
    }

    fn locate(&self, offset: u32) -> u32 {
        let before = self.anchors.partition_point(|&(inner, _)| inner <= offset);
        self.anchors[..before]
            .last()
            .map_or(self.span.start, |(inner, outer)| outer + offset - inner)
    }
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}

/// Where each character of the value that is not a blank starts in `written`.
fn visible_offsets(written: &str, is_quoted: bool) -> impl Iterator<Item = usize> {
    let mut chars = written.char_indices();
    let quote = if is_quoted { chars.next().map(|(_, quote)| quote) } else { None };
    std::iter::from_fn(move || {
        loop {
            let (at, mut c) = chars.next()?;
            match (quote, c) {
                (Some('\''), '\'') => c = chars.next()?.1,
                (Some('"'), '\\') => c = unescape(&mut chars.by_ref().map(|(_, c)| c))?,
                _ => {}
            }
            if !is_blank(c) {
                return Some(at);
            }
        }
    })
}

/// Consumes what follows a backslash, and gives a character that is blank if the escape's is.
fn unescape(chars: &mut impl Iterator<Item = char>) -> Option<char> {
    let digits = match chars.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        'n' | 't' | 'r' => return Some(' '),
        other => return Some(other),
    };
    let code = u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}
