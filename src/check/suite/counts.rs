//! `Counts`: what became of a package's tests, in numbers.

use crate::check::finding::count;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// A command that passes and names no tests counts as one.
    pub passed: usize,
    pub fail_on_twin: usize,
    pub fail_under_qemu: usize,
    pub flaky: usize,
}

impl Counts {
    /// For the closing line: "212 tests passed, 8 fail on x86-64 too". None unless a test passed.
    pub fn words(&self, twin: &str) -> Option<String> {
        let others = [
            (self.fail_on_twin, format!("fail on {twin} too")),
            (self.fail_under_qemu, "fail under QEMU on any CPU".to_owned()),
            (self.flaky, "failed only once".to_owned()),
        ];
        let others = others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!(", {number} {what}"));
        (self.passed > 0).then(|| format!("{} passed{}", count(self.passed, "test"), String::from_iter(others)))
    }
}
