//! Tells a crash from a refusal, by the wording that language runtimes give to their own errors.
//! The type says too little: Node calls a failed `fetch` a `TypeError`, and authors raise one by hand.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{arguments::Invented, patterns::regex, redact::text::clip, spec::Level};

const MAX_ERROR_CHARS: usize = 300;

/// A null dereference, a type or name error, a panic, or a result that the server's own SDK refuses.
const MISTAKES: &[&str] = &[
    r"Cannot (?:read|set) propert(?:y|ies) .*of (?:undefined|null)",
    r"Cannot destructure property |Cannot convert undefined or null to object|Cannot use 'in' operator",
    r"Cannot access '[\w$]+' before initialization|Assignment to constant variable",
    r"(?:^|: )[\w$.?()\[\] ]*[\w$)\]] is not (?:a function|a constructor|iterable)\b",
    r"(?:^|: )[a-z_$][\w$]* is not defined$|(?:undefined|null) is not an object \(evaluating",
    r"Converting circular structure to JSON|Do not know how to serialize a BigInt|Cannot mix BigInt",
    r"must be of type .*\. Received (?:undefined|null)",
    r"'\w+' object (?:has no attribute|is not (?:subscriptable|iterable|callable)|does not support|cannot be interpreted)",
    r"module '[\w.]+' has no attribute|object of type '\w+' has no len\(\)|argument of type '\w+' is not",
    r"name '\w+' is not defined|cannot access local variable|local variable '\w+' referenced before",
    r"unsupported operand type|can only (?:concatenate|join an iterable)|not supported between instances of",
    r"\(\) missing \d+ required \S+ argument|\(\) got an unexpected keyword argument|\(\) takes \d+ positional",
    r"indices must be integers|unhashable type: |expected str instance, \w+ found|unsupported format string passed to",
    r"Object of type \w+ is not JSON serializable|can't be used in 'await' expression|offset-naive and offset-aware",
    r"argument must be .*not 'NoneType'|cannot unpack non-iterable",
    r"\b(?:AttributeError|NameError|UnboundLocalError|ReferenceError|NoMethodError): ",
    r"nil pointer dereference|assignment to entry in nil map|interface conversion: |panic recovered|panicked at ",
    r"NullPointerException|ClassCastException|Object reference not set to an instance|Call to a member function",
    r"Output validation error|has an output schema but no structured|validation errors? for \w+Output\b",
    r"Invalid tools/call result",
    r"cannot be called from a running event loop|event loop is already running|(?:changed size|mutated) during iteration",
];
/// A value that the code did not reckon with.
const OVERSIGHTS: &[&str] = &[
    r"(?:list|tuple|string) index out of range|index out of range \[|pop from empty list|IndexOutOfBoundsException",
    r"Reduce of empty array|Invalid array length|Invalid count value|Invalid string length",
    r"arg is an empty sequence|iterable argument is empty|StatisticsError: .*at least one data point",
    r"date value out of range|int too large to convert|math range error|Out of range float values",
    r"Maximum call stack size exceeded|maximum recursion depth exceeded",
    r"codec can't encode|(?:^|: )Invalid character$|Cannot convert argument to a ByteString|(?:^|: )URI malformed",
];
/// Text that does not parse, or something that is missing. That may be our doing.
const CONVERSIONS: &[&str] = &[
    r"Invalid time value|values to unpack|invalid literal for int|could not convert string to float",
    r"no such (?:column|table): |No module named |Cannot find (?:module|package) '",
];

static MISTAKE: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?m){}", MISTAKES.join("|"))));
static OVERSIGHT: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?m){}", OVERSIGHTS.join("|"))));
static CONVERSION: LazyLock<Regex> = LazyLock::new(|| regex(&CONVERSIONS.join("|")));
static DIVISION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?:^|: )(?:float |integer )?(?:division|modulo|division or modulo|divide) by zero$")
});
static MISSING_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"\[Errno 2\] |\bENOENT: |\(os error 2\)"));
/// All that Python says of a missing key is the key.
static MISSING_KEY: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:KeyError: )?(?:'([^']*)'|(\d+|None))$"));
static NAMED_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| regex(r"([\w$]+)'? is not (?:defined|a function)"));
static SUBTRACTED_OBJECTS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"operand type\(s\) for -: '[A-Z]\w+' and "));
/// What SDKs put before the author's error, or in its place.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:MCP error -?\d+: |\w*Error: |Internal error: )*",
        r"(?:Error (?:executing|calling|reading|rendering|creating) [a-z ]+? ?(?:\S+?)?(?:: |$))*",
    ))
});
static VAGUE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\W*$|\b(?:internal|unexpected|unknown)(?: \w+)? error|went wrong|error occurred|^(?:failed|unable) to [^:]*$|^[^:]*(?:failed|error)\W*$|^status 5",
    )
});
static EXCEPTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:[A-Z]\w*(?:Error|Exception)|Error)(?: \[\w+\])?: \S|panicked at |panic: "));

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Mistake,
    Oversight,
    Conversion,
}

