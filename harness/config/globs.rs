//! Patterns for the names of cases and tools.

use globset::GlobBuilder;
use regex::bytes::{RegexSet, RegexSetBuilder};

/// `globset`'s own matcher is for paths: on Windows it takes `a\b` for `a/b`, and so would allow another tool.
#[derive(Clone, Debug, Default)]
pub struct Globs(RegexSet);

impl Globs {
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let mut expressions = Vec::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern)
                .backslash_escape(true)
                .build()
                .map_err(|error| error.to_string())?;
            expressions.push(glob.regex().to_owned());
        }
        let set = RegexSetBuilder::new(expressions).dot_matches_new_line(true).build();
        set.map(Self).map_err(|error| error.to_string())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_match(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }

    /// The positions of the patterns that match.
    pub fn matches(&self, name: &str) -> impl Iterator<Item = usize> {
        self.0.matches(name.as_bytes()).into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::Globs;

    #[test]
    fn a_backslash_escapes_and_is_no_separator() {
        let globs = Globs::new(&["a/b", r"c\*", "é*"].map(str::to_owned)).unwrap();
        let names = ["a/b", r"a\b", "c*", "cd", "é/\nx"];
        assert_eq!(names.map(|name| globs.is_match(name)), [true, false, true, false, true]);
    }
}
