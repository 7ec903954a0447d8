//! Which of the twin's runs are worth repeating under emulation.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::limits::emulated_cost;
use super::observation::{End, Run};
use super::program::in_turns;
use crate::state::InputSource;

/// For what the package's authors wrote down and for the probes, as estimated from the twin's times.
const FOR_REQUIRED: Duration = Duration::from_secs(90);
/// For all that was made up.
const FOR_OTHERS: Duration = Duration::from_secs(7);
/// A run that takes longer under QEMU is not repeated with inputs that gave the same result.
const CHEAP: Duration = Duration::from_millis(100);
/// Runs in which a program only refused its input.
const MAX_REFUSALS: usize = 8;

/// The most telling first.
pub fn choose(runs: &[Run], effort: usize) -> Vec<&Run> {
    // A program that works without arguments may never count them, and then does anything with several.
    let is_bare = |run: &&Run| run.input.source == InputSource::Probe && run.input.arguments().is_empty();
    let content = HashSet::<_>::from_iter(
        runs.iter().filter(is_bare).filter(|run| run.did_work()).map(|run| run.input.subject()),
    );
    let (mut results, mut refusals) = (HashSet::new(), HashMap::new());
    let (mut required, mut others) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for run in runs.iter().filter(|run| run.seen.end != End::Unfinished) {
        let (input, subject) = (&run.input, run.input.subject());
        let is_new = results.insert((subject, run.seen.result()));
        let is_worth_it = is_new || emulated_cost(&run.seen) < CHEAP;
        match input.source {
            InputSource::Probe if input.is_loading() => required.push(run),
            InputSource::Probe if input.arguments().len() > 1 && content.contains(subject) && !is_new => {}
            InputSource::Probe => required.extend(is_worth_it.then_some(run)),
            _ if !run.seen.is_comparable() => {}
            InputSource::User | InputSource::Documentation | InputSource::Example => {
                required.extend(is_worth_it.then_some(run))
            }
            _ if !is_new => {}
            source
                if run.did_work()
                    || *refusals.entry(subject).and_modify(|it| *it += 1).or_insert(1) <= MAX_REFUSALS =>
            {
                others.entry((subject, source, run.did_work())).or_default().push(run);
            }
            _ => {}
        }
    }
    required.sort_by_key(|run| run.input.source);
    let mut chosen = within(required, FOR_REQUIRED * effort.max(1) as u32);
    chosen.extend(within(in_turns(others.into_values().map(spread).collect()), FOR_OTHERS * effort as u32));
    chosen
}

/// As many as fit, in their order. The first run of each program always does.
pub fn within(mut runs: Vec<&Run>, mut time: Duration) -> Vec<&Run> {
    let mut subjects = HashSet::new();
    runs.retain(|run| {
        let is_first = run.input.source <= InputSource::Probe && subjects.insert(run.input.subject());
        let left = time.checked_sub(emulated_cost(&run.seen));
        time = left.unwrap_or(time);
        left.is_some() || is_first || run.input.is_loading()
    });
    runs
}

/// Puts first the runs that use an option or a subcommand that no earlier one does.
fn spread(mut runs: Vec<&Run>) -> Vec<&Run> {
    let mut words = HashSet::new();
    runs.sort_by_cached_key(|run| run.input.arguments().iter().filter(|word| words.insert(*word)).count() == 0);
    runs
}
