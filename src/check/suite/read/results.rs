//! Joins what the readers find into one `Outcomes`.

use super::super::outcomes::{Outcome, Outcomes, Report, Test};
use super::{cargo, files, go, text};
use crate::backend::systems::testing::RecordFormat;
use crate::sandbox::Output;
use crate::support::text::printable;

/// `output` is that of the test command alone.
pub fn outcomes(output: &Output, records: Option<(RecordFormat, &str)>) -> Outcomes {
    let log = printable(&output.log);
    let mut report = records.map_or_else(Report::default, |(format, records)| match format {
        RecordFormat::Automake => files::automake(records),
        RecordFormat::Ctest => files::ctest(records),
        RecordFormat::GoJson => go::json(records, output.timed_out),
        RecordFormat::Meson => files::meson(records),
    });
    if !matches!(records, Some((RecordFormat::GoJson, _))) {
        report.add(cargo::read(&log, output.timed_out));
        report.add(go::text(&log, output.timed_out));
    }
    let (logged, has_failed) = (text::tests(&log), output.code != 0 && !output.timed_out);
    let is_from_log = report.tests.is_empty();
    if is_from_log && text::is_report(&log, &logged) {
        report.add(Report::of(logged));
    } else if has_failed && report.has_records {
        add_failures(&mut report, logged);
    }

    let is_explained =
        |report: &Report| !report.errors.is_empty() || report.tests.iter().any(|it| it.outcome.is_failure());
    if !report.has_records || has_failed && !is_explained(&report) {
        // A suite without records can fail and still exit with 0.
        report.errors.extend(text::failure_lines(&log));
    } else if has_failed {
        // One failing test must not hide that something else failed beside it.
        report.errors.extend(text::failed_commands(&log));
    }
    if has_failed && is_from_log && text::has_crash(&log) {
        report.unfinished.push(String::new());
    }
    if has_failed && !is_explained(&report) {
        report.errors.push(format!("exit code {}", output.code));
    }
    report.into()
}

/// One recorded test may be a program with many cases, and the log says which of them failed, and how.
fn add_failures(recorded: &mut Report, logged: Vec<Test>) {
    for Test { name, outcome, .. } in logged.into_iter().filter(|test| test.outcome.is_failure()) {
        // Automake's records have the folder, and may lack the extension.
        let names = [&*name, name.rsplit_once('.').map_or(&*name, |(stem, _)| stem)];
        let is_same = |test: &&mut Test| {
            let is_end = |name| test.name.strip_suffix(name).is_some_and(|dir| dir.is_empty() || dir.ends_with('/'));
            test.outcome.is_failure() && names.into_iter().any(is_end)
        };
        match recorded.tests.iter_mut().find(is_same) {
            Some(test) if outcome == Outcome::Crashed => test.outcome = outcome,
            Some(_) => {}
            None => recorded.errors.push(name),
        }
    }
}
