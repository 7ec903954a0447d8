# Shows whether a test command uses compiled code. It destroys files, so it runs in a tree that is thrown away.
# shellcheck shell=sh disable=SC2154
tripwires=$HOME/.cache/atesor-tripwires

elf_files() {
    find "$top" /usr/local -type f \( -perm -u+x -o -name '*.so' -o -name '*.so.*' \) ! -path '*/.git/*' |
        while IFS= read -r file; do
            case $(head -c 4 "$file" | tr -d '\0') in ?ELF) printf '%s\n' "$file" ;; esac
        done
}

# Each program, library and compiler becomes a script that leaves a mark and fails.
set_tripwires() {
    mkdir -p "$tripwires/bin"
    printf '#!/bin/sh\n: >%s/tripped\nexit 1\n' "$tripwires" >"$tripwires/script"
    chmod +x "$tripwires/script"
    elf_files | while IFS= read -r file; do
        touch -r "$file" "$tripwires/script"
        cp -pf "$tripwires/script" "$file" || : >"$tripwires/tripped"
    done
    for compiler in cc c++ gcc g++ clang clang++ go cargo rustc; do
        cp "$tripwires/script" "$tripwires/bin/$compiler"
    done
    export PATH="$tripwires/bin:$PATH"
}

# A compiler that is called by its path leaves a new ELF file.
report_tripwires() {
    [ -e "$tripwires/tripped" ] || [ -n "$(elf_files)" ] || echo untouched
}
