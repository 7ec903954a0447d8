//! QEMU's log of one process: which files it mapped as code, and where it began a block of instructions in each.

use std::collections::BTreeSet;

/// QEMU translates a block just before it first runs it, so the log does not grow with the running time.
const EVENTS: [&str; 4] = ["translate_block", "target_mmap", "target_mmap_complete", "user_dump_core_and_abort"];

/// What a traced process needs. It writes `log_folder/PID`, and does not start if it cannot.
///
/// The log takes a file descriptor that the program can see and close, so confirm a failure with an untraced run.
pub fn variables(log_folder: &str) -> Vec<(String, String)> {
    vec![
        ("QEMU_LOG".to_owned(), EVENTS.map(|event| format!("trace:{event}")).join(",")),
        ("QEMU_LOG_FILENAME".to_owned(), format!("{log_folder}/%d")),
    ]
}

/// An executable part of some file. The log does not name the file.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub file_offset: u64,
    pub length: u64,
    /// From the mapping's start.
    pub blocks: BTreeSet<u64>,
}

pub fn mappings(log: &[u8]) -> Vec<Mapping> {
    let (mut mapped, mut requested) = (Vec::<(u64, Mapping)>::new(), None);
    for line in String::from_utf8_lossy(log).lines() {
        let number = |key: &str| {
            let digits = line.split_once(key)?.1.split([' ', ',']).next()?;
            u64::from_str_radix(digits, 16).ok()
        };
        if line.starts_with("target_mmap_complete") {
            mapped.extend(number("retaddr=0x").zip(requested.take()));
        } else if line.starts_with("target_mmap") {
            let is_code = number("prot=0x").is_some_and(|protection| protection & libc::PROT_EXEC as u64 != 0);
            let place = number("offset=0x").zip(number("len=0x")).filter(|_| is_code && !line.contains("fd=-1"));
            requested = place.map(|(file_offset, length)| Mapping { file_offset, length, blocks: BTreeSet::new() });
        } else if let Some(address) = number("pc:0x") {
            let holder = mapped.iter_mut().rfind(|(start, it)| address.wrapping_sub(*start) < it.length);
            if let Some((start, mapping)) = holder {
                mapping.blocks.insert(address.wrapping_sub(*start));
            }
        }
    }
    mapped.into_iter().map(|(_, mapping)| mapping).filter(|mapping| !mapping.blocks.is_empty()).collect()
}

pub fn ends_in_crash(log: &[u8]) -> bool {
    let last = log.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    last.starts_with(b"user_dump_core_and_abort")
}
