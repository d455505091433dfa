//! A limit of this process is never the fault of what it tests.

use std::time::Instant;

use crate::{
    os::Shortage,
    report::{
        items::ItemStatus,
        model::{Report, Status},
    },
    transport::ConnectError,
};

/// If the system has refused us files, ports, processes or memory since `began`, takes back all that
/// `report` holds against the target: any of it may have come of a request that never left.
pub fn withdraw_after_shortage(report: &mut Report, began: Instant) {
    let Some(shortage) = Shortage::since(began) else { return };
    let error = ConnectError::from(shortage);
    report.findings.clear();
    let requirements = report.requirements.iter_mut().map(|result| (&mut result.status, &mut result.reason));
    let cases = report.cases.iter_mut().map(|result| (&mut result.status, &mut result.reason));
    for (status, reason) in requirements.chain(cases) {
        if *status == Status::Fail {
            (*status, *reason) = (Status::Untested, Some(error.message.clone()));
        }
    }
    for item in report.items.iter_mut().filter(|item| item.status == ItemStatus::Fails) {
        (item.status, item.first_error) = (ItemStatus::Unproven, Some(error.message.clone()));
        item.fails_in.clear();
    }
    for threshold in report.bench.iter_mut().flat_map(|bench| &mut bench.thresholds) {
        threshold.held = None;
    }
    report.set_untestable(error.into());
}
