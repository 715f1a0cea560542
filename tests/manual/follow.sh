# follow.sh PAGE: follows a page in an empty folder, with ptxloom installed where the tutorial says.
#
# A block of code is a file, named by the comment on its first line. In a `console` block each line
# after `$ ` is a command. What the page shows under it must be printed, spacing aside; `...` stands
# for anything. A command must fail if the page shows an error, and else succeed. An `sh` block
# is about the reader's own program, and is passed over.
. "$SOURCE/tests/integration/support.sh"
page=$1
export HOME=$PWD/home
mkdir home reader
install_moved "$HOME/ptxloom"
export PATH=$HOME/ptxloom/bin:$PATH
cd reader

follow() {
    local command=$1 status=0 pattern='*'
    shift
    [[ "$*" != *"error:"* ]] || status=1
    expect $status bash -c "$command"
    for shown in "$@"; do
        shown=$(tr -s ' ' <<<"$shown" | sed -e 's/[][\\*?()]/\\&/g' -e 's/\.\.\./*/g')
        pattern+="$shown*"
    done
    [[ "$(tr -s ' ' <log)" == $pattern ]] || { cat log; fail "$command did not print: $*"; }
    commands=$((commands + 1))
}

kind='' file='' step=() commands=0
while IFS= read -r line <&3; do
    if [[ ${#step[@]} -gt 0 && ($line == '```'* || $line == '$ '*) ]]; then
        follow "${step[@]}"
        step=()
    fi
    if [[ $line == '```'* ]]; then
        kind=${line#'```'} file=''
    elif [ "$kind" = console ]; then
        step+=("${line#'$ '}")
    elif [ -n "$file" ]; then
        printf '%s\n' "$line" >>"$file"
    elif [[ -n $kind && $kind != sh ]]; then
        read -r _ file _ <<<"$line"
        [[ $file == *.* ]] || fail "a block of code does not name its file: $line"
        printf '%s\n' "$line" >"$file"
    fi
done 3<"$page"
[ "$commands" = "$(grep -c '^\$ ' "$page")" ] || fail "a command was not run"
