use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use super::{Checkout, HandEdits};
use crate::config::Folders;
use crate::source::fixture::sh;
use crate::state::Edits;

const BUILD: &str = r"echo built > conf.h; rm spare; echo 1 > version.h; printf '\177ELF1' > prog";

struct Port {
    dir: TempDir,
    folders: Folders,
    checkout: Checkout,
}

impl Port {
    /// Its build rewrote one source file, deleted another and generated two more.
    fn built(edits: &Edits) -> Self {
        let dir = tempdir().unwrap();
        let folders = Folders { workspace: dir.path().into(), data: PathBuf::new(), cache: PathBuf::new() };
        sh(
            dir.path(),
            r"mkdir -p .cache/a/pristine/.git/refs logs; cd .cache/a/pristine; printf '\177ELF1' > blob
            for file in main.c old.c conf.h conf.h.in spare run link.h; do echo $file > $file; done; touch -d @7 *",
        );
        let port = Self { checkout: Checkout::of(&folders, "a"), folders, dir };
        port.build(edits, BUILD);
        port
    }

    fn build(&self, edits: &Edits, steps: &str) {
        self.checkout.begin_build().unwrap();
        self.checkout.lay_out(edits).unwrap();
        self.sh(steps);
        self.checkout.end_build(true).unwrap();
    }

    fn sh(&self, script: &str) -> String {
        sh(self.checkout.tree(), script)
    }

    fn keep(&self, edit: &str) -> PathBuf {
        self.sh(edit);
        self.checkout.keep_edits(&self.folders).unwrap().unwrap()
    }

    fn next_run(&mut self) {
        self.checkout = Checkout::of(&self.folders, "a");
    }

    fn saved(&self) -> String {
        sh(self.dir.path(), "echo $(grep -h '^+[a-z]' output/*.patch)")
    }
}

fn edits(files: &[(&str, &str)]) -> Edits {
    files.iter().map(|(path, text)| ((*path).to_owned(), Some((*text).into()))).collect()
}

#[test]
fn every_kind_of_edit_comes_back_from_the_patch() {
    let port = Port::built(&Edits::new());
    port.sh("echo 1 > version.h; echo built > conf.h; touch main.c .git/index; rm prog");
    assert_eq!(port.checkout.keep_edits(&port.folders).unwrap(), None);

    let edit = r"echo MAIN.C > main.c; touch -d @7 main.c; rm old.c; chmod +x run; ln -sf run link.h
        mkdir new; printf 'a\0b' > 'new/my data'; touch empty; echo 2 > version.h
        echo 'void main() {}' > source.d; echo notes > notes.a; printf '\177ELF2' > blob";
    let patch = port.keep(edit);
    sh(port.dir.path(), &format!("cp -a .cache/a/pristine wanted; cd wanted; {edit}"));
    for apply in ["patch -p1 <", "git apply"] {
        let script = format!("rm -rf got; cp -a .cache/a/pristine got; cd got; {apply} {}", patch.display());
        sh(port.dir.path(), &format!("{script} && test -x run && diff -r --no-dereference . ../wanted"));
    }
}

#[test]
fn build_outputs_are_saved_beside_the_patch() {
    let port = Port::built(&Edits::new());
    let tar = port.keep(
        r"printf '\177ELF2' > prog; echo '!<arch>' > lib.a; echo 'main.o: main.c' > main.d; mkdir out; touch out/CMakeCache.txt",
    );
    assert_eq!(port.sh(&format!("echo $(tar tf {})", tar.display())), "lib.a main.d out/CMakeCache.txt prog");
    assert_eq!(port.keep("true"), tar);
    let patch = port.keep("echo mine > main.c");
    assert!(patch.with_extension("tar").exists() && port.saved() == "+mine");
}

#[test]
fn a_saved_patch_is_never_overwritten() {
    let port = Port::built(&Edits::new());
    let [first, same, second] = ["echo one > main.c", "true", "echo two > main.c"].map(|edit| port.keep(edit));
    assert!(first == same && first != second);
    assert_eq!(port.saved(), "+one +two");
}

#[test]
fn a_later_patch_holds_the_earlier_edits_too() {
    let mut port = Port::built(&Edits::new());
    port.checkout.set_users_files(vec!["main.c".to_owned()]);
    port.build(&edits(&[("main.c", "first\n"), ("run", "repair\n")]), BUILD);
    port.next_run();
    assert!(!port.checkout.has_edits());
    port.keep("echo second > old.c");
    assert_eq!(port.saved(), "+first +second");
}

