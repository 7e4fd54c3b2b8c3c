#!/bin/sh
# Makes .venv with the Python that .python-version names, unless it is there already.
# This is a shell script because `python3` may be any version, or may not run at all.
set -eu

read -r version < .python-version

is_right_python() {
    "$1" -c "import sys; sys.exit('%d.%d' % sys.version_info[:2] != '$version')" 2> /dev/null
}

if is_right_python .venv/bin/python; then
    exit 0
fi

for python in "${PYTHON:-python3}" "python$version" python3 python; do
    if is_right_python "$python"; then
        echo "Making a new .venv with Python $version."
        exec "$python" -m venv --clear .venv
    fi
done

if command -v uv > /dev/null; then
    echo "Making a new .venv with Python $version, which uv downloads if it finds none."
    exec uv venv --clear --no-project --python "$version" .venv
fi

echo "evergym needs Python $version: install it, or install uv (\`pipx install uv\`), which" \
    "downloads it, then run make again. If you have it, add PYTHON=/path/to/python$version." >&2
exit 1
