//! A private Python package index on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::support::{Home, Run};

struct Index(Child);

impl Drop for Index {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn pip_s_rules_choose_the_files_and_the_login_stays_on_the_host() {
    let home = Home::new();
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("../../fixtures/downloads/private_index.py")]).stdout(Stdio::piped());
    let mut index = Index(python.spawn().unwrap());
    let port = BufReader::new(index.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    // The build tools come from the usual index.
    let settings =
        format!("[global]\n    timeout = 60\n    extra-index-url = http://me:hunter2@127.0.0.1:{port}/simple\n");
    let folder = home.source("settings", &[("pip.conf", settings)]);
    let mut port = home.command(&["port", "pypi:private-module", "--json", "--skip", "complete,tests,same,replay"]);
    let run = Run::of(port.env("VIRTUAL_ENV", &folder).env_remove("PIP_EXTRA_INDEX_URL")).expect(0);

    assert!(run.json()["wheel"].as_str().unwrap().contains("private_module-1-"));
    assert!(run.file("recipe").contains("build/private_helper-1.tar.gz#"));
    assert!(!run.stdout.contains("hunter2") && !run.stderr.contains("hunter2"));
    let search = Run::of(Command::new("grep").args(["-rl", "hunter2"]).arg(home.path()));
    assert_eq!(search.stdout, format!("{folder}/pip.conf\n"));
}
