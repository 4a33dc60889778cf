"""Running the installed commands as a user would."""

import os
import socket
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def command(program, *arguments, env=None, cwd=None, bin=BIN):
    return subprocess.run(
        [str(bin / program), *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=900,
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
