//! The `runs` check: programs start and libraries load on a baseline CPU, wherever the twin's do.

use std::collections::BTreeSet;

use super::finding::{Fault, Finding, count};
use super::starts::{Answer, Answers, End, Start, Way};
use crate::state::{Cause, Check, Need};
use crate::support::text::{first_group, regex};

/// `twins` are runs of the twin, or none if there is no twin. `faults` were found without a start.
/// `is_defined` tells whether one of the port's own files has a symbol, as a plugin's program would.
pub fn judge(port: &Answers, twins: &[&Answers], mut faults: Vec<Fault>, is_defined: &dyn Fn(&str) -> bool) -> Finding {
    let mut remarks = BTreeSet::new();
    for (start, answer) in port {
        let there = Vec::from_iter(twins.iter().filter_map(|twin| twin.get(start)));
        let Some(fault) = fault(start, answer, &there, is_defined) else { continue };
        if start.way != Way::Bind && there.iter().any(|twin| did_not_start(start, twin)) {
            remarks.insert(format!("; {} does not start in every way on the twin either", start.path));
        } else if there.is_empty() && is_careless(start, answer, port) {
            remarks.insert(format!("; {} crashes on arguments that it does not expect", start.path));
        } else if !faults.iter().any(|known| known.name == fault.name) {
            faults.push(fault);
        }
    }
    if port.is_empty() && faults.is_empty() {
        return Check::nothing_to_check("the build made no program or shared library").into();
    }
    let (programs, libraries) = started(port);
    let detail =
        format!("{} started and {libraries} shared libraries loaded on the baseline CPU", count(programs, "program"));
    let log =
        port.iter().map(|(start, answer)| format!("{start} {}\n{}\n", answer.end, answer.stderr.join("\n"))).collect();
    Finding { log, ..Finding::of(faults, detail + &String::from_iter(remarks)) }
}

/// A program that crashes however it is started is no port, even if the twin's does too. Nor is a wheel of which nothing imports.
/// A helper that the package does not deliver, such as a generator that needs its input, is left to the twin.
pub fn always_crashing(port: &Answers, is_delivered: impl Fn(&str) -> bool) -> Vec<Fault> {
    // These only say that something outside the program is not there.
    let lacks_schema = |line: &String| regex!("GLib-GIO-ERROR.*[Ss]chemas? .*installed").is_match(line);
    let crashed = |answer: &Answer| match answer.end {
        End::Signal(libc::SIGPIPE) => false,
        End::Signal(libc::SIGTRAP) => !answer.stderr.iter().any(lacks_schema),
        end => matches!(end, End::Signal(_)),
    };
    let survives = |path: &String| port.iter().any(|(start, answer)| start.path == *path && !crashed(answer));
    let bare = port
        .iter()
        .filter(|(start, _)| start.way == Way::Run("") && is_delivered(&start.path) && !survives(&start.path));
    let imports = port.iter().filter(|(start, _)| start.way == Way::Import && !port.iter().any(|it| is_imported(&it)));
    bare.chain(imports).filter_map(|(start, answer)| fault(start, answer, &[], &|_| false)).collect()
}

/// The programs that the loader refuses, and the libraries that lack another. A crash is judged before.
pub fn unusable(installed: &Answers) -> Vec<Fault> {
    let is_symbol = |name: &str| !name.contains(".so");
    let faults = installed.iter().filter_map(|(start, answer)| fault(start, answer, &[], &is_symbol));
    faults.filter(|fault| !matches!(fault.cause, Some(Cause::Crashed { .. }))).collect()
}

fn is_imported((start, answer): &(&Start, &Answer)) -> bool {
    start.way == Way::Import && answer.end == End::Exit(0)
}

/// How many programs started in some way, and how many libraries were loaded.
pub fn started(port: &Answers) -> (usize, usize) {
    let programs =
        port.iter().filter(|(start, answer)| matches!(start.way, Way::Run(_)) && !did_not_start(start, answer));
    (
        BTreeSet::from_iter(programs.map(|(start, _)| &start.path)).len(),
        port.keys().filter(|start| start.way == Way::Bind).count() + port.iter().filter(is_imported).count(),
    )
}

pub fn did_not_start(start: &Start, answer: &Answer) -> bool {
    fault(start, answer, &[], &|_| false).is_some()
}

fn fault(start: &Start, answer: &Answer, twins: &[&Answer], is_defined: &dyn Fn(&str) -> bool) -> Option<Fault> {
    let (what, cause) = match (start.way, answer.end) {
        (_, End::Signal(signal)) => {
            (answer.end.to_string(), Cause::Crashed { program: Some(start.path.clone()), signal })
        }
        (Way::Import, end) if end != End::Exit(0) => {
            let why = answer.stderr.last().cloned().unwrap_or_else(|| end.to_string());
            let module =
                regex!(r"No module named '(\w+)'").captures(&why).map(|it| Need::PythonModule(it[1].to_owned()));
            let cause = module.map_or_else(|| Cause::Unloadable(start.path.clone()), Cause::Missing);
            (format!("does not import: {why}"), cause)
        }
        (Way::Bind, _) => {
            let is_expected =
                |name: &&str| is_defined(name) || twins.iter().any(|twin| unbound(twin).any(|there| there == *name));
            let name = unbound(answer).find(|name| !is_expected(name))?;
            (format!("does not load: it lacks {name}"), Cause::Undefined { symbol: name.to_owned(), file: None })
        }
        (Way::Run(_), End::Exit(1 | 126 | 127 | 255)) => {
            let why = loader_error(answer)?;
            let interpreter = regex!(r"^(?:cannot execute: (?:/usr)?/bin/|\S*env: \W?)([\w.+-]+)\W?: No such file");
            let lack = interpreter.captures(why).map(|it| Cause::Missing(Need::Program(it[1].to_owned())));
            (format!("did not load: {why}"), lack.unwrap_or_else(|| Cause::Unloadable(start.path.clone())))
        }
        _ => return None,
    };
    Some(Fault { name: format!("{} does not run", start.path), detail: format!("{start} {what}"), cause: Some(cause) })
}

