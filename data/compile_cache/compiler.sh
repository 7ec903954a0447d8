#!/bin/bash
# Stands in for gcc or g++, whatever name or path the build calls it by. The real one is @REAL@.
source='' compiles=''
for word; do
    case $word in
    -c) compiles=1 ;;
    # Probes are too small to gain.
    conftest.*) exec -a "$0" @REAL@ "$@" ;;
    # These bring inputs that the key would miss, or hide which files were read.
    -xlto | -ffat-lto-objects | -fprofile-* | -fauto-profile* | -fplugin* | -m*=native | -B* | -specs* | --specs* | \
        -wrapper | @* | -W[ap],*@* | -Xassembler | -Wa,*-MD* | -P | -Wp,*-P*) exec -a "$0" @REAL@ "$@" ;;
    -*) ;;
    *.c | *.cc | *.cpp | *.cxx | *.C | *.c++) source=$word ;;
    esac
done
# With COMPILER_PATH, the shim adds flags where ccache would not see them.
if [[ ! $compiles || ! -f $source || $source == *:* || $COMPILER_PATH || $PWD == */CMakeScratch/* || $PWD == */meson-private/* ]]; then
    exec -a "$0" @REAL@ "$@"
fi
unset "${!CCACHE_@}"
# Direct mode would miss a new header that hides an old one, so the preprocessor always runs.
export CCACHE_DIR=/compiled/ccache CCACHE_CONFIGPATH=/dev/null CCACHE_TEMPDIR=/run/ccache CCACHE_MAXSIZE=2G \
    CCACHE_NODIRECT=1 CCACHE_EXTRAFILES=$source CCACHE_COMPILERCHECK=string:@TOOLS@ CCACHE_COMPILERTYPE=gcc \
    CCACHE_PREFIX_CPP=/.host/usr/bin/cached-preprocess CCACHE_PREFIX=/.host/usr/bin/cached-compile
/.hu/bin/ccache @REAL@ "$@"
status=$?
# 99 is compile.sh's status for a good object that must not be cached.
exit $((status == 99 ? 0 : status))
