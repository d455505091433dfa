//! Which revisions and cases the user asked for.

use crate::{case::Case, config::Globs, report::model::Problem, spec::Revision};

#[derive(Clone, Debug, Default)]
pub enum Revisions {
    /// The newest that the server speaks in each era.
    #[default]
    Newest,
    /// Every one that it speaks.
    All,
    /// These, each of which it must speak.
    Named(Vec<Revision>),
}

/// `*` matches across `/` too, so that `tools/*` takes a whole area. An error names `flag`.
pub fn globs(flag: &str, patterns: &[String]) -> Result<Globs, String> {
    Globs::new(patterns).map_err(|error| format!("{flag}: {error}"))
}

/// The pattern that matches `name` alone.
pub fn exactly(name: &str) -> String {
    globset::escape(name).replace('\\', "[\\]")
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Empty selects every case.
    patterns: Vec<String>,
    only: Globs,
    skip_patterns: Vec<String>,
    skipped: Globs,
    /// The user says that the server has the official suite's test tools; their names alone do not.
    pub has_official_tools: bool,
}

impl Selection {
    pub fn new(only: &[String], skipped: &[String]) -> Result<Self, String> {
        Ok(Self {
            patterns: only.to_vec(),
            only: globs("--case", only)?,
            skip_patterns: skipped.to_vec(),
            skipped: globs("--skip", skipped)?,
            has_official_tools: false,
        })
    }

    pub fn includes(&self, case: &Case) -> bool {
        (self.has_official_tools || case.is_users() || !case.id.starts_with("official/"))
            && (self.only.is_empty() || self.only.is_match(&case.id))
            && !self.skips(case)
    }

    pub fn skips(&self, case: &Case) -> bool {
        self.skipped.is_match(&case.id)
    }

    /// Whether the user wrote `case`, or asked for it by its very id.
    pub fn asks_for(&self, case: &Case) -> bool {
        case.is_users() || self.patterns.contains(&case.id)
    }

    /// Skipping nothing hides no fault, so a typo there gets no more than a note.
    pub fn note(&self, cases: &[Case]) -> Option<String> {
        unmatched(&self.skip_patterns, &self.skipped, cases).map(|it| format!("--skip {it} matches no case."))
    }

    /// A pattern that matches no case is a typo, which must not pass for a clean run.
    pub fn problem(&self, cases: &[Case]) -> Option<Problem> {
        let message = match unmatched(&self.patterns, &self.only, cases) {
            Some(pattern) => format!("--case {pattern} matches no case"),
            None if cases.iter().any(|case| self.includes(case)) => return None,
            None => "--skip leaves no case to play".to_owned(),
        };
        let next_step = "`mcp-conform list cases` shows the ids; `tools/*` selects an area.".to_owned();
        Some(Problem { message, next_step, stderr: String::new() })
    }
}

fn unmatched<'a>(patterns: &'a [String], compiled: &Globs, cases: &[Case]) -> Option<&'a String> {
    let matched: Vec<usize> = cases.iter().flat_map(|case| compiled.matches(&case.id)).collect();
    patterns.iter().enumerate().find(|(index, _)| !matched.contains(index)).map(|(_, pattern)| pattern)
}
