//! Styled lines for a terminal. All text passes through here, so none of it can act as a command.

use anstyle::{AnsiColor, Style};

use crate::{
    redact::text::{clip, inert, push_inert},
    report::{
        model::Verdict,
        table::{Cell, Table, Tone},
    },
    spec::Level,
};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn level_style(level: Level) -> Style {
    match level {
        Level::Must => RED,
        Level::Should => YELLOW,
        Level::Advice => CYAN,
    }
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GREEN,
        Verdict::Fail => RED,
        Verdict::Untestable => YELLOW,
    }
}

pub fn tone_style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Muted => DIM,
        Tone::Good => GREEN,
        Tone::Warning => YELLOW,
        Tone::Bad => RED,
    }
}

#[derive(Default)]
pub struct Page {
    text: String,
    /// Nothing is folded or shortened.
    pub is_verbose: bool,
}

impl Page {
    pub fn new(is_verbose: bool) -> Self {
        Self { text: String::new(), is_verbose }
    }

    /// How many things may be shown where a brief page shows `limit`.
    pub fn limit(&self, limit: usize) -> usize {
        if self.is_verbose { usize::MAX } else { limit }
    }

    pub fn clip(&self, text: &str, limit: usize) -> String {
        clip(text, self.limit(limit))
    }

    pub fn line(&mut self, spans: &[(Style, &str)]) {
        let mut unstyled = String::new();
        for (style, text) in spans.iter().filter(|(_, text)| !text.is_empty()) {
            let start = unstyled.len();
            push_inert(&mut unstyled, text);
            self.text += &format!("{style}{}{style:#}", &unstyled[start..]);
        }
        self.text.push('\n');
    }

    /// Starts a paragraph.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.line(&[(BOLD, text)]);
    }

    /// An indented value, with its label beside its first line. An empty one is left out.
    pub fn field(&mut self, label: &str, value: &str) {
        for (index, line) in value.lines().enumerate() {
            self.line(&[(DIM, &gutter(if index == 0 { label } else { "" })), (PLAIN, line)]);
        }
    }

    /// Aligns the first column to the left, and the others to the right.
    pub fn table(&mut self, table: &Table) {
        let mut rows: Vec<Vec<_>> = vec![table.header.iter().map(|label| (BOLD, inert(label))).collect()];
        let styled = |cell: &Cell| (tone_style(cell.tone), inert(&cell.text));
        rows.extend(table.rows.iter().map(|row| row.iter().map(styled).collect()));
        for column in 0..table.header.len() {
            let width = rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or_default();
            for (_, text) in rows.iter_mut().map(|row| &mut row[column]) {
                let padding = " ".repeat(width - text.chars().count());
                *text = if column == 0 { format!("{text}{padding}") } else { format!("  {padding}{text}") };
            }
        }
        self.gap();
        for row in &rows {
            self.line(&row.iter().map(|(style, text)| (*style, text.as_str())).collect::<Vec<_>>());
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn into_unstyled(self) -> String {
        anstream::adapter::strip_str(&self.text).to_string()
    }
}

/// The margin in which a field's label stands.
pub fn gutter(label: &str) -> String {
    format!("  {label:<8}")
}
