"""The command in a process of its own, which the system limits or kills."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lrmodel

resource = pytest.importorskip("resource")
BANNER = "%%MatrixMarket matrix coordinate real general\n"
WRITE = """
import os, sys
from pathlib import Path
from lrmodel.files.streams import replacing
with replacing(Path("out.csv")) as stream:
    stream.write(b"half")
    stream.flush()
    os.kill(os.getpid(), int(sys.argv[1]))
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=100, **options)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_a_write_leaves_the_earlier_file(tmp_path, number):
    (tmp_path / "out.csv").write_text("earlier")
    assert python("-c", WRITE, str(number.value), cwd=tmp_path).returncode == -number
    assert (tmp_path / "out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    "output", ["-o a.csv", "-o a.xlsx", "-o a.parquet", "-o a.npy", "-o a.npz", "-o a.mat", "-o a.mtx", "--proof a"]
)
def test_a_full_disk_leaves_the_earlier_file(complete, output):
    np.save("data.npy", np.where(np.eye(9), np.nan, np.arange(9) + 1 / 3))
    complete(arguments := f"data.npy --penalty 1 {output}")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        message = complete(arguments, status=2).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert output.split()[1] + ": " in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize(
    ("content", "method", "message"),
    [
        ("9999999999 5 1\n1 1 1\n", "auto", "more than the limit"),
        ("40000 40000 40000\n" + "".join(f"{k} {k} {k}\n" for k in range(1, 40001)), "conic", "use --method auto"),
        ("40000 40000 40000\n" + "".join(f"{k} {k} {k}\n" for k in range(1, 40001)), "proximal", "--method acc"),
    ],
    ids=["header", "conic", "proximal"],
)
def test_what_is_too_large_is_refused_in_little_memory(tmp_path, content, method, message):
    (tmp_path / "m.mtx").write_text(BANNER + content)
    capped = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)); import lrmodel.cli as c; c.main()"
    )
    threads = {"OPENBLAS_NUM_THREADS": "1"}  # each reserves addresses
    run = python("-c", capped, "complete", "m.mtx", "--method", method, cwd=tmp_path, env=os.environ | threads)
    assert (run.returncode, message in run.stderr) == (2, True), run.stderr


def test_nothing_needs_writing_to_the_installation(tmp_path):
    package = shutil.copytree(
        Path(lrmodel.__file__).parent, tmp_path / "lrmodel", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # a file in the way stops root too, unlike permissions
    before = set(package.rglob("*"))
    np.save(tmp_path / "data.npy", np.where(np.eye(70), np.nan, np.arange(70)))  # large enough to need the kernels
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    run = python("-m", "lrmodel", "complete", "data.npy", "--penalty", "1", cwd=tmp_path, env=environment)
    assert run.returncode == 0, run.stderr
    assert set(package.rglob("*")) == before
    assert list(tmp_path.rglob("numba"))  # its cache went to the user's folder