/// A call with valid arguments that did not succeed.
pub struct Failure<'a> {
    /// The text of the error, or of the result with `isError`.
    pub said: &'a str,
    pub stderr: &'a str,
    pub arguments: &'a Value,
    /// What we made up among the values that may be to blame.
    pub invented: Invented,
    /// The tool does arithmetic, so that a zero is the caller's mistake.
    pub calculates: bool,
    /// It reads a resource that the server has listed.
    pub is_listed: bool,
}

#[derive(Debug)]
pub struct Crash {
    pub error: String,
    pub level: Level,
}

impl Failure<'_> {
    /// `None` for a refusal.
    pub fn crash(&self) -> Option<Crash> {
        let own_words = unwrapped(self.said);
        let cause = last_exception(self.stderr);
        let (error, kind) = if let Some(kind) = self.kind_of(self.said) {
            // The log has the type as well.
            let is_same = |cause: &String| !own_words.is_empty() && cause.ends_with(own_words);
            (cause.filter(is_same).unwrap_or_else(|| self.said.to_owned()), kind)
        } else {
            let cause = cause?;
            let kind = self.kind_of(&cause)?;
            if !VAGUE.is_match(own_words) {
                // The tool caught it, and had words of its own for it.
                let is_suspect = kind == Kind::Mistake && self.invented == Invented::Nothing;
                return is_suspect.then(|| Crash { error: one_line(&cause), level: Level::Should });
            }
            (cause, kind)
        };
        let level = match (kind, self.invented) {
            (Kind::Mistake, Invented::Nothing | Invented::Value) | (Kind::Oversight, Invented::Nothing) => {
                Level::Must
            }
            (Kind::Mistake | Kind::Oversight, _) | (Kind::Conversion, Invented::Nothing) => Level::Should,
            (Kind::Conversion, _) => return None,
        };
        Some(Crash { error: one_line(&error), level })
    }

    /// The most that is known of why the call failed.
    pub fn reason(&self) -> String {
        let cause = last_exception(self.stderr).filter(|_| VAGUE.is_match(unwrapped(self.said)));
        one_line(cause.as_deref().unwrap_or(self.said))
    }

    fn kind_of(&self, error: &str) -> Option<Kind> {
        let sent = scalars(self.arguments);
        // A refusal may quote what it was given, and that may be the title of a bug report.
        let mut quoted = sent.iter().filter(|text| text.contains(' '));
        if quoted.any(|text| error.contains(text) && (MISTAKE.is_match(text) || OVERSIGHT.is_match(text))) {
            return None;
        }
        // Our text was run as code.
        let is_sent = |word: &str| {
            sent.iter()
                .any(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == word))
        };
        if NAMED_IN_ERROR
            .captures(error)
            .is_some_and(|named| is_sent(&named[1]) && !error.contains(&format!(".{}", &named[1])))
        {
            return None;
        }
        // A parser of formulas has taken our hyphen for a minus.
        if SUBTRACTED_OBJECTS.is_match(error)
            && !error.contains("NoneType")
            && sent.iter().any(|text| text.starts_with("mcp-conform-"))
        {
            return None;
        }
        let is_missing_key = MISSING_KEY.captures(unwrapped(error)).is_some_and(|found| {
            let is_ours =
                found.iter().skip(1).flatten().any(|key| sent.iter().any(|text| text == key.as_str()));
            // A sentence is the author's own, and capitals name a variable of the environment.
            let is_member = |key: &str| !key.contains(' ') && key.contains(char::is_lowercase);
            is_ours || found.get(1).is_some_and(|key| is_member(key.as_str())) || &found[0] == "None"
        });
        let divides_by_zero =
            DIVISION.is_match(error) && !(self.calculates && sent.iter().any(|text| text == "0"));
        if MISTAKE.is_match(error) {
            Some(Kind::Mistake)
        } else if OVERSIGHT.is_match(error) || is_missing_key || divides_by_zero {
            Some(Kind::Oversight)
        } else {
            (CONVERSION.is_match(error) || self.is_listed && MISSING_FILE.is_match(error))
                .then_some(Kind::Conversion)
        }
    }
}

