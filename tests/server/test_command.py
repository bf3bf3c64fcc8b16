import re
import signal
import subprocess
import sys

import httpx2
from typer.testing import CliRunner

from cortex.cli.app import app


def test_serve_starts_keeps_its_token_out_of_a_log_and_ends_on_ctrl_c():
    command = [sys.executable, "-c", "from cortex.cli import main; main()", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            output = process.stdout.readline()
            url, token = re.search(r"http://\S+", output)[0], CliRunner().invoke(app, ["token"]).stdout.strip()
            headers = {"Authorization": f"Bearer {token}"}
            status = httpx2.get(f"{url}/api/status", headers=headers, timeout=120, trust_env=False)
            assert status.json()["files"] == 0
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 0
            output += process.stdout.read()
        finally:
            process.kill()
    assert token not in output
    assert "Traceback" not in output
