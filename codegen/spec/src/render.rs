//! Diagnostics as text.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::model::Span;
use crate::{Diagnostic, Source};

const MOST_ERRORS_SHOWN: usize = 1_000;
/// The most bytes of source that one snippet may cover.
const LONGEST_SNIPPET: usize = 4_000;
/// How many bytes of a longer place are shown.
const CROPPED_SNIPPET: usize = 60;

/// Lays errors out as rustc does, each with its source line and the place marked.
pub fn render(diagnostics: &[Diagnostic], sources: &[Source], colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let files: Vec<_> = sources.iter().map(File::new).collect();
    let mut reports: Vec<_> = (diagnostics.iter().take(MOST_ERRORS_SHOWN))
        .map(|diagnostic| renderer.render(&[group(diagnostic, &files)]) + "\n")
        .collect();
    if diagnostics.len() > MOST_ERRORS_SHOWN {
        reports.push(format!("and {} more errors\n", diagnostics.len() - MOST_ERRORS_SHOWN));
    }
    reports.join("\n")
}

fn group<'a>(diagnostic: &'a Diagnostic, files: &'a [File]) -> Group<'a> {
    let related = diagnostic.related.iter().map(|(span, label)| (*span, Some(label.as_str())));
    let mut marks: Vec<_> = [(diagnostic.span, None)].into_iter().chain(related).collect();
    let mut group = Group::with_title(Level::ERROR.primary_title(&diagnostic.message));
    while let Some(&(first, _)) = marks.first() {
        let is_near = |span: Span| {
            span.file == first.file && span.start.abs_diff(first.start) < LONGEST_SNIPPET as u32 / 4
        };
        let near: Vec<_> = marks.extract_if(.., |(span, _)| is_near(*span)).collect();
        if let Some(file) = files.get(first.file as usize) {
            group = file.show(group, &near);
        }
    }
    group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)))
}

/// A place and its label. The error's own place has none.
type Mark<'a> = (Span, Option<&'a str>);

struct File<'a> {
    path: &'a str,
    /// At the source's own offsets, with a lone carriage return as the line break that YAML sees.
    text: String,
    line_starts: Vec<usize>,
}

impl<'a> File<'a> {
    fn new(source: &'a Source) -> Self {
        let lines: Vec<_> = source.text.split("\r\n").map(|run| run.replace('\r', "\n")).collect();
        let text = lines.join("\r\n");
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        let others = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = [first].into_iter().chain(others).collect();
        Self { path: &source.path, text, line_starts }
    }

    fn show(&'a self, group: Group<'a>, marks: &[Mark<'a>]) -> Group<'a> {
        let place = self.range(marks[0].0);
        let whole = (marks.iter().map(|(span, _)| self.range(*span)))
            .fold(place.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        let lines = self.line_starts[self.line(whole.start)]..self.line_end(whole.end);
        if lines.len() <= LONGEST_SNIPPET {
            return group.element(self.snippet(lines, marks).path(self.path));
        }
        let line = self.line(place.start);
        let column = self.text[self.line_starts[line]..place.start].chars().count();
        let end = self.boundary(place.start + CROPPED_SNIPPET).min(self.line_end(place.start));
        group
            .element(Origin::path(self.path).line(line + 1).char_column(column + 1))
            .element(self.snippet(place.start..end, &marks[..1]))
    }

    fn snippet(&'a self, shown: Range<usize>, marks: &[Mark<'a>]) -> Snippet<'a, Annotation<'a>> {
        let annotations = marks.iter().map(|&(span, label)| {
            let range = self.range(span);
            let kind = label.map_or(AnnotationKind::Primary, |_| AnnotationKind::Context);
            kind.span(range.start - shown.start..range.end.min(shown.end) - shown.start)
                .label(label)
        });
        Snippet::source(&self.text[shown.clone()])
            .line_start(self.line(shown.start) + 1)
            .annotations(annotations)
    }

    /// A span as a range that is safe to slice with.
    fn range(&self, span: Span) -> Range<usize> {
        let start = self.boundary(span.start as usize).max(self.line_starts[0]);
        start..self.boundary(span.end as usize).max(start)
    }

    fn boundary(&self, offset: usize) -> usize {
        (offset..self.text.len())
            .find(|&at| self.text.is_char_boundary(at))
            .unwrap_or(self.text.len())
    }

    fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset).saturating_sub(1)
    }

    fn line_end(&self, offset: usize) -> usize {
        let next = self.line_starts.get(self.line(offset) + 1).copied().unwrap_or(self.text.len());
        self.text[..next].trim_end_matches(['\n', '\r']).len().max(offset)
    }
}
