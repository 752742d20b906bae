import io
import sys
from subprocess import CompletedProcess

import pytest

from askspan.cli.main import main


@pytest.fixture
def run_main(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in `tmp_path`, in this process to avoid the interpreter's startup."""
    monkeypatch.chdir(tmp_path)

    def run_arguments(*arguments, input=b""):
        data = input.encode() if isinstance(input, str) else input
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"))
        monkeypatch.setattr(sys, "argv", ["askspan", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CompletedProcess(arguments, exit_info.value.code or 0, *capsys.readouterr())

    return run_arguments
