#!/bin/bash
# Runs the preprocessor for ccache, and adds the hash of each header to its output. That output is the key, and
# lacks the spacing that ends up in debug information. The arguments end in `-o OUTPUT SOURCE`.
"$@" || exit
output=${*: -2:1}
mapfile -t headers < <(LC_ALL=C /usr/bin/sed -n 's/^# 1 "\(.*\)" 1\( [34]\)*$/\1/p' "$output")
# If this fails, ccache compiles without the cache.
/usr/bin/sha256sum -- /dev/null "${headers[@]}" >>"$output"
