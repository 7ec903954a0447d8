# Applies the patch on standard input, unless it is applied already. The files named all get one new
# time, so that make regenerates what is made from them, and not one of them from another.
apply_patch() {
    while IFS= read -r line; do printf '%b\n' "$line"; done >"$scratch/patch"
    if [ "$(checksum "$@")" = "$(cat .atesor-patched 2>/dev/null)" ]; then return; fi
    # A change of modes alone applies in both directions.
    if grep -aq '^@@ ' "$scratch/patch" &&
        patch -p1 --reverse --force --fuzz=0 --dry-run <"$scratch/patch" >/dev/null 2>&1; then return; fi
    patch -p1 --force --fuzz=0 --no-backup-if-mismatch <"$scratch/patch" ||
        fail "the patch does not apply: $PWD is not the source that this recipe was made for"
    for file in "$@"; do
        touch -c -r "$scratch/patch" "./$file"
        if [ -d "$scratch/times/$file" ]; then touch -c -r "$scratch/times/$file" "./$file"; fi
    done
    checksum "$@" >.atesor-patched
}

checksum() {
    cat -- "$scratch/patch" "$@" 2>/dev/null | sha256sum
}
