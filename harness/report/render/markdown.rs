//! Markdown for a pull request comment or a job summary.

use std::sync::LazyLock;

use regex::Regex;

use super::finding;
use crate::{
    patterns::regex,
    redact::text::{clip, counted, inert, listed, shown_of, tail},
    report::{
        changes::Change,
        document::Document,
        gate, hosts,
        matrix::Matrix,
        model::{Finding, Report, Verdict},
        overview,
        summary::{self, Headline},
        table::{self, Table, Tone},
    },
};

/// GitHub takes 65,536 characters in a comment, and 1 MiB in a step's summary.
pub const MAX_BYTES: usize = 65_000;
const MAX_PROSE: usize = 500;
const MAX_DETAILS: usize = 8_000;
const MAX_CELL: usize = 150;
const MAX_LISTED: usize = 20;
const MAX_HOST_REASONS: usize = 2;

/// Each gives whole blocks, so that the text can be cut between any two. Findings come last, since
/// they are what may not fit. A mode adds its own here.
const SECTIONS: [fn(&Report) -> Vec<String>; 12] =
    [opening, problem, items, changes, hosts, cost, stale, counts, remarks, untested, findings, of_sdk];

pub fn render(document: &Document) -> String {
    let reports = document.reports();
    let mut blocks = Vec::new();
    if let Document::Several(_) = document {
        blocks.push(heading("all servers", &Headline::of_all(document)));
    }
    let share = (MAX_BYTES - 1_000) / reports.len().max(1);
    for report in reports {
        blocks.push(fit(SECTIONS.iter().flat_map(|section| section(report)).collect(), share));
    }
    fit(blocks, MAX_BYTES) + "\n"
}

pub fn render_matrix(matrix: &Matrix) -> String {
    let blocks = matrix
        .tables(false)
        .into_iter()
        .flat_map(|table| [format!("## {}\n\n{}", table.title, table.note), grid(&table)]);
    fit(blocks.collect(), MAX_BYTES) + "\n"
}

/// As many blocks as fit in `limit` bytes, and a line that says if some did not.
fn fit(blocks: Vec<String>, limit: usize) -> String {
    const ROOM_FOR_NOTICE: usize = 120;
    let mut size = ROOM_FOR_NOTICE;
    let fits = |block: &&String| {
        size += block.len() + 2;
        size <= limit
    };
    let mut kept: Vec<_> = blocks.iter().take_while(fits).cloned().collect();
    if kept.len() < blocks.len() {
        let rest = counted(blocks.len() - kept.len(), "more item");
        kept.push(format!("_Left out to fit GitHub's size limit: {rest}. The HTML report has everything._"));
    }
    kept.join("\n\n")
}

fn heading(name: &str, headline: &Headline) -> String {
    let sign = match headline.verdict {
        Verdict::Pass => "✅",
        Verdict::Fail => "❌",
        Verdict::Untestable => "⚠️",
    };
    format!("## {sign} {}: MCP {} of {}\n\n{}", headline.word, headline.topic, prose(name), headline.detail)
}

fn opening(report: &Report) -> Vec<String> {
    let facts =
        summary::facts(report).into_iter().map(|(label, value)| format!("**{label}:** {}", code(&value)));
    let conclusion = summary::conclusion(report).map(|conclusion| prose(&conclusion));
    let heading = heading(summary::name(report), &Headline::of(report));
    [heading].into_iter().chain(conclusion).chain(bullets(facts)).collect()
}

fn items(report: &Report) -> Vec<String> {
    let mut lines = vec![
        "| Status | Kind | Name | Succeeded | Note |
|---|---|---|--:|---|"
            .to_owned(),
    ];
    for row in overview::brief_rows(report) {
        let status = emphasised(row.tone, row.status);
        let [name, note] = [&row.name, &row.note].map(|text| prose(&clip(text, MAX_CELL)));
        lines.push(format!("| {status} | {} | {name} | {} | {note} |", row.kind, row.succeeded));
    }
    Vec::from_iter((lines.len() > 1).then(|| lines.join("\n")))
}

