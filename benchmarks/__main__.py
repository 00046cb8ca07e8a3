"""Run the benchmarks, and print their tables as Markdown.

python benchmarks [SECTION ...]

Each section runs in a process of its own, and can also be run as a script, which takes options.
The peers are in the dependency group "benchmarks": ./run uv pip install --group benchmarks
"""

import subprocess
import sys
from pathlib import Path

SECTIONS = [
    "questions",
    "features",
    "waiting",
    "pool",
    "renewal",
    "lost",
    "sampling",
    "chains",
    "strategies",
]

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(SECTIONS):
        sys.exit(f"{__doc__}\nThe sections are {', '.join(SECTIONS)}.")
    scripts = [Path(__file__).with_name(f"{name}.py") for name in sys.argv[1:] or SECTIONS]
    sys.exit(max(abs(subprocess.call([sys.executable, script])) for script in scripts))
