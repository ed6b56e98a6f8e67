#!/bin/sh
# Prints the Python for the pinned environment: $PYTHON if that is set, or else one from the PATH.
for python in ${PYTHON:-python3.11 python3 python}; do
    if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info[:2] != (3, 11))' 2>/dev/null; then
        echo "$python"
        exit 0
    fi
done
echo "npr-spark: install Python 3.11 with venv (such as \`apt install python3.11-venv\`), or set PYTHON." >&2
exit 1
