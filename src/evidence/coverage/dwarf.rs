//! Reads the line tables of DWARF debug information.

use std::collections::HashMap;

use gimli::{Dwarf, EndianSlice, LittleEndian};

use super::paths::{Line, Paths};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Only the lines of the source tree. `section` gives a section's bytes by its name.
pub fn lines<'a>(section: impl Fn(&str) -> Option<&'a [u8]>, paths: &Paths) -> Vec<Line> {
    let load = |id: gimli::SectionId| Ok::<_, ()>(Reader::new(section(id.name()).unwrap_or_default(), LittleEndian));
    let (Ok(dwarf), mut lines) = (Dwarf::load(load), Vec::new()) else { return Vec::new() };
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        // A damaged unit costs only its own lines.
        let _ = dwarf.unit(header).and_then(|unit| read_unit(&dwarf, &unit, paths, &mut lines));
    }
    lines
}

fn read_unit(
    dwarf: &Dwarf<Reader>,
    unit: &gimli::Unit<Reader>,
    paths: &Paths,
    lines: &mut Vec<Line>,
) -> gimli::Result<()> {
    let Some(program) = unit.line_program.clone() else { return Ok(()) };
    let (mut rows, mut files, mut sequence_start) = (program.rows(), HashMap::new(), None);
    while let Some((header, row)) = rows.next_row()? {
        if row.end_sequence() {
            sequence_start = None;
            continue;
        }
        // Code that the linker dropped starts at 0. Rows that are no statement may be instructions moved out of a branch.
        if *sequence_start.get_or_insert(row.address()) == 0 || !row.is_stmt() {
            continue;
        }
        let file = files.entry(row.file_index()).or_insert_with(|| {
            let (entry, text) = (row.file(header)?, |value| dwarf.attr_string(unit, value).ok());
            let parts = [unit.comp_dir, entry.directory(header).and_then(text), text(entry.path_name())];
            let path =
                std::path::PathBuf::from_iter(parts.iter().flatten().map(|it| it.to_string_lossy().into_owned()));
            paths.find(path.to_str()?)
        });
        if let (Some(file), Some(number)) = (file, row.line()) {
            lines.push(Line { address: row.address(), file: file.clone(), number: number.get() as usize });
        }
    }
    Ok(())
}
