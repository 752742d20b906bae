"""Rich's consoles, for styled or wrapped text. Rich is slow to import, so plain text goes through `output`."""

from rich.console import Console
from rich.text import Text

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_indented(text: Text, indent: int = 2) -> None:
    """Print `text` wrapped and indented. Rich's `Padding` would fill each line with trailing spaces."""
    for line in text.wrap(stdout, max(1, stdout.width - indent - 2)):
        indented_line = Text.assemble(" " * indent, line)
        indented_line.rstrip()
        stdout.print(indented_line)
