"""The error for a user's mistake, as opposed to a fault in the program."""

from collections.abc import Sequence

LISTED_PROBLEMS = 20


class InputError(ValueError):
    """Bad input. The message gives the file, the cause and the fix."""


def refuse(problems: Sequence[str]) -> None:
    """Raises one error that lists the problems, if there are any."""
    if not problems:
        return
    lines = [f"{len(problems)} problem{'s' if len(problems) > 1 else ''} in the data:"]
    lines += [f"  {problem}" for problem in problems[:LISTED_PROBLEMS]]
    if len(problems) > LISTED_PROBLEMS:
        lines.append(f"  and {len(problems) - LISTED_PROBLEMS} more; `marineseg inspect` lists all")
    raise InputError("\n".join(lines))
