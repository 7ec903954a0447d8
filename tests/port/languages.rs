//! Go and Rust, with the host's compilers.

use serde_json::json;

use crate::support::Home;

#[test]
fn a_go_workspace_with_cgo_and_a_newer_go_line() {
    let home = Home::new();
    let zipped = "package main\n\n// #cgo pkg-config: zlib\n// #include <zlib.h>\nimport \"C\"\n\nimport \"a.example/lib\"\n\nfunc main() { println(lib.Word, C.compressBound(0)) }\n";
    let files = [
        ("go.work", "go 1.25\n\nuse (\n\t./app\n\t./lib\n)\n"),
        ("app/go.mod", "module a.example/app\n\ngo 1.25\n"),
        ("app/cmd/zipped/main.go", zipped),
        ("app/cmd/plain/main.go", "package main\n\nfunc main() {}\n"),
        ("lib/go.mod", "module a.example/lib\n\ngo 1.21\n"),
        ("lib/lib.go", "package lib\n\nconst Word = \"bound\"\n"),
    ];
    let run = home.port(&home.source("pair", &files), &["--require", "runs"]).expect(0);
    assert_eq!(run.artifact_paths(), ["bin/plain", "bin/zipped"]);
    assert_eq!(run.json()["accelerated"], true);
    assert!(
        run.file("recipe").contains("golang-1.25-go/trixie-backports") && run.file("recipe").contains("zlib1g-dev")
    );
    assert_eq!(home.shell("pair", "bin/zipped 2>&1"), "bound 13\n");
}

#[test]
fn a_rust_workspace_with_a_crate_a_build_script_and_a_proc_macro() {
    let home = Home::new();
    let manifest = "[package]\nname = \"answer\"\nversion = \"1.0.0\"\nedition = \"2021\"\n\
                    [dependencies]\nitoa = \"1\"\nword = { path = \"word\" }\n[workspace]\n";
    let script = "fn main() { println!(\"cargo:rustc-env=BUILT_FOR={}\", std::env::var(\"CARGO_CFG_TARGET_ARCH\").unwrap()); }\n";
    let main = "fn main() { println!(\"{} {}\", env!(\"BUILT_FOR\"), itoa::Buffer::new().format(word::answer!())); }\n\
                #[test]\nfn is_riscv64() { assert_eq!(std::env::consts::ARCH, \"riscv64\"); }\n";
    let files = [
        ("Cargo.toml", manifest),
        ("build.rs", script),
        ("src/main.rs", main),
        (
            "word/Cargo.toml",
            "[package]\nname = \"word\"\nversion = \"1.0.0\"\nedition = \"2021\"\n[lib]\nproc-macro = true\n",
        ),
        (
            "word/src/lib.rs",
            "use proc_macro::TokenStream;\n#[proc_macro]\npub fn answer(_: TokenStream) -> TokenStream { \"42\".parse().unwrap() }\n",
        ),
    ];
    let run = home.port(&home.source("answer", &files), &["--require", "runs,tests,replay"]).expect(0);
    assert_eq!(run.artifact_paths(), ["target/release/answer"]);
    assert_eq!((&run.json()["accelerated"], &run.json()["checks"]["tests"]), (&json!(true), &json!("passed")));
    assert_eq!(home.shell("answer", "target/release/answer"), "riscv64 42\n");
}

#[test]
fn a_library_is_verified_by_its_tests_and_its_lock_file_joins_the_patch() {
    let home = Home::new();
    let files = [
        ("Cargo.toml", "[package]\nname = \"sum\"\nversion = \"1.1.0\"\nedition = \"2021\"\n[workspace]\n"),
        ("Cargo.lock", "version = 3\n\n[[package]]\nname = \"sum\"\nversion = \"1.0.0\"\n"),
        (
            "src/lib.rs",
            "#[inline(never)]\npub fn add(a: u32) -> u32 { a + 1 }\npub fn sub(a: u32) -> u32 { a - 1 }\n#[test]\nfn adds() { assert_eq!(add(std::hint::black_box(1)), 2); }\n",
        ),
    ];
    let source = home.source("sum", &files);
    let run = home.port(&source, &["--skip", "host"]).expect(0);
    assert_eq!(
        [&run.json()["evidence"], &run.json()["checks"]["replay"]],
        ["1 test passed; 50% of its functions ran", "passed"]
    );
    assert!(run.file("patch").contains("+version = \"1.1.0\""));
    home.port(&source, &["--skip", "tests", "--force"]).expect(3);
}
