"""Runs the commands of docs/recipes.md, and checks that they print what the page shows.

Usage: recipes.py MONOLAYER, the path of the command.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

root = Path(__file__).resolve().parent.parent
blocks = re.findall(r"^```(sh|text)\n(.*?)^```", (root / "docs/recipes.md").read_text(), re.M | re.S)
if {kind for kind, _ in blocks} != {"sh", "text"}:
    sys.exit("docs/recipes.md has no commands, or shows none of their output")
search_path = f"{Path(sys.argv[1]).resolve().parent}{os.pathsep}{os.environ['PATH']}"

with tempfile.TemporaryDirectory() as folder:
    (Path(folder) / "data").symlink_to(root / "data")
    printed = ""
    for kind, text in blocks:
        if kind == "sh":
            ran = subprocess.run(
                ["sh", "-ec", text],
                cwd=folder,
                env={**os.environ, "PATH": search_path},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            printed = ran.stdout
            if ran.returncode != 0:
                sys.exit(f"this failed:\n{text}\n{printed}")
        elif absent := [line for line in text.splitlines() if line not in printed]:
            sys.exit("\n".join(["the page shows", *absent, "\nbut the commands print", printed]))
print(f"{len(blocks)} blocks of docs/recipes.md hold")
