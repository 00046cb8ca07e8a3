"""``askwise init``."""

import shlex

from askwise.cli.folders import drafting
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
    with drafting(problem.parent, [path.name for path in files], force=False) as draft:
        for path, text in files.items():
            (draft.scratch / path.name).write_text(text, "utf-8")
        draft.publish()
    screen = console()
    for path in files:
        screen.print(plain(f"Wrote {path}"), soft_wrap=True)
    screen.print("\nEdit it, then:")
    for command in "check", "ask":
        screen.print(plain(f"  askwise {command} {shlex.quote(str(problem))}"), soft_wrap=True)