fn changes(report: &Report) -> Vec<String> {
    let Some(contract) = &report.contract else { return Vec::new() };
    let mut blocks = vec![format!("### {}", prose(&contract.heading()))];
    for alike in contract.changes.chunk_by(|left, right| left.kind == right.kind) {
        let line = |change: &Change| {
            format!("**{}** {}: {}", change.kind.as_str(), code(&change.subject), prose(&change.message))
        };
        blocks.extend(bullets(alike.iter().map(line)));
    }
    blocks.extend(contract.token_change());
    let reworded = contract.changes.iter().filter(|change| !change.diff.is_empty());
    let diffs = reworded
        .map(|change| format!("@@ {}: {}\n{}", change.subject, change.message, change.diff.join("\n")));
    let diffs = diffs.collect::<Vec<_>>().join("\n");
    if !diffs.is_empty() {
        blocks.push(format!(
            "<details><summary>Reworded texts</summary>\n\n{}\n\n</details>",
            fenced_as("diff", &diffs)
        ));
    }
    blocks
}

fn hosts(report: &Report) -> Vec<String> {
    if report.hosts.is_empty() {
        return Vec::new();
    }
    let mut lines = vec!["| Status | Hosts | Why |\n|---|---|---|".to_owned()];
    for row in hosts::rows(report) {
        let (shown, rest) = row.reasons.split_at(shown_of(row.reasons.len(), MAX_HOST_REASONS));
        let mut reasons: Vec<String> = shown.iter().map(|reason| prose(reason)).collect();
        if !rest.is_empty() {
            reasons.push(format!("and {} more", rest.len()));
        }
        let status = emphasised(row.tone, row.status);
        lines.push(format!("| {status} | {} | {} |", prose(&row.hosts), reasons.join("<br>")));
    }
    vec![format!("### Hosts\n\n{}\n\n{}", lines.join("\n"), prose(&hosts::caveats(report).join(" ")))]
}

fn cost(report: &Report) -> Vec<String> {
    let Some(listing) = &report.listing else { return Vec::new() };
    let table = grid(&listing.table(MAX_LISTED));
    vec![format!("<details><summary>{}</summary>\n\n{table}\n\n</details>", listing.sentence())]
}

fn problem(report: &Report) -> Vec<String> {
    let Some(problem) = &report.problem else { return Vec::new() };
    let stderr = tail(&problem.stderr, summary::STDERR_LINES).join("\n");
    let stderr = (!stderr.is_empty()).then(|| format!("The end of its stderr:\n\n{}", fenced(&stderr)));
    let message = format!("**Problem:** {}", prose(&problem.message));
    [message].into_iter().chain(stderr).chain([format!("**Next:** {}", prose(&problem.next_step))]).collect()
}

fn counts(report: &Report) -> Vec<String> {
    table::counts(report).iter().chain(&table::figures(report)).map(grid).collect()
}

fn stale(report: &Report) -> Vec<String> {
    let entries = report.stale.iter().map(|entry| {
        format!(
            "**Stale:** {} on {} {}",
            code(&entry.requirement),
            code(&entry.subject),
            summary::STALE_ADVICE
        )
    });
    Vec::from_iter(bullets(entries))
}

fn remarks(report: &Report) -> Vec<String> {
    Vec::from_iter(bullets(summary::remarks(report, MAX_LISTED).iter().map(|remark| prose(remark))))
}

fn untested(report: &Report) -> Vec<String> {
    let groups = summary::untested(report).into_iter();
    let list =
        bullets(groups.map(|(reason, ids)| {
            format!("**{}:** {} ({})", ids.len(), prose(reason), prose(&listed(&ids, 3)))
        }));
    Vec::from_iter(
        list.map(|list| format!("<details><summary>Untested requirements</summary>\n\n{list}\n\n</details>")),
    )
}

