"""A real process, stopped at the worst moments."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

PROGRAM = """
import os, signal, sys, threading, time
from affinitas.cli import commands, main

def stop():
    os.kill(os.getpid(), signal.{name})
    time.sleep(60)

def work(*_, **__):
    from affinitas.tables import atomic_write
    with atomic_write("out.csv") as scratch:
        scratch.write_text("half")
{body}

commands.run_demo = work
sys.argv[1:] = ["demo"]
sys.exit(main())
"""
COMPILING = """
from llvmlite.binding import ExecutionEngine
from affinitas.runtime import jit, threads
ExecutionEngine._find_module_ptr = lambda *_: stop()
kernel = jit.kernel(lambda: 1)
"""
MOMENTS = {
    "writing": "stop()",
    "compiling": COMPILING + "kernel()",
    "a helper thread compiles": COMPILING
    + """
is_main = lambda: threading.current_thread() is threading.main_thread()
with threads.limit(2):
    threads.run(lambda _: time.sleep(60) if is_main() else kernel(), range(2))
""",
    "in a finaliser": "type('Object', (), {'__del__': lambda _: stop()})()\ntime.sleep(60)",
    "swallowed": "try: stop()\nexcept BaseException: pass\ntime.sleep(60)",
    "disguised": "try: stop()\nexcept BaseException as error: raise ImportError('no') from error",
    "twice": "try: stop()\nfinally: signal.raise_signal(signal.SIGINT); print('tidy', flush=True)",
}


def stopped(name, body, before=""):
    indented = "\n".join(" " * 8 + line for line in body.splitlines())
    program = "import signal\n" + before + PROGRAM.format(name=name, body=indented)
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=50
    )


@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_gives_one_line_and_leaves_no_scraps(run, moment):
    done = stopped("SIGINT", MOMENTS[moment])
    assert (done.returncode, done.stderr) == (130, "affinitas: interrupted\n")
    assert done.stdout == "tidy\n" * (moment == "twice")
    assert list(Path().iterdir()) == []


def test_sigterm_keeps_the_old_output(run):
    Path("out.csv").write_text("old")
    done = stopped("SIGTERM", "stop()")
    assert (done.returncode, done.stderr) == (143, "affinitas: terminated\n")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "old")]


def test_nohup_is_obeyed(run):
    nohup = "signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    done = stopped("SIGHUP", "signal.raise_signal(signal.SIGHUP)", nohup)
    assert (done.returncode, done.stderr, Path("out.csv").exists()) == (0, "", True)
