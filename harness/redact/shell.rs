//! Command lines that are safe to show and to paste into a shell: PowerShell on Windows, and elsewhere a POSIX one.

use std::ops::Range;

use super::{Secrets, names::is_secret_setting, text::is_hidden};

#[derive(Clone, Copy)]
pub(super) enum Shell {
    Posix,
    /// Version 7.3 or later. Earlier ones drop the double quotes within an argument, however it is written.
    PowerShell,
}

/// A part of a word.
enum Piece<'a> {
    Text(&'a str),
    Variable(String),
}

impl Secrets {
    /// `words` as one line, in which each secret is a variable for the shell to expand.
    pub fn shell_words(&self, words: &[String]) -> String {
        self.words_for(if cfg!(windows) { Shell::PowerShell } else { Shell::Posix }, words)
    }

    pub(super) fn words_for(&self, shell: Shell, words: &[String]) -> String {
        let quote = |word: &String| match shell {
            _ if word.is_empty() => "''".to_owned(),
            Shell::Posix => posix_word(&self.pieces(word)),
            Shell::PowerShell => powershell_word(&self.pieces(word)),
        };
        words.iter().map(quote).collect::<Vec<_>>().join(" ")
    }

    /// As `find`, in one word of a command line.
    pub fn find_in_word(&self, word: &str) -> Vec<(Range<usize>, String)> {
        // A short secret is known by its place, and here it is a word of its own.
        match self.name_of(word).filter(|name| is_secret_setting(name)) {
            Some(name) => vec![(0..word.len(), name)],
            None => self.find(word.as_bytes()),
        }
    }

    fn pieces<'a>(&self, word: &'a str) -> Vec<Piece<'a>> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for (range, name) in self.find_in_word(word) {
            pieces.extend([Piece::Text(&word[copied..range.start]), Piece::Variable(name)]);
            copied = range.end;
        }
        pieces.push(Piece::Text(&word[copied..]));
        pieces
    }
}

/// Whether it may be printed as it is. `##` begins a command in the log of some CI systems.
fn is_showable(text: &str) -> bool {
    !text.contains(is_hidden) && !text.contains("##")
}

fn posix_word(pieces: &[Piece]) -> String {
    let quote = |piece: &Piece| match piece {
        Piece::Text(text) => posix_text(text),
        Piece::Variable(name) => format!("\"${name}\""),
    };
    pieces.iter().map(quote).collect()
}

fn posix_text(text: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-./:=@,+%".contains(c);
    // zsh expands a word that starts with `=`.
    if text.chars().all(is_bare) && !text.starts_with('=') {
        return text.to_owned();
    }
    if is_showable(text) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    // dash has no `$'…'`, so printf spells what cannot be shown. Substitution drops final newlines;
    // the third character of the default IFS puts them back.
    let body = text.trim_end_matches('\n');
    let spell = |byte: u8| match char::from(byte) {
        c if c == ' ' || (is_bare(c) && !"%-".contains(c)) => c.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let format: String = body.bytes().map(spell).collect();
    format!("\"$(printf '{format}'){}\"", "${IFS#??}".repeat(text.len() - body.len()))
}

/// <https://learn.microsoft.com/powershell/module/microsoft.powershell.core/about/about_quoting_rules>
fn powershell_word(pieces: &[Piece]) -> String {
    if let [Piece::Text(text)] = pieces
        && is_showable(text)
    {
        return powershell_text(text);
    }
    // Strings that stand side by side are separate arguments there, so all goes into one.
    let mut quoted = String::new();
    for piece in pieces {
        match piece {
            Piece::Variable(name) => quoted += &format!("${{env:{name}}}"),
            Piece::Text(text) => {
                for c in text.chars() {
                    match c {
                        '$' | '`' | '"' | '“' | '”' | '„' | '#' => quoted.extend(['`', c]),
                        _ if is_hidden(c) => quoted += &format!("`u{{{:x}}}", u32::from(c)),
                        _ => quoted.push(c),
                    }
                }
            }
        }
    }
    format!("\"{quoted}\"")
}

fn powershell_text(text: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || r"_-./\:=+".contains(c);
    // PowerShell splits `-a.b` and `-a:b`. It takes a bare `--` for its own when the command is a script, as npm's are.
    let is_parameter = text.starts_with('-') && !text.starts_with("--") && text.contains(['.', ':']);
    if text.chars().all(is_bare) && !is_parameter && text != "--" {
        return text.to_owned();
    }
    let mut quoted = String::new();
    for c in text.chars() {
        if matches!(c, '\'' | '‘' | '’' | '‚' | '‛') {
            quoted.push(c);
        }
        quoted.push(c);
    }
    format!("'{quoted}'")
}
