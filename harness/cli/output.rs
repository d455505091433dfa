//! How every mode ends: mask, gate, write the files, print, and choose the exit code.

use std::{
    env,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::{
    redact::{Secrets, text},
    report::{
        baseline::Baseline,
        document::Document,
        files, gate,
        model::{Report, Verdict},
        render::{self, Format},
    },
    results,
    spec::Level,
};

pub const GATE_FAILED: u8 = 1;
pub const BAD_USAGE: u8 = 2;
pub const UNTESTABLE: u8 = 3;
pub const INTERRUPTED: u8 = 130;

#[derive(Args, Clone, Debug, Default)]
pub struct OutputArgs {
    /// Print the report as JSON, and nothing else, on stdout
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Write the report to DIR as JSON, JUnit XML, HTML, Markdown, SARIF and an SVG badge, in place of an earlier one
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,
    /// Show everything: each item, the SDK's findings in full, and all the evidence
    #[arg(long, help_heading = "Output")]
    pub verbose: bool,
    #[command(flatten)]
    pub evidence: EvidenceArgs,
}

#[derive(Args, Clone, Debug, Default)]
pub struct EvidenceArgs {
    /// Show the data around a fault, and not only its types; secrets stay masked
    #[arg(long, help_heading = "Output")]
    pub show_values: bool,
}

#[derive(Args, Clone, Debug, Default)]
pub struct GateArgs {
    /// The lowest level of finding that fails the run [default: must]
    #[arg(long, value_name = "LEVEL", value_parser = gate_level(), ignore_case = true, help_heading = "Gate")]
    pub fail_on: Option<Level>,
    /// Known findings, which are shown but do not fail the run
    #[arg(long, value_name = "FILE", help_heading = "Gate")]
    pub baseline: Option<PathBuf>,
    /// Write this run's findings to the baseline, creating it if need be
    #[arg(long, help_heading = "Gate")]
    pub update_baseline: bool,
}

pub(super) fn gate_level() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["must", "should"])
        .map(|level| if level.eq_ignore_ascii_case("must") { Level::Must } else { Level::Should })
}

pub struct Output {
    args: OutputArgs,
    fail_on: Level,
    baseline: Option<Baseline>,
    /// Where the baseline is saved, under `--update-baseline`.
    update: Option<PathBuf>,
    /// What could not be written. The rest still is, so that the run's result is not lost.
    errors: Vec<String>,
    began: Instant,
}

impl Output {
    /// Finds out before the run what would go wrong after it. An error is bad usage.
    pub fn prepare(args: &OutputArgs, gate: &GateArgs) -> Result<Self, String> {
        let baseline = match &gate.baseline {
            None if gate.update_baseline => return Err("--update-baseline needs --baseline FILE".to_owned()),
            None => None,
            Some(path) if path.exists() => Some(Baseline::load(path)?),
            Some(_) if gate.update_baseline => Some(Baseline::default()),
            Some(path) => {
                return Err(format!(
                    "the baseline {} does not exist; --update-baseline creates it",
                    path.display()
                ));
            }
        };
        let update = if gate.update_baseline { gate.baseline.clone() } else { None };
        update.as_deref().map(files::check_writable).transpose()?;
        if let Some(folder) = &args.out {
            render::check_folder(folder)?;
        }
        let fail_on = gate.fail_on.unwrap_or(Level::Must);
        Ok(Self { args: args.clone(), fail_on, baseline, update, errors: Vec::new(), began: Instant::now() })
    }

    pub fn finish(mut self, mut report: Report, secrets: &Secrets) -> ExitCode {
        self.decide(std::slice::from_mut(&mut report), secrets);
        self.publish(&report.into())
    }

    /// Ends a run over several servers of a host's config file, each with its name there.
    pub fn finish_all(mut self, reports: Vec<(String, Report)>, secrets: &Secrets) -> ExitCode {
        let (names, mut reports): (Vec<_>, Vec<_>) = reports.into_iter().unzip();
        for (name, report) in names.iter().zip(&mut reports) {
            report.target.server = Some(name.clone());
        }
        self.decide(&mut reports, secrets);
        self.publish(&Document::of_servers(names.into_iter().zip(reports).collect()))
    }

    fn decide(&mut self, reports: &mut [Report], secrets: &Secrets) {
        for report in reports.iter_mut() {
            results::withdraw_after_shortage(report, self.began);
            secrets.mask_report(report);
        }
        let note = self.update_baseline(reports);
        for report in reports {
            report.notes.extend(note.as_deref().map(|note| secrets.mask(note)));
            gate::decide(report, self.fail_on, self.baseline.as_ref());
        }
    }