fn unbound(answer: &Answer) -> impl Iterator<Item = &str> {
    let missing = regex!(
        r"^undefined symbol: ([^\s,]+)|^Error relocating .*: (\S+): symbol not found|^\s*(\S+) => not found|^Error loading shared library ([^\s:]+)"
    );
    answer.stdout.iter().filter_map(|line| first_group(missing.captures(line)?))
}

fn loader_error(answer: &Answer) -> Option<&String> {
    let words = regex!(
        r"error while loading shared libraries|symbol lookup error|^Error (loading shared library|relocating) |version .* not found \(required by|^cannot execute: |^qemu.*: (Could not open|.*Invalid ELF)"
    );
    let of_shell =
        |line: &str| answer.end != End::Exit(1) && regex!("not found$|No such file|Exec format").is_match(line);
    answer.stderr.iter().find(|line| words.is_match(line) || answer.end != End::Exit(255) && of_shell(line))
}

/// Many programs crash on any CPU when an argument is missing or odd. Without a twin, that is
/// believed of one that survives both `--version` and `--help`.
fn is_careless(start: &Start, answer: &Answer, port: &Answers) -> bool {
    let mut banners = port.iter().filter(|(other, _)| other.path == start.path && other.asks_for_banner());
    matches!((start.way, answer.end), (Way::Run(_), End::Signal(libc::SIGSEGV | libc::SIGABRT)))
        && !banners.any(|(other, answer)| did_not_start(other, answer))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::starts::tests::{answers, answers_of_file};
    use crate::state::CheckStatus::{Failed, Passed};

    #[test]
    fn a_crash_or_a_loader_error_fails_unless_the_twin_has_it_too() {
        let careless = "[ $# = 1 ] || kill -SEGV $$";
        let no_schema = "echo 'GLib-GIO-ERROR **: No GSettings schemas are installed' >&2; kill -TRAP $$";
        let rows = [
            (no_schema, Some(no_schema), Passed),
            ("kill -TRAP $$", Some("kill -TRAP $$"), Failed),
            ("exit 139", None, Passed),
            ("kill -SEGV $$", None, Failed),
            ("kill -SEGV $$", Some("kill -SEGV $$"), Failed),
            ("kill -PIPE $$", Some("kill -PIPE $$"), Passed),
            ("kill -PIPE $$", Some("true"), Failed),
            (careless, Some(careless), Passed),
            ("[ $# = 1 ] || kill -ILL $$", None, Failed),
            (careless, None, Passed),
            (careless, Some("true"), Failed),
            ("echo 'Error relocating ./it: fts_open: symbol not found' >&2; exit 127", None, Failed),
            ("exec ./engine", Some("true"), Failed),
        ];
        for (port, twin, status) in rows {
            let (ours, twin) = (answers(port), twin.map(answers));
            assert_eq!(
                judge(&ours, &Vec::from_iter(&twin), always_crashing(&ours, |_| true), &|_| false).check.status,
                status,
                "{port}"
            );
        }
    }

    #[test]
    fn a_helper_that_always_crashes_fails_only_if_the_twin_s_does_not() {
        let ours = answers("kill -ABRT $$");
        let status = |twin| judge(&ours, &[&answers(twin)], always_crashing(&ours, |_| false), &|_| false).check.status;
        assert_eq!(["kill -ABRT $$", "true"].map(status), [Passed, Failed]);
    }

    #[test]
    fn a_module_that_an_extension_lacks_goes_to_the_rules() {
        let stderr = vec!["ModuleNotFoundError: No module named 'psutil'".to_owned()];
        let answer = Answer { end: End::Exit(1), stdout: Vec::new(), stderr };
        let found = fault(&Start { path: "a.so".to_owned(), way: Way::Import }, &answer, &[], &|_| false);
        assert_eq!(found.unwrap().cause, crate::state::needs("python_module:psutil").pop().map(Cause::Missing));
    }

    #[test]
    fn the_interpreter_that_a_script_lacks_goes_to_the_rules() {
        for head in ["/usr/bin/no-such-shell", "/usr/bin/env no-such-shell"] {
            let (start, answer) = answers_of_file(&format!("#!{head}\n")).pop_first().unwrap();
            let cause = fault(&start, &answer, &[], &|_| false).unwrap().cause;
            assert_eq!(cause, Some(Cause::Missing(Need::Program("no-such-shell".to_owned()))), "{answer:?}");
        }
    }

    #[test]
    fn a_plugin_may_lack_what_its_program_or_its_twin_does() {
        let lacking = |name: &str| {
            let answer = Answer {
                end: End::Exit(0),
                stdout: vec![format!("undefined symbol: {name}\t(a.so)")],
                stderr: Vec::new(),
            };
            Answers::from([(Start { path: "a.so".to_owned(), way: Way::Bind }, answer)])
        };
        let status =
            |name| judge(&lacking(name), &[&lacking("lua_call")], Vec::new(), &|name| name == "host").check.status;
        assert_eq!(["add", "lua_call", "host"].map(status), [Failed, Passed, Passed]);
    }
}
