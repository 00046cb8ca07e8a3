"""``askwise init``."""

import shlex

from askwise.cli.options import InitOptions
from askwise.cli.templates import TEMPLATES
from askwise.cli.terminal import console, plain


def run(options: InitOptions) -> None:
    """Write an example into a folder. A name that ends in ``.toml`` is the problem file's own."""
    folder = options.folder
    problem = folder if folder.suffix.lower() == ".toml" else folder / "problem.toml"
    files = {
        problem if name == "problem.toml" else problem.with_name(name): text
        for name, text in TEMPLATES[options.kind].items()
    }
    if taken := [str(path) for path in files if path.exists() or path.is_symlink()]:
        raise FileExistsError(f"nothing was written, as that would replace {', '.join(taken)}")
    problem.parent.mkdir(parents=True, exist_ok=True)
    screen = console()
    for path, text in files.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        screen.print(plain(f"Wrote {path}"), soft_wrap=True)
    screen.print("\nEdit it, then:")
    for command in "check", "ask":
        screen.print(plain(f"  askwise {command} {shlex.quote(str(problem))}"), soft_wrap=True)