#[test]
fn a_tree_with_what_no_patch_holds_is_kept_whole() {
    for edit in ["echo 1 > .git/refs/stash", "truncate -s 17M big"] {
        let port = Port::built(&Edits::new());
        assert!(port.keep(edit).join("version.h").exists() && !port.checkout.tree().exists(), "{edit}");
    }
}

#[test]
fn with_the_record_of_an_earlier_release_the_edits_are_what_is_newer_than_the_log() {
    let port = Port::built(&Edits::new());
    sh(
        port.dir.path(),
        r#"echo '{"spare": "absent"}' > .cache/a/tree.json; touch -d 2001-01-01 repos/a repos/a/*
        touch -d 2002-01-01 logs/agent_a.log"#,
    );
    assert!(!port.checkout.has_edits());
    port.keep("echo mine >> main.c");
    assert_eq!(port.saved(), "+mine");
}

#[test]
fn an_edit_between_two_builds_is_saved_before_the_second() {
    let port = Port::built(&Edits::new());
    port.sh("echo mine > main.c");
    port.build(&Edits::new(), BUILD);
    assert!(fs::read_to_string(port.checkout.end_run().unwrap().unwrap()).unwrap().contains("+mine"));
}

#[test]
fn an_edit_during_a_build_is_saved_and_what_the_twin_also_writes_is_not() {
    let port = Port::built(&Edits::new());
    port.build(&Edits::new(), &format!("{BUILD}; echo rewritten > run; echo mine > main.c; echo new > new.c"));
    let folder = port.dir.path().join("twin");
    let twin = port.checkout.beside(&folder.join("tree"), &folder);
    twin.lay_out(&Edits::new()).unwrap();
    sh(twin.tree(), &format!("{BUILD}; echo other > run"));
    twin.end_build(true).unwrap();
    let warning = port.checkout.keep_doubtful(&port.folders).unwrap().unwrap();
    assert!(warning.starts_with("main.c, new.c changed while the build ran"), "{warning}");
    assert_eq!(port.saved(), "+mine +new");
}

#[test]
fn what_a_killed_build_left_is_not_taken_for_edits() {
    let ours = edits(&[("main.c", "first\n")]);
    let mut port = Port::built(&ours);
    port.checkout.begin_build().unwrap();
    port.checkout.lay_out(&ours).unwrap();
    port.sh("echo half > old.c; rm run; : > main.o");
    port.next_run();
    assert!(port.checkout.recover(&port.folders).unwrap().unwrap().contains("old.c"));
    let HandEdits { edits, taken, .. } = port.checkout.hand_edits(ours.clone()).unwrap();
    assert_eq!((edits, taken, port.saved()), (ours, vec![], "+half".to_owned()));
}

#[test]
fn a_tree_that_cannot_be_laid_out_leaves_the_old_one() {
    let port = Port::built(&Edits::new());
    assert!(port.checkout.lay_out(&edits(&[("main.c/below", "")])).is_err());
    assert_eq!(port.sh("cat version.h"), "1");
}

#[test]
fn resume_takes_source_and_modes_and_not_what_a_build_or_an_editor_left() {
    let ours = edits(&[("main.c", "ours\n"), ("link.h", "ours\n"), ("added.h", "ours\n")]);
    let mut port = Port::built(&ours);
    port.sh(r"echo mine >>main.c; echo link.h >link.h; rm old.c added.h; echo new >rv.d; chmod +x run
        printf '\177ELF2' > blob; for file in version.h main.c~ test.log; do echo 2 >$file; done");
    let HandEdits { edits: now, taken, left_out } = port.checkout.hand_edits(ours).unwrap();
    let mut wanted = edits(&[("main.c", "ours\nmine\n"), ("run", "run\n"), ("rv.d", "new\n")]);
    wanted.insert("old.c".to_owned(), None);
    assert_eq!(now, wanted);
    assert_eq!(taken, ["added.h", "link.h", "main.c", "old.c", "run", "rv.d"]);
    assert_eq!(left_out, ["blob", "main.c~", "test.log", "version.h"]);

    let patch = port.checkout.patch(&now).unwrap();
    port.next_run();
    port.build(&port.checkout.edits_of(&patch).unwrap(), "test -x run");
}

#[test]
fn an_edited_input_is_newer_than_what_was_generated_from_it() {
    let port = Port::built(&Edits::new());
    let edited = edits(&[("conf.h.in", "new\n"), ("main.c", "new\n")]);
    port.build(&edited, "test conf.h.in -nt conf.h; test ! conf.h.in -nt main.c; test ! main.c -nt conf.h.in");
}
