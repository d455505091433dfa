use crate::report::bench::{
    Usage,
    leaks::{self, LeakStatus},
};

/// Forty readings, ten requests apart. `memory` gives MiB by the number of the reading.
fn readings(memory: impl Fn(f64) -> f64) -> Vec<Usage> {
    let reading = |number: u32| Usage {
        at_s: number.into(),
        cpu_percent: 0.0,
        memory_mib: memory(number.into()),
        open_files: None,
        threads: None,
        child_processes: None,
        work: u64::from(number) * 10,
        most_at_once: 1,
    };
    (0..40).map(reading).collect()
}

/// With what the server held at the end still there after the load.
fn status(readings: &[Usage]) -> LeakStatus {
    leaks::judge(readings, readings.last())[0].status
}

#[test]
fn growth_in_step_with_the_work_is_a_leak_with_its_slope_even_under_a_saw_tooth() {
    let steady = readings(|number| 80.0 + number * 10.0);
    assert_eq!(leaks::judge(&steady, steady.last())[0].slope, Some(1.0));
    assert_eq!(status(&readings(|number| 80.0 + number * 5.0 + number % 7.0 * 10.0)), LeakStatus::Leaks);
}

#[test]
fn a_stall_or_a_warm_up_does_not_hide_a_leak() {
    for stall in 0..34 {
        let queue = |number: f64| if (stall..stall + 6).contains(&(number as u32)) { 60.0 } else { 0.0 };
        let mut files = readings(|_| 80.0);
        for usage in &mut files {
            usage.open_files = Some(usage.work + queue(usage.at_s) as u64);
        }
        assert_eq!(status(&files), LeakStatus::Leaks, "{stall}");
    }
    assert_eq!(status(&readings(|number| number.min(8.0) * 50.0 + number * 5.0)), LeakStatus::Leaks);
}

#[test]
fn warm_up_a_saw_tooth_a_single_step_and_a_pool_that_has_filled_are_no_leak() {
    let settled: [fn(f64) -> f64; 3] =
        [|_| 80.0, |number| 80.0 + number.min(18.0) * 20.0, |number| 80.0 + number % 7.0 * 30.0];
    assert_eq!(settled.map(|shape| status(&readings(shape))), [LeakStatus::Steady; 3]);
    let still_growing_late: [fn(f64) -> f64; 3] = [
        |number| 80.0 + 400.0 * (1.0 - (-number / 12.0).exp()),
        |number| if number < 28.0 { 80.0 } else { 400.0 },
        |number| 80.0 + number.min(31.0) * 10.0,
    ];
    assert_eq!(still_growing_late.map(|shape| status(&readings(shape))), [LeakStatus::TooShort; 3]);
}

#[test]
fn a_heap_that_fills_by_no_more_than_its_saw_tooth_is_no_leak() {
    // Node under 32 users. In a longer run it stays below 215 MiB.
    let mib = [
        110, 133, 137, 143, 149, 153, 156, 161, 167, 171, 148, 155, 149, 164, 181, 176, 154, 154, 183, 169,
        192, 187, 169, 190, 175, 200, 178, 169, 169, 198, 198,
    ];
    let mut heap = readings(|_| 0.0);
    heap.truncate(mib.len());
    for (usage, held) in heap.iter_mut().zip(mib) {
        usage.memory_mib = held.into();
    }
    assert_eq!(status(&heap), LeakStatus::TooShort);
    assert_eq!(status(&readings(|number| 80.0 + number * 2.0 + number % 4.0 * 15.0)), LeakStatus::TooShort);
    assert_eq!(status(&readings(|number| 80.0 + number * 2.0)), LeakStatus::Leaks);
}

#[test]
fn what_is_given_back_after_the_load_is_no_leak() {
    let growing = readings(|number| 80.0 + number * 10.0);
    assert_eq!(leaks::judge(&growing, growing.first())[0].status, LeakStatus::Steady);
}

#[test]
fn nothing_is_said_of_too_few_readings_too_little_growth_or_a_pool_under_a_ramp() {
    let mut growing = readings(|number| 80.0 + number * 10.0);
    assert_eq!(status(&growing[..7]), LeakStatus::TooShort);
    assert_eq!(status(&readings(|number| 80.0 + number * 0.5)), LeakStatus::TooShort);
    for usage in &mut growing {
        usage.most_at_once = usage.work;
    }
    assert_eq!(status(&growing), LeakStatus::TooShort);
}
