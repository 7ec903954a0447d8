# clone URL COMMIT FOLDER: with the tags and commits that `git describe` needs. It runs git as $git.
clone() (
    rm -rf "$3" && mkdir "$3" && cd "$3" && fetch_commit "$1" "$2" && "$git" checkout --quiet --detach "$2" || exit
    [ -n "$(git ls-files ':(attr:filter=lfs)')" ] || exit 0
    lfs=$git
    if git config --file .lfsconfig --get-regexp 'url$' | grep -qv "^[^ ]* https://$named/"; then lfs=anonymous_git; fi
    need git-lfs && git lfs install --local --skip-repo && "$lfs" lfs pull
)

fetch_commit() {
    if [ ${#2} = 64 ]; then format=sha256; else format=sha1; fi
    git init --quiet --template= --object-format=$format && git remote add -- origin "$1" || return
    if "$git" fetch --depth=1 -- origin "$2"; then
        [ ! -f .git/shallow ] || "$git" fetch --tags --unshallow --filter=tree:0 -- origin "$2"
    else
        "$git" fetch --tags origin
    fi
}

# submodules URL FOLDER [flat|recursive PATHSPEC...]: only those on the host $named get the user's credentials.
submodules() (
    cd "$2" || exit
    parent=$1 depth=${3:-recursive}
    if [ $# -gt 2 ]; then shift 3; else set -- .; fi
    if [ $# = 0 ] || [ ! -f .gitmodules ]; then exit 0; fi
    git config --file .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | while IFS= read -r key; do
        path=$(git config --file .gitmodules "$key")
        commit=$(git --literal-pathspecs ls-tree HEAD -- "$path" | awk '$1 == 160000 { print $3; exit }')
        case $commit:$path in :* | */ | */.) continue ;; esac
        git ls-files -z -- "$@" | tr '\0' '\n' | grep -xF -- "$path" >/dev/null || continue
        git --literal-pathspecs submodule --quiet init -- "$path"
        [ "$(git config "${key%.path}.update")" != none ] || continue
        url=$(git config "${key%.path}.url")
        case $parent,$url in
        file:*,file:* | file:*,/*) url=file://${url#file://} git=git ;;
        *) if [ -n "$named" ] && [ "$(host_of "$url")" = "$named" ]; then git=same_host_git; else git=false; fi ;;
        esac
        if [ $git = false ] || ! clone "$url" "$commit" "./$path" </dev/null; then
            url=$(printf '%s\n' "$url" | sed -E 's,^ssh://([^/@]*@)?([^/:]*)[^/]*,https://\2,; s,^([^/@]*@)?([^/:]*):/?([^/]),https://\2/\3,')
            git=anonymous_git
            clone "$url" "$commit" "./$path" </dev/null || fail "cannot fetch the submodule $path: give a checkout as SOURCE_DIR"
        fi
        [ "$depth" = flat ] || submodules "$url" "./$path"
    done
)

# Plain http counts as a host of its own.
host_of() {
    printf '%s\n' "$1" | sed -nE '/[[\\]|%5[bB]/d
        s,^(https://|ssh://|(http://))([[:alnum:]._+-]+@)?([[:alnum:]._-]+)(:[0-9]+)?/.*,\2\4,p;t
        s,^([[:alnum:]._+-]+@)?([[:alnum:]._-]+):/?[^:/].*,\2,p'
}

same_host_git() {
    git -c http.followRedirects=false "$@"
}

# With the user's proxy and certificate authorities, and none of the credentials.
anonymous_git() (
    count=0
    routes='^(https?\.(.*\.)?(proxy|proxyauthmethod|sslcainfo|sslcapath|sslverify)|url\.(https?|git)://[^@]*\.insteadof)$'
    while read -r key value; do
        if [ -n "$key" ]; then export "GIT_CONFIG_KEY_$count=$key" "GIT_CONFIG_VALUE_$count=$value" && count=$((count + 1)); fi
    done <<END
$(git config --get-regexp "$routes")
END
    unset GIT_CONFIG_PARAMETERS GIT_ASKPASS SSH_ASKPASS GIT_SSL_CERT GIT_SSL_KEY NETRC
    HOME=/dev/null KRB5CCNAME=/dev/null GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_COUNT=$count \
        GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=https:http:git git "$@"
)

# fetch_repository URL COMMIT FOLDER
fetch_repository() {
    named=$(host_of "$1") git=git
    GIT_LFS_SKIP_SMUDGE=1 clone "$@" || fail "cannot fetch commit $2 of $1"
    GIT_LFS_SKIP_SMUDGE=1 submodules "$1" "$3"
}
