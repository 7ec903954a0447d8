# Describes another computer below $machine, where QEMU looks first for the files that a program opens.
# Only what identifies the CPU changes. Counts stay, since a program that misreads them on riscv64 is wrong.
# shellcheck shell=sh disable=SC2154
mkdir -p "$machine/proc"
awk -F': ' '
    /^(vendor_id|model name|flags|Features|bugs|address sizes|CPU implementer|CPU part)[ \t]*:/ { print $1 ": another" NR; next }
    /^(cpu family|model|stepping|cpu MHz|cache size|bogomips|BogoMIPS|microcode)[ \t]*:/ { sub(/[0-9]/, "7&", $2); print $1 ": " $2; next }
    { print }' /proc/cpuinfo >"$machine/proc/cpuinfo"