impl Crash {
    /// The error without what may differ from run to run, for a fingerprint.
    pub fn stable_text(&self, arguments: &Value) -> String {
        let mut text = unwrapped(&self.error).to_owned();
        for sent in scalars(arguments).iter().filter(|sent| !sent.is_empty()) {
            text = text.replace(&format!("'{sent}'"), "''").replace(&format!("\"{sent}\""), "\"\"");
        }
        text.retain(|character| !character.is_ascii_digit());
        clip(&text, 100)
    }
}

fn unwrapped(error: &str) -> &str {
    error[WRAPPER.find(error).map_or(0, |wrapper| wrapper.end())..].trim()
}

/// The exception that a log ends with, leaving out those in which an SDK wraps it.
fn last_exception(stderr: &str) -> Option<String> {
    let log = anstream::adapter::strip_str(stderr).to_string();
    let lines: Vec<&str> = log.lines().collect();
    for (position, line) in lines.iter().enumerate().rev() {
        let is_source = line.contains('│') || line.trim_start().starts_with("raise ");
        let Some(found) = EXCEPTION.find(line).filter(|_| !is_source) else { continue };
        let mut exception = line[found.start()..].trim_end().to_owned();
        // Python's rich logger wraps a message within its column.
        let is_wrapped = |next: &&&str| {
            found.start() > 0
                && next.find(|it: char| it != ' ') == Some(found.start())
                && !EXCEPTION.is_match(next)
        };
        for next in lines[position + 1..].iter().take(3).take_while(is_wrapped) {
            exception = format!("{exception} {}", next.trim());
        }
        let message = exception.split_once(": ").map_or("", |(_, message)| message);
        if !message.starts_with("Error ") || unwrapped(message) == message {
            return Some(exception);
        }
    }
    None
}

fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Object(members) => members.values().flat_map(scalars).collect(),
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