fn findings(report: &Report) -> Vec<String> {
    let block = |finding: &Finding| {
        let open = if gate::fails(finding, report.fail_on) { " open" } else { "" };
        format!(
            "### {} · {}\n\n**Found:** {}\n\n<details{open}><summary>Evidence and fix</summary>\n\n{}\n\n</details>",
            label(finding),
            code(&finding.subject),
            prose(&finding.message),
            fenced(&finding::unstyled_details(finding)),
        )
    };
    summary::unfolded(report).into_iter().map(block).collect()
}

fn of_sdk(report: &Report) -> Vec<String> {
    let lines = summary::folded(report).into_iter().map(|finding| {
        let fixed = finding.fixed_in.as_ref().map(|release| format!(" (gone in {})", prose(release)));
        format!("{}: {}{}", label(finding), prose(&finding.message), fixed.unwrap_or_default())
    });
    Vec::from_iter(
        bullets(lines).map(|list| format!("### {}\n\n{list}", prose(&summary::folded_heading(report)))),
    )
}

fn label(finding: &Finding) -> String {
    let level = finding.level.as_str().to_uppercase() + if finding.excused { " (excused)" } else { "" };
    let requirement = code(&finding.requirement);
    match summary::link(finding) {
        Some(link) => format!("{level} [{requirement}](<{}>)", link.replace('\\', "%5C")),
        None => format!("{level} {requirement}"),
    }
}

fn bullets(items: impl Iterator<Item = String>) -> Option<String> {
    let mut lines: Vec<_> = items.map(|item| format!("- {item}")).collect();
    let rest = lines.split_off(shown_of(lines.len(), MAX_LISTED));
    if !rest.is_empty() {
        lines.push(format!("- and {} more", rest.len()));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn grid(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines = vec![row(table.header.iter().map(|label| prose(label)).collect())];
    lines.push(format!("|---|{}", "--:|".repeat(table.header.len() - 1)));
    for cells in &table.rows {
        lines.push(row(cells.iter().map(|cell| emphasised(cell.tone, &cell.text)).collect()));
    }
    lines.join("\n")
}

/// What is bad is bold.
fn emphasised(tone: Tone, text: &str) -> String {
    match tone {
        Tone::Bad => format!("**{}**", prose(text)),
        _ => prose(text),
    }
}

/// Text that reads as it is. GitHub makes mentions, references and links even of escaped text, so
/// words that could be one become code.
fn prose(text: &str) -> String {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let linked = r"[\w.:/@#%?=+-]*(@|://|(?i:www)\.|#\d)[\w.:/@#%?=+-]*";
        let starts_block = r"^\d+[.)](\s|$)|^[-+#=]";
        regex(&format!(r"(?<linked>{linked})|{starts_block}|[\\`*_\[\]<>&|~$#]"))
    });
    let text = inert(&clip(text.trim(), MAX_PROSE));
    let escaped =
        ACTIVE.replace_all(&text, |found: &regex::Captures| match (found.name("linked"), &found[0]) {
            (Some(_), word) => format!("`{word}`"),
            (None, "<") => "&lt;".to_owned(),
            (None, "`") => "&#96;".to_owned(),
            (None, active) => {
                let sign = active.find(|c: char| c.is_ascii_punctuation()).unwrap_or_default();
                format!("{}\\{}", &active[..sign], &active[sign..])
            }
        });
    escaped.into_owned()
}

fn code(text: &str) -> String {
    let text = inert(&clip(text, MAX_PROSE));
    match longest_backticks(&text) {
        0 if !text.is_empty() => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

fn fenced(text: &str) -> String {
    fenced_as("text", text)
}

fn fenced_as(language: &str, text: &str) -> String {
    let text = clip(text, MAX_DETAILS).lines().map(inert).collect::<Vec<_>>().join("\n");
    format!("{0}{language}\n{text}\n{0}", "`".repeat(longest_backticks(&text).max(2) + 1))
}

fn longest_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or_default()
}
