# It stands in for curl and wget, and answers CMake, with the files that were fetched beforehand.
# shellcheck shell=sh
handed=${0%/bin/*}

# look_up URL REFERENCE [SUBMODULES]: prints the file. The reference of a plain file is "-".
# A checkout that names no submodules has them all.
look_up() {
    while read -r url reference file submodules; do
        if [ "$url $reference" = "$1 $2" ] && [ "${submodules:-${3-}}" = "${3-}" ]; then
            printf '%s\n' "$handed/files/$file" && return
        fi
    done <"$handed/list"
    printf 'atesor: the build asks for %s %s%s\n' "$1" "$2" "${3:+ $3}" >>"$handed/asked"
    return 1
}

as_curl() {
    for word; do
        shift
        case $word in
        http://* | https://*) file=$(look_up "$word" -) && word=file://$file ;;
        esac
        set -- "$@" "$word"
    done
    exec /usr/bin/curl "$@" ${file:+--proto all}
}

as_wget() {
    option='' output='' folder=. files=''
    for word; do
        case $option,$word in
        O,* | *,--output-document=*) output=${word#--output-document=} ;;
        P,* | *,--directory-prefix=*) folder=${word#--directory-prefix=} ;;
        *,http://* | *,https://*) files="$files $(look_up "$word" -)" || exec /usr/bin/wget "$@" ;;
        *,--*) ;;
        *,-*O?*) output=${word#*O} ;;
        *,-*P?*) folder=${word#*P} ;;
        esac
        case $word in
        --output-document | -O | -[!-]*O) option=O ;;
        --directory-prefix | -P | -[!-]*P) option=P ;;
        *) option='' ;;
        esac
    done
    [ -n "$files" ] || exec /usr/bin/wget "$@"
    # shellcheck disable=SC2086
    case $output in
    -) cat $files ;;
    '') mkdir -p "$folder" && cp -L $files "$folder" ;;
    *) cat $files >"$output" ;;
    esac
}

case ${0##*/}:$1:$2 in
curl:*) as_curl "$@" ;;
wget:*) as_wget "$@" ;;
# A missing file fails at once, where CMake would try a host again for over a minute.
*:address:http://* | *:address:https://*) printf 'file://%s' "$(look_up "$2" - || echo "$handed/missing")" ;;
*:address:*) printf %s "$2" ;;
*:clone:/* | *:clone:file:*) exit 1 ;;
*:clone:*)
    # After the address, tag and folder come CMake's init_submodules, git_submodules_recurse and git_submodules.
    case $5:$6:$7 in
    FALSE:*) wanted=flat: ;;
    *:--recursive:) wanted='' ;;
    *:--recursive:*) wanted=recursive:$7 ;;
    *) wanted=flat:${7:-.} ;;
    esac
    file=$(look_up "$2" "${3:-HEAD}" "$wanted") || exit
    [ -e "$4/.git/handed-in" ] || { rm -rf "$4" && mkdir -p "$4" && tar -xof "$file" -C "$4" && : >"$4/.git/handed-in"; }
    ;;
esac
