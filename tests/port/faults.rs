//! Kills, full disks and crowds: the next run works, and nothing stored is lost.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::unistd::geteuid;

use crate::processes::start;
use crate::support::{HELLO, Home, Run, shared_cache};
use crate::{hello_port, package};

const NOBODY: u32 = 65534;

/// Someone with no image yet, and no privileges: run by root, the tests switch to `nobody`.
struct NewUser(tempfile::TempDir);

impl NewUser {
    fn new() -> Self {
        hello_port();
        let user = Self(tempfile::tempdir_in("/var/tmp").unwrap());
        fs::copy(env!("CARGO_BIN_EXE_atesor"), user.path().join("atesor")).unwrap();
        let script = r#"mkdir -p cache/debian/indexes; cd "$1"/debian/indexes; cp -p *.release *[0-9] "$OLDPWD"/cache/debian/indexes
                        [ "$(id -u)" != 0 ] || chown -R 65534:65534 "$OLDPWD""#;
        Run::of(Command::new("sh").args(["-ec", script, "sh"]).arg(shared_cache()).current_dir(user.path())).expect(0);
        user
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, recipe: &str, program: &str) {
        let folder = self.path().join(name);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("Makefile"), format!("all:\n\t{recipe}\n")).unwrap();
        fs::write(folder.join("hello.c"), program).unwrap();
    }

    fn start(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new(self.path().join("atesor"));
        command.args(arguments).current_dir(self.path()).env_remove("ATESOR_WORKSPACE");
        command.env("HOME", self.path()).env("ATESOR_HOME", self.path()).env("ATESOR_CACHE", self.path().join("cache"));
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        start(command.env("ATESOR_ENGINE", "embedded"))
    }

    fn run(&self, arguments: &[&str]) -> Run {
        Run::from(self.start(arguments).wait_with_output().unwrap()).expect(0)
    }

    /// Sends SIGKILL once `is_time`. False if it had ended by then, which it must do in success.
    fn kill(&self, arguments: &[&str], is_time: impl Fn(Duration) -> bool) -> bool {
        let (started, mut child) = (Instant::now(), self.start(arguments));
        while child.try_wait().unwrap().is_none() && !is_time(started.elapsed()) {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        let was_killed = output.status.signal().is_some();
        if !was_killed {
            Run::from(output).expect(0);
        }
        was_killed
    }
}

/// One test, because a first set-up is slow.
#[test]
fn an_ordinary_user_recovers_from_twenty_kills() {
    let (user, mut random) = (NewUser::new(), fastrand::Rng::with_seed(64));
    let mut kills = 0;
    for _ in 0..8 {
        let moment = Duration::from_millis(random.u64(50..3000));
        kills += u32::from(user.kill(&["setup"], |elapsed| elapsed > moment));
    }
    assert!(kills > 0);

    // Other ids and folders of the image are what a rootless sandbox trips over.
    let awkward = "$(CC) -o hello hello.c\n\tchown 12:34 hello\n\ttar cf a.tar --owner=77 hello && tar xf a.tar\n\t\
                   mv /usr/share/perl /usr/share/moved\n\tmkdir -p locked/in && chmod 500 locked";
    user.write("kept", awkward, HELLO);
    assert_eq!(user.run(&["port", "kept", "--json"]).artifact_paths(), ["hello"]);

    let headers = ["zlib.h", "bzlib.h", "lzma.h", "expat.h", "yaml.h", "lz4.h", "zstd.h", "popt.h"];
    let data = user.path().join("data");
    let unreadable = || {
        let files = walkdir::WalkDir::new(&data).into_iter().flatten();
        files.filter(|file| file.file_name().to_string_lossy().contains(".unreadable-")).count()
    };
    let mut usual = Duration::from_secs(1);
    for round in 0..200 {
        // A new header makes it install a package, and a new comment misses the recipe cache.
        let header = headers[(round / 2).min(headers.len() - 1)];
        user.write("victim", "$(CC) -o hello hello.c", &format!("#include <{header}>\n{HELLO}// {round}\n"));
        let (moment, recipe) = (usual.mul_f64(random.f64()), user.path().join("workspace/output/victim_recipe.json"));
        let _ = fs::remove_file(&recipe);
        // The cache is written just after the recipe, in too short a time to hit by chance.
        let is_time = |elapsed| if round % 4 == 3 { recipe.exists() } else { elapsed > moment };
        kills += u32::from(user.kill(&["port", "victim"], is_time));

        let started = Instant::now();
        let next = user.run(&["port", "victim", "--json"]);
        assert_eq!(next.artifact_paths(), ["hello"]);
        assert_eq!(unreadable(), 0, "{}", next.stderr);
        usual = if next.json()["cache_hit"] == true { usual } else { started.elapsed() };
        if kills >= 20 {
            break;
        }
    }
    assert_eq!(kills, 20);
    assert_eq!(user.run(&["port", "kept", "--json"]).json()["cache_hit"], true);
    // What a torn write would have left.
    fs::write(data.join("recipe_cache.json"), "{").unwrap();
    user.run(&["port", "kept"]);
    assert_eq!(unreadable(), 1);

    let exists = |path: &str| user.path().join(path).exists();
    assert!(exists("workspace/repos/kept") && exists("cache/layers"));
    user.run(&["clean", "--all"]);
    assert!(!exists("workspace/repos/kept") && !exists("cache/layers") && exists("workspace/output/kept_recipe.sh"));
}

