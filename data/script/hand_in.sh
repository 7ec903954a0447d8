# fetch_file URL SHA256: into the folder from which the build's downloads are answered.
fetch_file() {
    mkdir -p .atesor-downloads
    if [ ! -f ".atesor-downloads/$2" ]; then
        need ca-certificates
        rm -f "$scratch/download"
        download "$1" "$scratch/download"
        mv "$scratch/download" ".atesor-downloads/$2"
    fi
    [ "$(sha256sum <".atesor-downloads/$2")" != "$2  -" ] || return 0
    rm ".atesor-downloads/$2"
    fail "$1 has changed: its SHA-256 is not $2"
}

# fetch_checkout URL COMMIT NAME [flat|recursive PATHSPEC...]: likewise, as a tar file, and with none of the user's
# credentials. The last arguments choose its submodules.
# shellcheck disable=SC2034
fetch_checkout() {
    repository=$1 revision=$2 saved=.atesor-downloads/$3 && shift 3
    mkdir -p .atesor-downloads
    [ ! -f "$saved" ] || return 0
    need git ca-certificates
    named='' git=anonymous_git
    clone "$repository" "$revision" "$scratch/checkout" || fail "cannot fetch commit $revision of $repository"
    submodules "$repository" "$scratch/checkout" "$@"
    tar -cf "$scratch/download" -C "$scratch/checkout" .
    mv "$scratch/download" "$saved"
}
