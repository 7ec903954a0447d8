# CMake has no setting for where its downloads come from, so it runs from a copy whose modules ask first.
# shellcheck shell=sh disable=SC2016,SC2154
if [ -x /usr/bin/cmake ] && ! cmp -s /usr/bin/cmake "$handed/cmake/bin/cmake"; then (
    rm -rf "$handed/cmake" && mkdir -p "$handed/cmake/bin" "$handed/cmake/share"
    for root in /usr/share/cmake*; do
        if [ -d "$root/Modules/ExternalProject" ]; then cp -Rs "$root" "$handed/cmake/share/"; fi
    done
    cd "$handed"/cmake/share/*/Modules || exit
    rewrite() { sed "$2" "$1" >new && touch -r /usr/bin/cmake new && mv new "$1"; }
    ask='execute_process(COMMAND "$ENV{ATESOR_HAND_IN}"'
    rewrite ExternalProject/download.cmake.in "/foreach(url /a $ask"' address "${url}" OUTPUT_VARIABLE url)'
    rewrite ExternalProject/gitclone.cmake.in "1i $ask"' clone "@git_repository@" "@git_tag@" "@source_dir@" "@init_submodules@" "@git_submodules_recurse@" "@git_submodules@" RESULT_VARIABLE missing)\nif(NOT missing)\nreturn()\nendif()'
    rewrite ExternalProject/gitupdate.cmake.in '1i if(EXISTS "@work_dir@/.git/handed-in")\nreturn()\nendif()'
    rewrite CMakeSystemSpecificInitialize.cmake '1i if(DEFINED ENV{ATESOR_FILE_HOOK})\ninclude("$ENV{ATESOR_FILE_HOOK}")\nendif()'
    ln -s /usr/bin/ctest /usr/bin/cpack "$handed/cmake/bin/" && cp /usr/bin/cmake "$handed/cmake/bin/"
) fi
export PATH="$handed/cmake/bin:$PATH" ATESOR_HAND_IN="$handed/bin/hand-in"
