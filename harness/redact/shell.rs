//! Command lines that are safe to show and to paste into a POSIX shell.

use std::ops::Range;

use super::{Secrets, names::is_secret_setting, text::is_hidden};

impl Secrets {
    /// `words` as one line, in which each secret is a `"$NAME"` for the shell to expand.
    pub fn shell_words(&self, words: &[String]) -> String {
        words.iter().map(|word| self.shell_word(word)).collect::<Vec<_>>().join(" ")
    }

    /// As `find`, in one word of a command line.
    pub fn find_in_word(&self, word: &str) -> Vec<(Range<usize>, String)> {
        // A short secret is known by its place, and here it is a word of its own.
        match self.name_of(word).filter(|name| is_secret_setting(name)) {
            Some(name) => vec![(0..word.len(), name)],
            None => self.find(word.as_bytes()),
        }
    }

    fn shell_word(&self, word: &str) -> String {
        if word.is_empty() {
            return "''".to_owned();
        }
        let (mut quoted, mut copied) = (String::new(), 0);
        for (range, name) in self.find_in_word(word) {
            quoted += &quote(&word[copied..range.start]);
            quoted += &format!("\"${name}\"");
            copied = range.end;
        }
        quoted + &quote(&word[copied..])
    }
}

fn quote(text: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-./:=@,+%".contains(c);
    // zsh expands a word that starts with `=`.
    if text.chars().all(is_bare) && !text.starts_with('=') {
        return text.to_owned();
    }
    if !text.contains(is_hidden) && !text.contains("##") {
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
