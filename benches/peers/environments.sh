# For run-wide and run-sparse: installs their peers, and builds the package unless MONOLAYER_PYTHON has it.
target=${CARGO_TARGET_DIR:-$PWD/target}
venvs=${WIDE_VENVS:-$target}

# adelie needs NumPy 1, and the two builds of LIBLINEAR have one module name, so there are two environments.
for name in wide adelie; do
    if ! cmp -s benches/peers/requirements-$name.txt "$venvs/$name-venv/installed"; then
        python3 -m venv "$venvs/$name-venv"
        "$venvs/$name-venv/bin/python" -m pip install --quiet --requirement benches/peers/requirements-$name.txt
        cp benches/peers/requirements-$name.txt "$venvs/$name-venv/installed"
    fi
done
python=$venvs/wide-venv/bin/python
if [ -z "${MONOLAYER_PYTHON:-}" ]; then
    PATH="$venvs/wide-venv/bin:$PATH" "$python" -m pip install --quiet --no-deps --no-build-isolation \
        --force-reinstall crates/python
fi
export MONOLAYER_PYTHON="${MONOLAYER_PYTHON:-$python}" SECOND_PYTHON="$venvs/adelie-venv/bin/python"
