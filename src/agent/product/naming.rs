//! A port's name and version for the package manager.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::config::{Folders, Platform};
use crate::support::text::regex;
use crate::support::{Progress, Result, Stored, files};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Owners {
    format_version: u32,
    /// The port's name, by package name.
    ports: BTreeMap<String, String>,
}

impl Stored for Owners {
    fn is_known_format(&self) -> bool {
        self.format_version == FORMAT
    }
}

/// Package names allow fewer characters than port names, so two ports can want the same one.
/// The first keeps it, and a later one gets a hash of its own name appended.
pub fn claim(wanted: &str, port: &str, folders: &Folders, progress: &Progress) -> Result<String> {
    let mut name = wanted.to_owned();
    Owners::update(&folders.data.join("package_names.json"), progress, |owners| {
        let mut owners = owners.unwrap_or(Owners { format_version: FORMAT, ports: BTreeMap::new() });
        if owners.ports.entry(name.clone()).or_insert_with(|| port.to_owned()) != port {
            name = format!("{wanted}+{}", &files::sha256(port)[..8]);
        }
        Ok(owners)
    })?;
    Ok(name)
}

/// The revision is the time of the port, so a later port is an upgrade wherever it was made.
pub fn version(upstream: &str, platform: Platform, time: Timestamp) -> String {
    match platform {
        Platform::Debian => {
            format!("{upstream}-1+atesor{}", time.to_zoned_datetime(TimeZone::UTC).strftime("%Y%m%d%H%M%S"))
        }
        Platform::Alpine => {
            let numbers = regex!(r"^[0-9]+(\.[0-9]+)*").find(upstream).map_or("0", |it| it.as_str());
            format!("{numbers}-r{}", time.as_second())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::fixture::sh;

    #[test]
    fn two_ports_never_share_a_package_name_and_each_keeps_its_own() {
        let dir = tempfile::tempdir().unwrap();
        let folders = Folders { workspace: dir.path().into(), data: dir.path().join("data"), cache: dir.path().into() };
        let names = || ["a_b", "a-b", "A-b"].map(|port| claim("a-b", port, &folders, &Progress::silent()).unwrap());
        let first = names();
        assert!(first[0] == "a-b" && first[1].starts_with("a-b+") && first[1] != first[2], "{first:?}");
        assert_eq!(names(), first);
    }

    #[test]
    fn a_later_port_is_an_upgrade() {
        let at = |platform, second| version("1.2", platform, Timestamp::from_second(second).unwrap());
        let order = ["1.2-1".to_owned(), at(Platform::Debian, 59), at(Platform::Debian, 60), "1.3-1".to_owned()];
        assert_eq!([&*order[1], &at(Platform::Alpine, 59)], ["1.2-1+atesor19700101000059", "1.2-r59"]);
        for pair in order.windows(2) {
            let compare = format!("dpkg --compare-versions {} lt {} && echo older", pair[0], pair[1]);
            assert_eq!(sh(&std::env::temp_dir(), &compare), "older");
        }
    }
}
