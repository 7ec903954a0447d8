//! Looks for a smaller input that shows the same difference.

use super::compare::{Case, Difference};
use super::experiments::Pair;
use super::limits;
use crate::state::{Action, Data, Input, InputSource};
use crate::support::Result;

const MAX_ROUNDS: usize = 4;
const MAX_TRIED: usize = 24;

pub fn size(input: &Input) -> usize {
    let words =
        if let Action::Shell { script, .. } = &input.action { script.len() } else { input.arguments().concat().len() };
    20 * words + input.stdin.len() + input.files.values().map(|data| data.len()).sum::<usize>()
}

/// Only where the twin's runs are all alike, since a smaller input gets no experiments of its own.
pub async fn smallest(
    mut case: Case,
    mut difference: Difference,
    pair: &mut Pair<'_, '_>,
) -> Result<(Case, Difference)> {
    let is_steady = case.reruns.iter().chain(&case.emulated).all(|other| other.result() == case.twin.result());
    let is_quick = (case.port[0].cpu_time + case.port[0].idle_time).as_millis() < 200;
    if !is_steady || !is_quick || case.input.source == InputSource::User {
        return Ok((case, difference));
    }
    let context = pair.context(false);
    for _ in 0..MAX_ROUNDS {
        let inputs = smaller(&case.input);
        let twins = pair.twin.runs(&Vec::from_iter(inputs.iter().map(limits::on_twin)), None).await?;
        let twins = Vec::from_iter(twins.into_iter().filter(|run| run.seen.end == case.twin.end));
        let jobs = Vec::from_iter(twins.iter().map(|run| limits::emulated(&run.input, &run.seen)));
        let ports = pair.port.observe(&jobs, None).await?;
        let cases =
            twins.into_iter().zip(ports).filter_map(|(twin, port)| Some(Case::new(twin.input, port?, twin.seen)));
        let differing = cases.filter_map(|it| Some((it.verdict(&context).difference?, it)));
        let alike = differing.filter(|(found, _)| std::mem::discriminant(found) == std::mem::discriminant(&difference));
        let Some(found) = alike.min_by_key(|(_, it)| size(&it.input)) else { break };
        (difference, case) = found;
    }
    Ok((case, difference))
}

/// Each with less data, or without one argument. A documented command keeps its words.
fn smaller(input: &Input) -> Vec<Input> {
    let mut inputs = Vec::from_iter(parts(&input.stdin).into_iter().map(|stdin| Input { stdin, ..input.clone() }));
    for (path, data) in input.files.iter().take(2) {
        inputs.extend(parts(data).into_iter().skip(1).map(|part| {
            let mut smaller = input.clone();
            smaller.files.insert(path.clone(), part);
            smaller
        }));
    }
    if matches!(input.action, Action::Program { .. }) && input.source > InputSource::Probe {
        let old = input.arguments();
        inputs.extend((0..old.len()).map(|at| input.with_arguments([&old[..at], &old[at + 1..]].concat())));
    }
    inputs.into_iter().filter(|it| size(it) < size(input)).take(MAX_TRIED).collect()
}

/// Nothing, then some of its lines, and its start.
fn parts(data: &Data) -> Vec<Data> {
    let lines = data.split_inclusive(|byte| *byte == b'\n').take(5);
    let starts = [2, 16].map(|share| &data[..data.len() / share]);
    [&[][..]].into_iter().chain(lines).chain(starts).map(Data::of).collect()
}
