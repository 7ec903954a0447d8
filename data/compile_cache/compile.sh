#!/bin/bash
# Runs the compiler for ccache. Exits 99, so that nothing is cached, if the assembler read a file that the key does
# not cover, as with `.include` or `.incbin`. The assembler itself lists what it read.
lto=''
for word; do
    case $word in -flto | -flto=*) lto=1 ;; -fno-lto) lto='' ;; esac
done
# Such an object is assembled at link time, and would record the added option.
[[ ! $lto ]] || exec "$@"

[[ -d $CCACHE_TEMPDIR ]] || /usr/bin/mkdir -p "$CCACHE_TEMPDIR"
list=$CCACHE_TEMPDIR/assembler-$$.d source=$CCACHE_EXTRAFILES
: >"$list" || exit
"$@" "-Wa,--MD,$list" || exit
read -rd '' -a words <"$list"
for word in "${words[@]:1}"; do
    case $word in
    \\ | /*/cc??????.s) ;;
    # The `.file` directive names the source without its folder.
    "${source##*/}") [[ ! -e $word || $word -ef $source ]] || exit 99 ;;
    *) exit 99 ;;
    esac
done
