//! A server behind a slow link gets its cases side by side, unless it shows strain.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use serde_json::Value;

use super::mock::{Answer, Mock, Request};
use crate::common::Ended;

const CASES: [&str; 4] =
    ["--case", "jsonrpc/{id-in-error,unknown-method,scalar-params}", "--case", "tools/unknown"];

/// The run, and the most requests that the server had at once. `answer` is told how many it has.
fn far_run(
    flags: &[&str],
    answer: impl Fn(&Request, usize) -> Answer + Send + Sync + 'static,
) -> (Ended, usize) {
    let (open, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let mock = Mock::start(&["look"], move |request| {
        // A notification or a GET is sent beside the next request.
        if request.message["id"].is_null() {
            return answer(request, 0);
        }
        let count = open.fetch_add(1, SeqCst) + 1;
        seen.fetch_max(count, SeqCst);
        thread::sleep(Duration::from_millis(60));
        open.fetch_sub(1, SeqCst);
        answer(request, count)
    });
    (mock.run(&[&CASES[..], flags].concat()), most.load(SeqCst))
}

fn verdicts(ended: &Ended) -> Vec<(Value, Value)> {
    let report = ended.json();
    let cases = report["cases"].as_array().unwrap().iter();
    cases.map(|case| (case["id"].clone(), case["status"].clone())).collect()
}

#[test]
fn side_by_side_gives_the_verdicts_of_one_at_a_time_even_under_a_limit() {
    let (alone, most_alone) = far_run(&["--jobs", "1"], |_, _| Answer::Usual);
    let (together, most) = far_run(&[], |_, _| Answer::Usual);
    assert!(most > most_alone, "{most} at once, and {most_alone} with --jobs 1");
    assert_eq!(verdicts(&together), verdicts(&alone));

    for status in [429, 500] {
        let (limited, _) = far_run(&[], move |request, count| {
            if count > 1 && request.method() == "initialize" {
                Answer::Refusal(status)
            } else {
                Answer::Usual
            }
        });
        assert_eq!(verdicts(&limited), verdicts(&alone), "{status}");
    }
}

#[test]
fn cases_go_one_at_a_time_when_a_tool_may_write() {
    let (_, most_alone) = far_run(&["--jobs", "1"], |_, _| Answer::Usual);
    assert_eq!(far_run(&["--call-tools", "all"], |_, _| Answer::Usual).1, most_alone);
}

#[test]
fn a_server_that_dies_among_several_cases_is_one_finding_and_no_pass() {
    let is_dead = AtomicBool::new(false);
    let (ended, _) = far_run(&[], move |request, _| {
        let is_fatal = request.tool().is_some();
        if is_dead.fetch_or(is_fatal, SeqCst) || is_fatal { Answer::HangUp } else { Answer::Usual }
    });
    let report = ended.json();
    let messages =
        report["findings"].as_array().unwrap().iter().map(|finding| finding["message"].to_string());
    let losses: Vec<String> = messages.filter(|message| message.contains("--jobs 1")).collect();
    assert!(losses.len() == 1 && losses[0].contains("tools/unknown"), "{:#}", report["findings"]);
    assert_ne!(report["verdict"], "pass");
}

#[test]
fn a_call_that_ends_before_its_cancellation_arrives_is_no_fault() {
    let cancel = |delay: Duration| {
        let mock = Mock::start(&["look"], move |request| {
            match request.method() {
                "tools/call" => thread::sleep(Duration::from_secs(2)),
                "notifications/cancelled" => thread::sleep(delay),
                _ => {}
            }
            Answer::Usual
        });
        mock.run(&["--case", "cancellation/running"]).findings()
    };
    assert_eq!(cancel(Duration::ZERO), ["should cancellation/work-stops-without-response"]);
    assert_eq!(cancel(Duration::from_secs(4)), [""; 0]);
}
