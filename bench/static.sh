#!/bin/sh
# `./dev bench`: static.sh BUILD [OPTION...]. It needs no GPU.
set -eu
build=$1
shift
cmake --build "$build" --target ptxloom_cli fit_timing >&2
case " $* " in
*" --help "* | *" -h "*) ;;
*) "${PYTHON:-python3}" "$(dirname "$0")/estimates.py" --build "$build" && echo || status=1 ;;
esac
"${PYTHON:-python3}" "$(dirname "$0")/static.py" --build "$build" "$@"
exit "${status:-0}"
