//! Starts a build's programs in several ways, and loads its libraries.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::delivery::Delivery;
use crate::build::Site;

use crate::backend::systems::python;
use crate::state::{ArtifactKind, Binary};
use crate::support::text::{printable, quote, regex};
use crate::support::{Error, Result};
use crate::verify::Symbols;

const DRIVER: &str = include_str!("../../data/starts.pl");
const SAMPLES: &str = "/tmp/atesor-sample";
const MAX_PROGRAMS: usize = 20;
const MAX_LIBRARIES: usize = 40;
pub const USUAL_SECONDS: u64 = 2;
/// For a start that was only slow.
pub const PATIENT_SECONDS: u64 = 30;
const IMPORT_SECONDS: u64 = 120;
/// `in` holds a few lines of text and numbers, and is standard input too.
const ARGUMENTS: [&str; 7] = ["--version", "--help", "", "in", "in out", "12", "12 5 7"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Start {
    /// As the port names it.
    pub path: String,
    pub way: Way,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Run(&'static str),
    /// Has the loader bind every symbol of a library.
    Bind,
    /// Runs a library's constructors.
    Load,
    /// Has Python import an extension from the installed wheel.
    Import,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exit(i32),
    Signal(i32),
    StillRunning,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub end: End,
    pub stdout: Vec<String>,
    pub stderr: Vec<String>,
}

pub type Answers = BTreeMap<Start, Answer>;

/// Every start that is worth comparing, with its answer.
pub async fn first_run(site: &mut Site, build: &Delivery) -> Result<Answers> {
    let mut answers = run(site, build, &of(build), USUAL_SECONDS, ("", "")).await?;
    // A program that works without arguments may never count them, and then does anything with several.
    let works = |answer: &Answer| {
        answer.end == End::Exit(0)
            && !answer.stdout.is_empty()
            && !regex!("(?i)usage|syntax|options").is_match(&answer.stdout.concat())
    };
    let bare = answers.iter().filter(|(start, answer)| start.way == Way::Run("") && works(answer));
    let content = BTreeSet::from_iter(bare.map(|(start, _)| start.path.clone()));
    answers.retain(|start, _| !matches!(start.way, Way::Run(arguments) if arguments.contains(' ') && content.contains(&start.path)));
    Ok(answers)
}

fn of(port: &Delivery) -> Vec<Start> {
    let paths = |kind| port.of_kind(kind).map(|binary| &binary.path);
    let programs = paths(ArtifactKind::Executable).take(MAX_PROGRAMS).chain(port.scripts.iter().take(MAX_PROGRAMS));
    let runs = programs.flat_map(|path| ARGUMENTS.map(|arguments| (path, Way::Run(arguments))));
    let is_extension = |file: &&Binary| {
        python::is_in_wheel(&file.path)
            && Symbols::of(&file.on_host).defined.iter().any(|name| name.starts_with("PyInit_"))
    };
    let (extensions, libraries): (Vec<_>, Vec<_>) = port.of_kind(ArtifactKind::Shared).partition(is_extension);
    let loads = libraries.into_iter().take(MAX_LIBRARIES).flat_map(|it| [(&it.path, Way::Bind), (&it.path, Way::Load)]);
    runs.chain(loads)
        .chain(extensions.into_iter().map(|it| (&it.path, Way::Import)))
        .filter(|(path, _)| !path.contains('\n'))
        .map(|(path, way)| Start { path: path.clone(), way })
        .collect()
}

/// Those of `starts` that `build` has a file for. `before` is shell text, and `prefix` goes before each program.
pub async fn run(
    site: &mut Site,
    build: &Delivery,
    starts: &[Start],
    seconds: u64,
    (before, prefix): (&str, &str),
) -> Result<Answers> {
    let mount = site.sandbox.mount().to_owned();
    let absolute = |path: &str| if path.starts_with('/') { path.to_owned() } else { format!("{mount}/{path}") };
    let own = starts.iter().filter_map(|start| Some((start, start.words(&absolute(build.counterpart(&start.path)?)))));
    let (starts, words): (Vec<_>, Vec<_>) =
        own.map(|(start, words)| (start, quote(&(prefix.to_owned() + &words.join("\n"))))).unzip();
    if starts.is_empty() {
        return Ok(Answers::new());
    }
    let seconds =
        if starts.iter().any(|start| start.way == Way::Import) { seconds.max(IMPORT_SECONDS) } else { seconds };
    let script = format!(
        "{before}LD_LIBRARY_PATH={} exec perl -e {} {seconds} {SAMPLES} {}",
        quote(&build.library_folders(&mount)),
        quote(DRIVER),
        words.join(" ")
    );
    let output = site.run_and_forget(script, Duration::from_secs(120 + seconds * starts.len() as u64)).await?;
    let answers = parse(&output.log, &starts);
    match starts.iter().find(|start| !answers.contains_key(start)) {
        Some(start) => Err(Error::new(format!("{start} could not be started"))),
        None => Ok(answers),
    }
}

fn parse(log: &str, starts: &[&Start]) -> Answers {
    let mut answers: Vec<(Start, Answer)> = Vec::new();
    let header = |line: &str| {
        let (_, [index, how, number]) = regex!(r"^start (\d+) (\w+) (\d+)$").captures(line)?.extract();
        let end = match how {
            "exit" => End::Exit(number.parse().ok()?),
            "signal" => End::Signal(number.parse().ok()?),
            _ => End::StillRunning,
        };
        Some((
            (*starts.get(index.parse::<usize>().ok()?)?).clone(),
            Answer { end, stdout: Vec::new(), stderr: Vec::new() },
        ))
    };
    for line in log.split('\n') {
        match (line.split_once(' '), answers.last_mut()) {
            (Some(("1", text)), Some((_, answer))) => answer.stdout.push(text.to_owned()),
            (Some(("2", text)), Some((_, answer))) => answer.stderr.push(text.to_owned()),
            _ => answers.extend(header(line)),
        }
    }
    answers.into_iter().collect()
}

impl Start {
    fn words(&self, file: &str) -> Vec<String> {
        let sample =
            |word: &str| if matches!(word, "in" | "out") { format!("{SAMPLES}/{word}") } else { word.to_owned() };
        match self.way {
            Way::Run(arguments) => {
                [file.to_owned()].into_iter().chain(arguments.split_whitespace().map(sample)).collect()
            }
            // musl's ldd takes no option, and always binds.
            Way::Bind => {
                ["sh", "-c", r#"if [ -e /etc/alpine-release ]; then ldd "$0"; else ldd -r "$0"; fi 2>&1"#, file]
                    .map(str::to_owned)
                    .into()
            }
            Way::Import => python::import_command(file),
            Way::Load => {
                vec!["env".to_owned(), format!("LD_PRELOAD={file}"), "getconf".to_owned(), "PAGESIZE".to_owned()]
            }
        }
    }

    /// Whether its text may name what the CPU can do.
    pub fn asks_for_banner(&self) -> bool {
        matches!(self.way, Way::Run(arguments) if arguments.starts_with("--"))
    }

    /// Shell text that does it again in the tree's root.
    pub fn again(&self) -> String {
        let file = if self.path.starts_with('/') { self.path.clone() } else { format!("./{}", self.path) };
        let sample = regex!(r#"my \$sample = "(.*)";"#).captures(DRIVER).map_or("", |found| found.extract::<1>().1[0]);
        let Way::Run(arguments) = self.way else { return format!("ldd -r {}", quote(&file)) };
        format!("printf \"{sample}\" >in; {} {arguments} <in", quote(&file))
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = if let Way::Run(arguments) = self.way { arguments } else { "" };
        write!(f, "`{}`", printable(format!("{} {arguments}", self.path).trim_end()))
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exited with code {code}"),
            Self::Signal(number) => {
                write!(f, "died of {}", Signal::try_from(*number).map_or("a signal", Signal::as_str))
            }
            Self::StillRunning => f.write_str("did not end"),
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::source::fixture::sh;

    /// How a script answers each way of starting it. The driver cares for no CPU, so the host runs it here.
    pub fn answers(script: &str) -> Answers {
        answers_of_file(&format!("#!/bin/sh\n{script}\n"))
    }

    pub fn answers_of_file(text: &str) -> Answers {
        let folder = tempfile::tempdir().unwrap();
        sh(folder.path(), &format!("printf %s {} >\"it's here\"; chmod +x it*", quote(text)));
        let starts = ["--version", "--help", "", "12"]
            .map(|arguments| Start { path: "it".to_owned(), way: Way::Run(arguments) });
        let words = starts.each_ref().map(|start| quote(&start.words("./it's here").join("\n")));
        parse(
            &sh(folder.path(), &format!("perl -e {} 1 samples {}", quote(DRIVER), words.join(" "))),
            &starts.each_ref(),
        )
    }

    #[test]
    fn an_exit_code_is_told_from_a_signal_and_the_outputs_from_each_other() {
        for (script, end) in [
            ("exit 139", End::Exit(139)),
            ("kill -SEGV $$", End::Signal(11)),
            ("sleep 9 & kill -ABRT $$", End::Signal(6)),
            ("echo start 0 signal 4; exit 1", End::Exit(1)),
            ("yes", End::StillRunning),
        ] {
            assert_eq!(answers(script).first_key_value().unwrap().1.end, end, "{script}");
        }
        let (_, answer) = answers("head -n 1; echo oh >&2").pop_last().unwrap();
        assert_eq!((answer.stdout, answer.stderr), (vec!["3 1 -2".to_owned()], vec!["oh".to_owned()]));
    }
}
