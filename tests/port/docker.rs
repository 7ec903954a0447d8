//! What only the Docker engine does.

use std::fs;
use std::process::Command;

use crate::support::{Home, Run};
use crate::{BUILD_ONLY, package};

const ENTRIES: &str = "/proc/sys/fs/binfmt_misc";
const RISCV64: &str = r"M:18:\xf3\x00:";

fn shell(script: &str) -> String {
    Run::of(Command::new("sh").args(["-ec", script])).expect(0).stdout
}

/// A host-wide binfmt entry. The newest wins, so it hides the one that works until it is dropped.
struct Entry;

impl Entry {
    fn write(file: &str, text: &str) {
        let sudo = if nix::unistd::geteuid().is_root() { "" } else { "sudo" };
        shell(&format!("printf %s '{text}' | {sudo} tee {ENTRIES}/{file}"));
    }

    fn new(interpreter: &str, flags: &str) -> Self {
        Self::write("register", &format!(":atesor-test:{RISCV64}:{interpreter}:{flags}"));
        Self
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        Self::write("atesor-test", "-1");
    }
}

#[test]
#[ignore = "run alone, by .ci/test, under `.ci/engine docker`"]
fn alone_a_wrong_binfmt_entry_is_explained_before_the_build() {
    let home = Home::new();
    let source = package(&home, "hello", "$(CC) -o hello hello.c");
    let refused = |cause: &str| {
        let run = home.port(&source, &["--force"]).expect(1);
        let json = run.json();
        assert!(json["reason"].as_str().unwrap().contains(cause), "{json}");
        assert!(json["hint"].as_str().unwrap().ends_with("setup --register-binfmt"), "{json}");
        assert!(!run.file("log").contains("cc -o hello"));
    };
    let old = home.path().join("old");
    fs::write(
        old.with_extension("c"),
        "#include <stdio.h>\nint main(void) { puts(\"qemu-riscv64 version 7.2.0\"); }\n",
    )
    .unwrap();
    let old = old.to_str().unwrap();
    shell(&format!("cc -static -o {old} {old}.c"));
    for (flags, cause) in [("", "lacks the F flag"), ("F", "QEMU 7.2.0; builds need 8.1")] {
        let _entry = Entry::new(old, flags);
        refused(cause);
    }

    // The machine may have an entry of its own, which a test must not remove. An interpreter that
    // is no program makes the kernel answer as it does with no entry.
    shell(&format!(": >{old}"));
    let _entry = Entry::new(old, "F");
    refused("no binfmt entry");
    assert_eq!(home.port(&source, &["--engine", "auto"]).expect(0).json()["engine"], "embedded");
}

#[test]
#[ignore = "run by .ci/test, under `.ci/engine docker`"]
fn auto_picks_a_daemon_that_answers_and_only_atesor_s_images_and_volumes_are_removed() {
    let home = Home::new();
    let source = package(&home, "hello", "$(CC) -o hello hello.c");
    assert_eq!(
        home.port(&source, &[&BUILD_ONLY[..], &["--engine", "auto"]].concat()).expect(0).json()["engine"],
        "docker"
    );
    assert!(shell("docker images --format '{{.Repository}}:{{.Tag}}'").contains("atesor-ai-sandbox-debian:latest"));

    // The user's own, under the same name.
    let hash = "0".repeat(32);
    shell(&format!(
        "tar -c -T /dev/null | docker import - mine; docker tag mine mine:trial; docker tag mine mine:{hash}
         docker volume create mine-downloads"
    ));
    let listing = || shell("docker images --format '{{.Tag}} {{.ID}}' mine | sort; docker volume ls -qf name=mine");
    let users = listing();
    home.port(&source, &[&BUILD_ONLY[..], &["--container", "mine", "--force"]].concat()).expect(0);
    assert!(listing().contains("-accelerated") && listing().matches("mine-downloads").count() == 2);
    let mut clean = home.command(&["--clean-image", "--container", "mine"]);
    Run::of(clean.env("ATESOR_CACHE", home.path().join("cache"))).expect(0);
    assert_eq!(listing(), users);
}

#[test]
fn a_daemon_that_does_not_answer_is_named() {
    let home = Home::new();
    let socket = format!("unix://{}/none.sock", home.path().display());
    let mut port = home.command(&["port", &package(&home, "hello", "true"), "--engine", "docker", "--json"]);
    let json = Run::of(port.env("DOCKER_HOST", &socket)).expect(1).json();
    assert!(json["reason"].as_str().unwrap().contains(&socket), "{json}");
}
