# links.sh PAGE...: each relative link names a file that is there, and a heading that it has.
set -euo pipefail
status=0
for page in "$@"; do
    while IFS='#' read -r path heading; do
        file=$(dirname "$page")/${path:-$(basename "$page")}
        if [ ! -e "$file" ] || { [ -n "$heading" ] && ! sed -n 's/^#\+ //p' "$file" |
            tr 'A-Z ' a-z- | tr -dc 'a-z0-9_\n-' | grep -xF -- "$heading" >/dev/null; }; then
            echo "$page has a broken link: $path#$heading"
            status=1
        fi
    done < <(sed -e '/^```/,/^```/d' -e 's/`[^`]*`//g' "$page" | grep -o '\]([^):]*)' | tr -d ']()')
done
exit $status
