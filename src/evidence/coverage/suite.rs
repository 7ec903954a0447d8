//! Traces a test suite, which may start thousands of processes and link programs of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use flate2::read::GzDecoder;
use tempfile::TempDir;

use super::log::{self, variables};
use super::map::{Map, Reached};
use crate::support::text::quote;

const SCRIPT: &str = include_str!("../../../data/trace.sh");
const LOG_FOLDER: &str = "/run/atesor-trace";
/// Of one batch of logs, unpacked.
const MAX_BATCH_BYTES: u64 = 1 << 30;

/// The folder that a traced suite exports to.
pub struct TestTrace(pub TempDir);

impl TestTrace {
    /// Shell text for before the tests and for after them, in the same shell.
    pub fn scripts(mount: &str) -> (String, String) {
        let (names, exports): (Vec<_>, String) = variables(LOG_FOLDER)
            .into_iter()
            .map(|(name, value)| (name.clone(), format!("export {name}={}\n", quote(&value))))
            .unzip();
        let before = format!("trace_logs={LOG_FOLDER} trace_tree={}\n{SCRIPT}start_trace\n{exports}", quote(mount));
        (before, format!("unset {}\nfinish_trace\n", names.join(" ")))
    }

    /// Adds the programs that the tests linked to `map`, and reads the logs. A process that crashed proves nothing.
    pub fn read(&self, map: &mut Map) -> Reached {
        self.exported("program").iter().for_each(|program| map.add(program));
        let mut reached = Reached::default();
        for batch in self.exported("logs").iter().filter_map(|path| File::open(path).ok()) {
            let lines = BufReader::new(GzDecoder::new(batch).take(MAX_BATCH_BYTES)).split(b'\n').map_while(Result::ok);
            let mut log = Vec::new();
            // `head` puts such a line before each file.
            for line in lines.chain([b"==> ".to_vec()]) {
                if !line.starts_with(b"==> ") {
                    log.extend(line);
                    log.push(b'\n');
                    continue;
                }
                if !log::ends_in_crash(&log) {
                    reached.merge(&map.read(&log));
                }
                log.clear();
            }
        }
        reached
    }

    /// The tests can write to the folder too, so only regular files count.
    fn exported(&self, prefix: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.path().join("export")).into_iter().flatten().flatten();
        let files = entries.filter(|entry| {
            entry.file_type().is_ok_and(|kind| kind.is_file())
                && entry.file_name().to_string_lossy().starts_with(prefix)
        });
        let mut paths = Vec::from_iter(files.map(|entry| entry.path()));
        paths.sort();
        paths
    }
}
