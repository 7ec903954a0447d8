# Collects QEMU's logs of a test suite, and the programs that the suite links, in /export.
# shellcheck shell=sh disable=SC2016,SC2154

# Succeeds if the files hold more than $1 MiB.
trace_exceeds() {
    trace_limit=$1 && shift
    [ "$(du -ckx "$@" 2>/dev/null | tail -n 1 | cut -f 1)" -gt $((trace_limit * 1024)) ]
}

# Packs the logs of the processes that have ended, or with "all" of every process. Of a block, only its address is kept.
pack_logs() {
    mkdir -p "$trace_logs.ended"
    for trace_log in "$trace_logs"/*; do
        if [ "$1" = all ] || [ ! -d "/proc/${trace_log##*/}" ]; then printf '%s\n' "$trace_log"; fi
    done | xargs -r sh -c 'mv "$@" "$0"' "$trace_logs.ended"
    trace_exceeds 256 /export/logs.* ||
        find "$trace_logs.ended" -type f -exec head -v -c 33554432 {} + | cut -d , -f 2 |
        gzip -1 >"$(mktemp /export/logs.XXXXXX)"
    rm -rf "$trace_logs.ended"
}

start_trace() {
    mkdir -p /export "$trace_logs" && chmod 1777 "$trace_logs"
    # Go deletes each test program after its run.
    cat >"$trace_logs.keep" <<'END'
#!/bin/sh
(
    unset QEMU_LOG QEMU_LOG_FILENAME
    [ "$(du -sk /export | cut -f 1)" -gt 1048576 ] || cp "$1" "$(mktemp /export/program.XXXXXX)"
) 2>/dev/null
exec "$@"
END
    chmod +x "$trace_logs.keep"
    export GOFLAGS="${GOFLAGS-} -exec=$trace_logs.keep"
    # In a subshell of its own, so that no `wait` of the tests waits for it.
    (
        (
            set +e
            while sleep 1 && mkdir "$trace_logs.lock"; do
                if trace_exceeds 32 "$trace_logs"; then
                    # A program that generates code can log without end.
                    find "$trace_logs" -type f -size +32768k -exec truncate -s 33554432 {} +
                    pack_logs ended
                fi
                rmdir "$trace_logs.lock"
            done
        ) </dev/null >/dev/null 2>&1 &
    )
}

finish_trace() {
    trace_tries=0
    until mkdir "$trace_logs.lock" || [ $((trace_tries += 1)) -gt 300 ]; do sleep 0.1; done
    pack_logs all
    # The script's own file is as old as this command.
    {
        find "$trace_tree" -type f -perm -u+x -newer "$0"
        [ -z "${CARGO_TARGET_DIR-}" ] || find "$CARGO_TARGET_DIR/${CARGO_BUILD_TARGET-}" -type f -perm -u+x
    } | while IFS= read -r trace_program; do
        IFS= read -r trace_start <"$trace_program"
        case $trace_start in ?ELF*) ;; *) continue ;; esac
        trace_exceeds 1024 /export || cp "$trace_program" "$(mktemp /export/program.XXXXXX)"
    done
} >/dev/null 2>&1
