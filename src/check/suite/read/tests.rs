use super::super::outcomes::Outcomes;
use super::outcomes;
use crate::backend::systems::testing::RecordFormat;
use crate::sandbox::Output;

/// Each test with the first letter of its outcome, and each other error after `E`.
fn listed(Outcomes { tests, errors, .. }: &Outcomes) -> String {
    let tests = tests.iter().map(|(name, test)| format!("{} {name}", &format!("{:?}", test.outcome)[..1]));
    Vec::from_iter(tests.chain(errors.iter().map(|error| format!("E {error}")))).join(", ")
}

fn read(code: i32, log: &str, records: Option<(RecordFormat, &str)>) -> String {
    listed(&outcomes(&Output { code, log: log.to_owned(), ..Output::default() }, records))
}

#[test]
fn result_lines_are_read_from_a_log() {
    let rows = [
        (8, "1/2 Test #1: a ....   Passed    0.01 sec\n2/2 Test #2: z b ...***Failed    0.00 sec", "P a, F z b"),
        (8, "1/1 Test #1: z ....Subprocess aborted***Exception:   0.01 sec", "C z"),
        (0, "1/2 Test #1: a ..***Skipped   0.00 sec\n2/2 Test #2: b ..***Not Run (Disabled)   0.00 sec", "S a, S b"),
        (1, "1/2 p:a        OK       0.01s\n2/2 p:z        FAIL     0.02s   exit status 1", "P p:a, F p:z"),
        (1, "1/1 z   FAIL   0.02s   killed by signal 11 SIGSEGV", "C z"),
        (
            2,
            "PASS: a\nXFAIL: b\nSKIP: c\nFAIL: z.sh\n# FAIL:  1\nmake[2]: *** [Makefile:9: check-TESTS] Error 1",
            "P a, P b, S c, F z.sh",
        ),
        (1, "ok 1 - a\nok 2 # SKIP no network\nnot ok 3 - z\nnot ok 4 # TODO", "P 1 - a, S 2, F 3 - z, S 4"),
        (
            1,
            "[       OK ] A.a (0 ms)\n[  FAILED  ] A.z, where x = 1 (2 ms)\n[  FAILED  ] A.z, where x = 1",
            "P A.a, F A.z",
        ),
        (1, "PASS   : A::a()\nFAIL!  : A::z(row 1) Compared values are not the same", "P A::a(), F A::z(row 1)"),
        (1, "PASS: a\nFAIL: a\nPASS: on-x86_64", "F a, P a (2), P on-CPU"),
        (1, "--- PASS: TestA (0.00s)\n--- FAIL: TestZ (0.00s)\nFAIL\nFAIL\ta/b\t0.1s", "P a/b TestA, F a/b TestZ"),
        (0, "?   \ta\t[no test files]\nok  \ta/b\t0.1s\nok  \ta/c\t0.1s [no tests to run]", "P a/b tests"),
        (0, "sum ok\nproduct: FAILED\n0 tests failed", "E product: FAILED"),
        (0, "cc -Werror -o fail fail.c\nfailures: 0\nall well", ""),
        (2, "PASS: a\nmake[1]: *** [Makefile:3: more] Error 1", "P a, E make_: *** [Makefile:3: more] Error 1"),
        (2, "PASS: a\nFAIL: b\nmake: *** [Makefile:3: check] Segmentation fault", "P a, F b, E Segmentation fault"),
        (3, "", "E exit code 3"),
    ];
    for (code, log, expected) in rows {
        assert_eq!(read(code, log, None), expected, "{log}");
    }
}

#[test]
fn result_files_are_read_and_the_log_adds_what_failed_inside_a_test() {
    let junit = r#"<testcase name="a&lt;b" classname="a&lt;b" time="0.1" status="run">
        <testcase name="skip" classname="skip" time="0.1" status="notrun">
        <skipped message="SKIP_RETURN_CODE=77"/>
        <testcase name="absent" classname="absent" time="0" status="notrun">
        <skipped message="Unable to find executable"/>
        <testcase name="off" classname="off" time="0" status="disabled">
        <testcase name="segv" classname="segv" time="0.1" status="fail">"#;
    let log =
        "5/5 Test #5: segv ....***Exception: SegFault  0.00 sec\n[  FAILED  ] A.z (0 ms)\n[       OK ] A.a (0 ms)";
    assert_eq!(read(8, log, Some((RecordFormat::Ctest, junit))), "P a<b, F absent, S off, C segv, S skip, E A.z");

    let json = r#"{"name": "a", "result": "OK", "returncode": 0}
        {"name": "b", "result": "SKIP", "returncode": 77}
        {"name": "c", "result": "FAIL", "returncode": -11}
        {"name": "d", "result": "TIMEOUT", "returncode": -15}"#;
    assert_eq!(read(2, "", Some((RecordFormat::Meson, json))), "P a, S b, C c, F d");

    let trs = "./t/a.trs::test-result: PASS\n./u/a.trs::test-result: FAIL\n./t/tap.trs::test-result: SKIP\n\
               ./t/tap.trs::test-result: XPASS\n./u/a.log:FAIL a.test (exit status: 139)\n";
    assert_eq!(read(2, "FAIL: a.test", Some((RecordFormat::Automake, trs))), "P t/a, S t/tap 1, F t/tap 2, C u/a");
}

#[test]
fn go_events_name_the_test_that_crashed() {
    let events = [
        ("run", "a", "TestA"),
        ("fail", "a", "TestA"),
        ("run", "a", "TestB"),
        ("fail", "a", ""),
        ("skip", "b", "TestC/one"),
        ("pass", "b", "TestC"),
        ("pass", "b", "Example"),
        ("pass", "b", ""),
        ("fail", "c", ""),
    ];
    let json = events.map(|(action, package, test)| {
        serde_json::json!({"Action": action, "Package": package, "Test": test}).to_string()
    });
    assert_eq!(
        read(1, "", Some((RecordFormat::GoJson, &json.join("\n")))),
        "F a TestA, C a TestB, P b Example, S b TestC, S b TestC/one, E a crashed, E c ran no test"
    );
}

#[test]
fn each_rust_test_binary_is_read_by_itself() {
    let log = "     Running unittests src/lib.rs (/t/deps/p-0123456789abcdef)\n\nrunning 4 tests\ntest a ... ok\n\
        test b ... FAILED\ntest c ... ignored, slow\ntest d ... hello\nok\n\nfailures:\n\n---- b stdout ----\ntest quoted ... ok\n\n\
        failures:\n    b\n\ntest result: FAILED. 2 passed\n\nerror: test failed, to rerun pass `--lib`\n     \
        Running tests/t.rs (/t/deps/t-0123456789abcdef)\n\nrunning 2 tests\n\
        test a ... error: test failed, to rerun pass `--test t`\n     \
        Running tests/own.rs (/t/deps/own-0123456789abcdef)\nfine\n   \
        Doc-tests p\n\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\n\ntest result: ok. 1 passed\n";
    assert_eq!(
        read(101, log, None),
        "P own tests/own.rs: main, P p doc tests: src/lib.rs - f, P p src/lib.rs: a, F p src/lib.rs: b, S p src/lib.rs: c, \
         P p src/lib.rs: d, C t tests/t.rs: a, E t tests/t.rs crashed"
    );
}
