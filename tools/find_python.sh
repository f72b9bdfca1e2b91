#!/bin/sh
# Print the path of a Python of the given version, such as 3.14, that can make a virtual environment.
# If $PYTHON is set, that one is tried first. Links are resolved, since one may be in the environment that is made anew.
version=$1
check='import ensurepip, os, sys; assert "%d.%d" % sys.version_info[:2] == sys.argv[1]; print(os.path.realpath(sys.executable))'
for candidate in "$PYTHON" "python$version" python3 "$(uv python find --system "$version" 2>/dev/null)"; do
  "$candidate" -c "$check" "$version" 2>/dev/null && exit
  PYENV_VERSION=$version "$candidate" -c "$check" "$version" 2>/dev/null && exit
done
cat >&2 <<END
Python $version was not found, or it lacks the venv module. Install it in one of these ways, then run make again:
  sudo apt install python$version-venv python$version-dev
  uv python install $version
  pyenv install $version
If it is installed outside PATH, add PYTHON=/path/to/python$version to the make command.
END
exit 1
