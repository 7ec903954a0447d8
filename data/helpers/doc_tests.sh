# Before Rust 1.89, cargo leaves out doc tests when it builds for another machine, as the accelerated one does.
# This turns on the unstable option for them in cargo and rustdoc only: rustc must see no change, or all is built again.
# shellcheck shell=sh
if grep -qs '^export RUSTC=.* RUSTDOC=' /usr/bin/cargo && cargo -Z help 2>&1 | grep -q doctest-xcompile; then
    doc_tests=$HOME/.cache/atesor-doc-tests
    mkdir -p "$doc_tests"
    if [ ! -e "$doc_tests/cargo" ]; then
        rustdoc=$(sed -n 's/^export RUSTC=.* RUSTDOC=//p' /usr/bin/cargo)
        printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec %s "$@"\n' "$rustdoc" >"$doc_tests/rustdoc"
        sed "s| RUSTDOC=.*| RUSTDOC=$doc_tests/rustdoc|" /usr/bin/cargo >"$doc_tests/cargo"
        chmod +x "$doc_tests/rustdoc" "$doc_tests/cargo"
    fi
    export PATH="$doc_tests:$PATH" CARGO_UNSTABLE_DOCTEST_XCOMPILE=true __CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS=nightly
fi
