# The files named will have their old times after the patch, so that make does not run Autotools again.
keep_times() {
    for file in "$@"; do
        if [ -f "$file" ]; then mkdir -p "$scratch/times/$file" && touch -r "./$file" "$scratch/times/$file"; fi
    done
}
