//! Python packages. Their build tools come from the package index.

use crate::support::Home;

/// A package that does without its extension if that does not compile.
fn optional_extension(home: &Home, prelude: &str) -> String {
    let setup = "from setuptools import Extension, setup\n\
        setup(name='fast', version='1', packages=['fast'], ext_modules=[Extension('fast._c', ['c.c'], libraries=['bz2'], optional=True)])\n";
    let module = format!(
        "{prelude}\n#include <Python.h>\n#include <bzlib.h>\nstatic PyModuleDef module = {{PyModuleDef_HEAD_INIT, \"_c\"}};\n\
         PyMODINIT_FUNC PyInit__c(void) {{ return BZ2_bzlibVersion() ? PyModule_Create(&module) : NULL; }}\n"
    );
    let test = "import fast._c\n\ndef test_is_installed():\n    assert 'site-packages' in fast.__file__\n";
    home.source("fast", &[("setup.py", setup), ("c.c", &module), ("fast/__init__.py", ""), ("tests/test_it.py", test)])
}

#[test]
fn a_fallback_to_pure_python_is_repaired_and_the_installed_wheel_is_tested() {
    let home = Home::new();
    let source = optional_extension(&home, "");
    // It has no wheel on the index, and no package in Debian.
    std::fs::write(format!("{source}/pyproject.toml"), "[build-system]\nrequires = ['setuptools', 'ordereddict']\n")
        .unwrap();
    let run = home.port(&source, &["--require", "complete,runs,tests"]).expect(0);
    assert!(run.json()["evidence"].as_str().unwrap().starts_with("1 test passed"), "{}", run.stderr);
    let wheel = run.json()["wheel"].as_str().unwrap().to_owned();
    assert!(wheel.contains("manylinux") && wheel.ends_with("_riscv64.whl") && std::path::Path::new(&wheel).is_file());
    let recipe = run.file("recipe");
    assert!(recipe.contains("libbz2-dev") && recipe.contains("build/setuptools-"));
    assert!(recipe.contains("build/ordereddict-1.1.tar.gz#"));
}

#[test]
fn a_wheel_for_newer_cpus_is_not_tagged_for_all() {
    let home = Home::new();
    let flags = ["--isa=rva23", "--with=libbz2-dev", "--skip=same,complete,runs,tests,replay"];
    let wheel = home.port(&optional_extension(&home, ""), &flags).expect(0).json()["wheel"].take();
    let wheel = wheel.as_str().unwrap();
    assert!(wheel.contains("/wheels-rva23/") && wheel.ends_with("-linux_riscv64.whl"), "{wheel}");
    // auditwheel has still brought in the library.
    assert!(crate::steer::sh("/", &format!("unzip -l {wheel}")).contains("fast.libs/libbz2"));
}

#[test]
fn an_extension_that_only_x86_compiles_gives_no_wheel() {
    let home = Home::new();
    let run =
        home.port(&optional_extension(&home, "#ifdef __riscv\nint broken = ;\n#endif"), &crate::BUILD_ONLY).expect(1);
    assert!(run.json()["wheel"].is_null() && run.stdout.contains("expected expression"), "{}", run.stdout);
}

#[test]
fn a_pure_package_is_told_so() {
    let home = Home::new();
    let source = home.source("plain", &[("pyproject.toml", "[project]\nname = 'plain'\n"), ("plain.py", "")]);
    assert!(home.port(&source, &[]).expect(1).stdout.contains("pure Python"));
}
