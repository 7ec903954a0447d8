//! The `same` check: each start gives the twin's exit code and standard output.

use std::collections::BTreeSet;

use super::finding::{Fault, Finding, count};
use super::mask;
use super::runs::did_not_start;
use super::starts::{Answer, Answers, End, Start, Way};
use crate::state::{Cause, Check};
use crate::support::text::{head, regex};

/// What differs among `twins`, which are runs of the twin, is noise. `machine` is what they ran on.
pub fn judge(port: &Answers, twins: &[&Answers], machine: &str) -> Finding {
    let (mut faults, mut remarks, mut alike, mut answering) =
        (Vec::new(), BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let unordered = BTreeSet::from_iter(port.keys().filter(|start| is_shuffled(start, twins)).map(|start| &start.path));
    let lines = |start: &Start, all: &Answers| {
        let mut lines = lines(start, all);
        if unordered.contains(&start.path) {
            lines.sort();
        }
        lines
    };
    for (start, answer) in port.iter().filter(|(start, _)| matches!(start.way, Way::Run(_))) {
        let Some(first) = twins.first().and_then(|twin| twin.get(start)) else { continue };
        // A crash is for `runs` to judge.
        if did_not_start(start, answer) || did_not_start(start, first) {
            continue;
        }
        let runs = Vec::from_iter(twins.iter().filter_map(|twin| Some((twin.get(start)?.end, lines(start, twin)))));
        let difference = if first.end == End::StillRunning || runs.iter().any(|(end, _)| *end != first.end) {
            continue;
        } else if answer.end != first.end {
            format!("{} where on {machine} it {}", answer.end, first.end)
        } else if let Some([here, there]) = first_difference(&lines(start, port), &runs) {
            if start.asks_for_banner() {
                remarks.insert(format!("; the text of {start} differs"));
                continue;
            }
            format!("printed {:?} where on {machine} it printed {:?}", head(&here, 150), head(&there, 150))
        } else {
            alike.insert(&start.path);
            let is_work =
                !start.asks_for_banner() && answer.end == End::Exit(0) && runs.iter().all(|run| *run == runs[0]);
            answering.extend((is_work && !answer.stdout.is_empty()).then_some(&start.path));
            continue;
        };
        let cause = Cause::Differs { program: start.path.clone(), command: start.again() };
        faults.push(Fault {
            name: format!("{start} differs"),
            detail: format!("{start} {difference}"),
            cause: Some(cause),
        });
    }
    if faults.is_empty() && alike.is_empty() {
        return Check::nothing_to_check("no program gave an answer to compare").into();
    }
    // One start for each program is enough to read, and one that is no option tells most.
    faults.sort_by_key(|fault| fault.name.contains(" --"));
    let mut seen = BTreeSet::new();
    let shown = faults
        .iter()
        .filter(|fault| matches!(&fault.cause, Some(Cause::Differs { program, .. }) if seen.insert(program)));
    let detail = format!("{} as on {machine}{}", answer(alike.len()), String::from_iter(remarks));
    Finding {
        check: Finding::of(shown.cloned().collect(), detail).check,
        faults,
        log: String::new(),
        compared: answering.len(),
    }
}

pub fn answer(programs: usize) -> String {
    count(programs, "program") + if programs == 1 { " answers" } else { " answer" }
}

/// Whether the twin prints the same lines in changing order, as threads do.
fn is_shuffled(start: &Start, twins: &[&Answers]) -> bool {
    let runs = Vec::from_iter(twins.iter().filter(|twin| twin.contains_key(start)).map(|twin| lines(start, twin)));
    let sorted = |lines: &[String]| {
        let mut lines = lines.to_vec();
        lines.sort();
        lines
    };
    runs.windows(2).any(|pair| pair[0] != pair[1] && sorted(&pair[0]) == sorted(&pair[1]))
}

/// Masked, and without the lines of its banner that list what the CPU can do.
fn lines(start: &Start, all: &Answers) -> Vec<String> {
    let banners = all.iter().filter(|(other, _)| other.path == start.path && other.asks_for_banner());
    let banners: Vec<&Answer> = banners.map(|(_, answer)| answer).collect();
    let is_about_cpu =
        |line: &&String| mask::names_feature(line) && banners.iter().any(|banner| banner.stdout.contains(line));
    // The two sandboxes have different variables.
    let prints_environment = all[start].stdout.iter().any(|line| regex!(r"^ATESOR_\w+=").is_match(line));
    let is_variable = |line: &&String| prints_environment && regex!(r"^\w+=").is_match(line);
    all[start]
        .stdout
        .iter()
        .filter(|line| !is_about_cpu(line) && !is_variable(line))
        .map(|line| mask::output(line))
        .collect()
}

/// The first line on which the twin's runs agree and the port does not. If they do not agree on the
/// number of lines, only the lines up to their first difference count.
pub fn first_difference(port: &[String], runs: &[(End, Vec<String>)]) -> Option<[String; 2]> {
    let twin = &runs.first()?.1;
    let is_steady = |index: &usize| runs.iter().all(|(_, lines)| lines.get(*index) == twin.get(*index));
    let is_even = runs.iter().all(|(_, lines)| lines.len() == twin.len());
    let steady = (0..port.len().max(twin.len())).take_while(|index| is_even || is_steady(index)).filter(is_steady);
    let index = steady.into_iter().find(|index| port.get(*index) != twin.get(*index))?;
    Some([port, twin].map(|lines| lines.get(index).cloned().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::starts::tests::answers;
    use crate::state::CheckStatus::{Failed, Passed};

    #[test]
    fn only_what_the_twin_does_steadily_is_held_against_the_port() {
        let banner = |features| format!("case $1 in --*) echo {features};; *) echo 1;; esac");
        let rows = [
            ("echo 1", "echo 1", Passed),
            ("echo 2", "echo 1", Failed),
            ("echo 1; echo 2", "echo 1", Failed),
            ("true", "echo 1", Failed),
            ("exit 1", "exit 0", Failed),
            ("echo $$; echo 1", "echo $$; echo 1", Passed),
            ("echo $$; echo 2", "echo $$; echo 1", Failed),
            ("echo riscv64-unknown-linux-gnu in 0.31 s", "echo x86_64-pc-linux-gnu in 0.01 s", Passed),
            ("echo v9 built on Wed 05:32:59", "echo v9 built on Wed 05:33:15", Passed),
            ("echo Compile Date: Thu 05:32:59", "echo Compile Date: Thu 05:33:15", Passed),
            ("echo built Dec 30 2026 23:59:59", "echo built Dec 31 2026 00:00:07", Passed),
            ("echo build at 05:32:59 holds 7", "echo build at 05:33:15 holds 8", Failed),
            ("echo ends on Wed 05:32:59", "echo ends on Wed 05:33:15", Failed),
            ("echo ATESOR_A=1; echo HOST=a", "echo ATESOR_A=1", Passed),
            ("echo SUM=2", "echo SUM=1", Failed),
            (&banner("plain"), &banner("faster"), Passed),
            ("echo usage", "echo usage; echo built with SSE2", Passed),
            ("echo no riscv64 support", "echo 42", Failed),
        ];
        for (port, twin, status) in rows {
            assert_eq!(
                judge(&answers(port), &[&answers(twin), &answers(twin)], "x86-64").check.status,
                status,
                "{port}"
            );
        }
    }

    #[test]
    fn order_counts_unless_the_twin_changes_its_own() {
        let printing = |lines: &str| answers(&format!("printf '%s\\n' {lines}"));
        let status = |port, [first, second]: [&str; 2]| {
            judge(&printing(port), &[&printing(first), &printing(second)], "x86-64").check.status
        };
        assert_eq!(status("b a c", ["a b c", "a c b"]), Passed);
        assert_eq!(status("b a d", ["a b c", "a c b"]), Failed);
        assert_eq!(status("b a c", ["a b c", "a b c"]), Failed);
        assert_eq!(status("b a a", ["a b a", "a b b"]), Failed);
    }
}