fn one_line(text: &str) -> String {
    let before_stack = text.split("\n    at ").next().unwrap_or_default();
    let words: Vec<&str> = before_stack.split_whitespace().take(MAX_ERROR_CHARS).collect();
    // Cut between words, so that the masker is left no half of a secret.
    let mut line = String::new();
    for word in words {
        if line.len() + word.len() > MAX_ERROR_CHARS {
            return format!("{line}…");
        }
        line = format!("{line}{word} ");
    }
    line.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use Invented::{Id, Nothing, Value as Text};
    use Level::{Must, Should};

    const NULL: &str = "Cannot read properties of undefined (reading 'map')";
    const MASKED: &str = "Error executing tool get_note";

    fn level(said: &str, stderr: &str, invented: Invented) -> Option<Level> {
        let arguments =
            json!({"text": "test", "kind": "OLD", "title": "Cannot destructure property 'a' in the cart"});
        let failure =
            Failure { said, stderr, arguments: &arguments, invented, calculates: false, is_listed: false };
        failure.crash().map(|crash| crash.level)
    }

    #[test]
    fn a_zero_is_the_callers_fault_only_in_arithmetic_and_a_listed_resource_has_its_file() {
        let arguments = json!({"limit": 0});
        let level = |said, calculates, is_listed| {
            let failure =
                Failure { said, stderr: "", arguments: &arguments, invented: Nothing, calculates, is_listed };
            failure.crash().map(|crash| crash.level)
        };
        let (zero, missing) = ("division by zero", "[Errno 2] No such file or directory: 'a.txt'");
        assert_eq!([level(zero, false, false), level(zero, true, false)], [Some(Must), None]);
        assert_eq!([level(missing, false, true), level(missing, false, false)], [Some(Should), None]);
    }

    #[test]
    fn a_runtimes_own_error_is_a_crash_and_less_sure_on_what_we_invented() {
        for (said, invented, expected) in [
            (NULL, Text, Must),
            (NULL, Id, Should),
            ("Failed to list notes: notes.filter is not a function", Text, Must),
            ("input.test is not a function", Text, Must),
            ("tags is not iterable", Text, Must),
            ("formatDate is not defined", Text, Must),
            ("Error calling tool 'a': 'NoneType' object has no attribute 'lower'", Text, Must),
            ("MCP error -32602: Output validation error: Invalid structured content for tool a", Text, Must),
            ("runtime error: invalid memory address or nil pointer dereference", Text, Must),
            ("Error executing tool a: 'price'", Nothing, Must),
            ("Error executing tool a: 'OLD'", Nothing, Must),
            ("Error executing tool a: 'test'", Id, Should),
            ("Error executing tool a: division by zero", Nothing, Must),
            ("Error reading resource 'a://b': list index out of range", Text, Should),
            ("Invalid time value", Nothing, Should),
        ] {
            assert_eq!(level(said, "", invented), Some(expected), "{said}");
        }
    }

    #[test]
    fn a_librarys_plain_refusal_is_a_crash_only_if_the_caller_never_hears_it() {
        let refusal = "mean requires at least one data point";
        let stderr = format!("statistics.StatisticsError: {refusal}");
        assert_eq!(level(&format!("statistics_error: {refusal}"), "", Nothing), None);
        assert_eq!(level(MASKED, &stderr, Nothing), Some(Must));
    }

    #[test]
    fn our_hyphen_may_be_read_as_a_minus() {
        let arguments = json!({"unit": "mcp-conform-1125"});
        let is_crash = |types: &str| {
            let said = &format!("conversion failed: unsupported operand type(s) for -: {types}");
            Failure {
                said,
                stderr: "",
                arguments: &arguments,
                invented: Text,
                calculates: false,
                is_listed: false,
            }
            .crash()
            .is_some()
        };
        assert_eq!(
            ["'Unit' and 'Unit'", "'str' and 'int'", "'NoneType' and 'int'"].map(is_crash),
            [false, true, true]
        );
    }

    #[test]
    fn a_refusal_is_no_crash() {
        for said in [
            "No such city: test",
            "TypeError: fetch failed",
            "TypeError: Invalid URL",
            "TypeError: id must be a number",
            "API_KEY is not defined",
            "The project test is not defined",
            "Error executing tool a: 'API_KEY'",
            "Error executing tool a: 'no such note'",
            "Unknown city: 'test'",
            "ReferenceError: test is not defined",
            "NameError: name 'test' is not defined",
            "No issue is titled Cannot destructure property 'a' in the cart",
            "Division by zero",
            "Invalid time value",
            "Internal error",
        ] {
            assert_eq!(level(said, "", Text), None, "{said}");
        }
    }

    #[test]
    fn stderr_tells_what_a_vague_reply_hides() {
        let node = format!("get_note failed: TypeError: {NULL}\n    at get (server.js:1:2)\n");
        let python = |cause: &str| {
            format!(
                "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'test'\n\nDuring handling:\n{cause}\n\n\
                 mcp.UnexpectedToolError: {MASKED}\n"
            )
        };
        let rich = "          TypeError: 'NoneType' object is\n          not subscriptable\n";
        for (said, stderr, invented, expected) in [
            ("Something went wrong", node.as_str(), Text, Some(Must)),
            ("Internal error", &node, Id, Some(Should)),
            ("No such note", &node, Id, None),
            ("No such note", &node, Nothing, Some(Should)),
            (MASKED, &python("AttributeError: 'list' object has no attribute 'x'"), Text, Some(Must)),
            (MASKED, &python("ValueError: no such city"), Text, None),
            (MASKED, &python(""), Id, Some(Should)),
            (MASKED, rich, Text, Some(Must)),
            ("Internal error", "TypeError: fetch failed\n", Text, None),
        ] {
            assert_eq!(level(said, stderr, invented), expected, "{said}: {stderr}");
        }
    }

    #[test]
    fn one_error_on_two_ids_has_one_fingerprint() {
        let stable = |id: &str| {
            Crash { error: format!("KeyError: '{id}'"), level: Must }.stable_text(&json!({"id": id}))
        };
        assert_eq!(stable("a1"), stable("b2"));
    }
}