    /// Returns what to tell the reader about it.
    fn update_baseline(&mut self, reports: &[Report]) -> Option<String> {
        let (path, mut baseline) = self.update.as_ref().zip(self.baseline.clone())?;
        if reports.is_empty() || !reports.iter().all(gate::is_complete) {
            return Some(format!(
                "The baseline {} was not updated: the run was not complete.",
                path.display()
            ));
        }
        for report in reports.iter() {
            baseline.update(report);
        }
        baseline.save(path).map_err(|error| self.errors.push(error)).ok()?;
        self.baseline = Some(baseline);
        Some(format!("The baseline {} is up to date.", path.display()))
    }

    fn publish(mut self, document: &Document) -> ExitCode {
        if let Some(folder) = &self.args.out {
            self.errors.extend(render::write_folder(document, folder, None).err());
        }
        let format = if self.args.json { Format::Json } else { Format::Text };
        if env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            tell_github(document, format);
        }
        self.errors.extend(print(&format.render_with(document, self.args.verbose)).err());
        for error in &self.errors {
            print_error(error);
        }
        ExitCode::from(match document.verdict() {
            _ if document.is_interrupted() => INTERRUPTED,
            Verdict::Pass if !self.errors.is_empty() => BAD_USAGE,
            verdict => exit_code(verdict),
        })
    }
}

pub(super) fn exit_code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Fail => GATE_FAILED,
        Verdict::Untestable => UNTESTABLE,
    }
}

/// Writes annotations and the job summary. They are extras, and never change the exit code.
fn tell_github(document: &Document, on_stdout: Format) {
    let annotations = render::annotations::render(document);
    // The runner reads commands on both streams.
    if on_stdout == Format::Json || print(&annotations).is_err() {
        print_to_stderr(&annotations);
    }
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY") {
        let summary = Format::Markdown.render(document) + "\n";
        let file = File::options().append(true).create(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(summary.as_bytes())) {
            print_to_stderr(&format!("warning: cannot write the job summary: {error}\n"));
        }
    }
}

/// Prints on stdout, without styles where they are not wanted. A reader that has left is no error.
pub fn print(text: &str) -> Result<(), String> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}"))
        }
        _ => Ok(()),
    }
}

/// Prints `message`, which may quote a user's or a server's text, as an error on stderr.
pub fn print_error(message: &str) {
    let lines: Vec<_> = Secrets::default().mask(message).lines().map(text::inert).collect();
    print_to_stderr(&format!("error: {}\n", lines.join("\n")));
}

pub fn print_to_stderr(text: &str) {
    // There is nowhere left to say that stderr failed.
    let _ = io::stderr().write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::*;
    use crate::report::tests::samples::{SHAPE, clean, untestable, with};

    fn prepare(baseline: &Path, update_baseline: bool) -> Result<Output, String> {
        let gate = GateArgs { baseline: Some(baseline.to_owned()), update_baseline, fail_on: None };
        Output::prepare(&OutputArgs::default(), &gate)
    }

    fn verdict(baseline: &Path, update: bool, mut reports: Vec<Report>) -> Verdict {
        prepare(baseline, update).unwrap().decide(&mut reports, &Secrets::default());
        reports[0].verdict
    }

    #[test]
    fn a_baseline_is_created_only_by_a_complete_run() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ci/baseline.toml");
        let faulty = || with(&[(SHAPE, "forecast")]);
        assert!(prepare(&path, false).err().unwrap().contains("--update-baseline creates it"));

        assert_eq!(verdict(&path, true, vec![Report { interrupted: true, ..faulty() }]), Verdict::Fail);
        assert_eq!(verdict(&path, true, vec![faulty(), untestable()]), Verdict::Fail);
        assert!(!path.exists());

        assert_eq!(verdict(&path, true, vec![faulty()]), Verdict::Pass);
        assert_eq!(verdict(&path, false, vec![faulty()]), Verdict::Pass);
        assert_eq!(verdict(&path, false, vec![clean()]), Verdict::Fail);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_damaged_baseline_is_not_replaced() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "format_version = ").unwrap();
        assert!(prepare(file.path(), true).err().unwrap().contains("line 1"));
        assert_eq!(fs::read_to_string(&file).unwrap(), "format_version = ");
    }

    #[test]
    fn an_out_that_cannot_be_written_is_noticed_first() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let args = OutputArgs { out: Some(file.path().to_owned()), ..OutputArgs::default() };
        assert!(
            Output::prepare(&args, &GateArgs::default()).err().unwrap().contains("is a file, not a folder")
        );
    }
}