#[test]
fn eight_ports_share_one_cache_though_two_have_folders_of_one_name() {
    let home = Home::new();
    let sources: Vec<_> = ["a", "b", "c", "d", "e", "f", "one/twin", "two/twin"]
        .iter()
        .enumerate()
        .map(|(number, folder)| {
            let program = format!("#include <{}>\n{HELLO}", ["zlib.h", "expat.h"][number % 2]);
            let makefile = format!("all:\n\t$(CC) -o program{number} hello.c\n");
            home.source(folder, &[("hello.c", program), ("Makefile", makefile)])
        })
        .collect();
    let ports: Vec<_> = sources.iter().map(|source| start(&mut home.command(&["port", source, "--json"]))).collect();
    for (number, port) in ports.into_iter().enumerate() {
        assert_eq!(
            Run::from(port.wait_with_output().unwrap()).expect(0).artifact_paths(),
            [format!("program{number}")]
        );
    }
    for (number, source) in sources.iter().enumerate() {
        let again = home.port(source, &[]).expect(0);
        assert_eq!(again.artifact_paths(), [format!("program{number}")]);
        assert_eq!(again.json()["cache_hit"], true, "{source}");
    }
}

/// Runs `script` with a file system of 4 MiB at `folder`, in namespaces of its own. `$0` is atesor.
fn on_a_small_disk(home: &Home, folder: &str, script: &str) -> Run {
    in_namespaces(home, &format!("mkdir -p {folder}; mount -t tmpfs -o size=4m small {folder} || exit\n{script}"))
}

fn in_namespaces(home: &Home, script: &str) -> Run {
    let atesor = home.command(&[]);
    let mut command = Command::new("unshare");
    command.envs(atesor.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(home.path());
    Run::of(command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(atesor.get_program()))
}

#[test]
fn a_full_disk_is_named_and_the_next_run_works() {
    let home = hello_port();
    package(&home, "big", "head -c 9000000 /dev/zero >filler && $(CC) -o hello hello.c");
    let said = |file: &str| fs::read_to_string(home.path().join(file)).unwrap();
    let assert_names_the_disk = |file: &str| {
        let json: serde_json::Value = serde_json::from_str(&said(file)).unwrap();
        assert!(json["reason"].as_str().unwrap().contains("space") && json["hint"].is_string(), "{json}");
    };

    let script = r#"! "$0" port sources/big --workspace small --json >full &&
                    mount -o remount,size=64m small && "$0" port sources/big --workspace small"#;
    on_a_small_disk(&home, "small", script).expect(0);
    assert_names_the_disk("full");

    on_a_small_disk(&home, "small", r#"ATESOR_CACHE=small "$0" port sources/hello --force --json >full"#).expect(1);
    assert_names_the_disk("full");

    // With no room for the recipe cache, the port stands and the old entries stay.
    let script = r#""$0" port sources/hello && ! cat /dev/zero >data/filler &&
                    "$0" port sources/big && "$0" port sources/hello --json >again"#;
    assert!(on_a_small_disk(&home, "data", script).expect(0).stderr.contains("not added to the recipe cache"));
    assert!(said("again").contains(r#""cache_hit": true"#));
}

#[test]
fn a_build_is_stopped_before_it_takes_the_last_of_the_disk() {
    let home = Home::new();
    package(&home, "big", "head -c $$(($$(stat -f -c '%a * %S' .) * 15 / 16)) /dev/zero >filler && sleep 600");
    let script =
        r#"mount -o remount,size=32m small && "$0" port sources/big --workspace small --command-timeout 100 --json"#;
    let json = on_a_small_disk(&home, "small", script).expect(1).json();
    assert!(json["error_category"] == "DISK_SPACE" && json["hint"].as_str().unwrap().contains("disk"), "{json}");
}

#[test]
fn a_host_that_cannot_start_a_sandbox_is_told_the_cure_before_any_image_is_built() {
    let home = Home::new();
    package(&home, "hello", "$(CC) -o hello hello.c");
    // The limit is that of the test's own namespace.
    let refusing = "echo 0 >/proc/sys/user/max_user_namespaces && ATESOR_CACHE=empty";
    for (command, cure) in [
        (r#""$0" port sources/hello"#, "sudo sysctl -w user.max_user_namespaces="),
        (r#""$0" setup"#, "sudo sysctl -w user.max_user_namespaces="),
        (r#"setarch --uname-2.6 "$0" port sources/hello"#, "Boot a newer kernel"),
    ] {
        let json = in_namespaces(&home, &format!("{refusing} {command} --json")).expect(1).json();
        assert!(json["hint"].as_str().unwrap().contains(cure), "{json}");
        assert!(home.path().join("empty").exists() && !home.path().join("empty/layers").exists());
    }
}
