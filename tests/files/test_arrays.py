import io

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy import nan
from numpy.testing import assert_array_equal

B = np.array([[4, 2], [2, nan]])
SEEN = ~np.isnan(B)
JUNK = np.where(SEEN, B, 77)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def saved(save, *arguments, **variables):
    stream = io.BytesIO()
    save(stream, *arguments, **variables)
    return stream.getvalue()


@pytest.fixture(params=[".npz", ".mat"])
def read_variables(request, read):
    def read_variables(variables, **options):
        content = saved(np.savez, **variables) if request.param == ".npz" else saved(scipy.io.savemat, variables)
        return read(content, "data" + request.param, **options)

    return read_variables


def test_npy(read, dense):
    assert_array_equal(dense(read(saved(np.save, B * 1j), "b.npy")), B * 1j)
    assert_array_equal(dense(read(saved(np.save, JUNK.astype("u1")), "b.npy", missing=("77",))), B)


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"X": B, "rank": 1, "times": np.arange(2.0)}, {}),
        ({"M": JUNK, "W": SEEN}, {}),
        ({"M": np.nan_to_num(B), "mask": SEEN}, {}),
        ({"M": JUNK, "mask": SEEN}, {"mask": "mask"}),
        ({"data": JUNK, "mask": ~SEEN}, {"gap_mask": "mask"}),
        ({"M": JUNK, "truth": JUNK + 1, "W": SEEN}, {"variable": "M"}),
        ({"M": B, "W": np.eye(2)}, {"mask": "none"}),
    ],
)
def test_the_matrix_and_its_mask(read_variables, dense, variables, options):
    assert_array_equal(dense(read_variables(variables, **options)), B)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"data": JUNK, "mask": ~SEEN}, "--mask .* --gap-mask"),
        ({"M": JUNK, "W": SEEN / 2}, "only 0 and 1"),
        ({"M": JUNK, "train": SEEN, "test": ~SEEN}, "'train', 'test' could be the mask"),
        ({"M": np.full((2, 3), 2), "W": np.ones((3, 2))}, "--variable, and --mask"),
        ({"A": B, "B": B}, "--variable"),
        ({"name": "text"}, "no matrix"),
    ],
)
def test_a_mask_is_never_ignored_or_guessed(read_variables, variables, message):
    with pytest.raises(ValueError, match=message):
        read_variables(variables)


def test_stored_zeros_are_observed(read, dense):
    stored = scipy.sparse.csr_array(([1.0, 0.0], ([0, 1], [0, 1])))
    assert_array_equal(dense(read(saved(scipy.sparse.save_npz, stored), "s.npz")), [[1, nan], [nan, 0]])
    masked = saved(scipy.io.savemat, {"M": scipy.sparse.csc_array([[1.0, 0], [0, 0]]), "W": scipy.sparse.eye(2)})
    assert_array_equal(dense(read(masked, "s.mat")), [[1, nan], [nan, 0]])


def test_matrix_market_keeps_zeros_repeats_and_fractions(read):
    matrix = read(BANNER.replace("real", "integer") + "2 3 3\n1 1 0\n2 1 3.5\n2 1 4", "m.mtx")
    assert matrix.shape == (2, 3)
    assert (matrix.rows.tolist(), matrix.values.tolist()) == ([0, 1, 1], [0, 3.5, 4])


@pytest.mark.parametrize(
    ("text", "value"), [("0.15-100", 0.15e-100), ("+1.5", 1.5), ("1.5D+02", 150), ("2.+101", 2e101)]
)
def test_matrix_market_as_fortran_writes_it(read, text, value):
    assert read(f"{BANNER}% 1-D + 2-D\n2 2 2\n1 1 {text}\n2 1 -2e-3\n", "m.mtx").values.tolist() == [value, -0.002]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_matrix_market_however_it_was_saved(read, encoding, newline):
    text = f"{BANNER}% Zürich\n2 2 2\n1 1 4\n2 1 2".replace("\n", newline)
    assert read(text.encode(encoding), "m.mtx").values.tolist() == [4, 2]


OCTAVE = "# Created by Octave 9.1.0\n# name: B\n# type: matrix\n# rows: 2\n# columns: 2\n 4 2\n 2 NaN\n\n\n"


def test_octave_text_reads_as_a_table(read, dense):
    assert_array_equal(dense(read(OCTAVE, "octave.txt")), B)


HUGE = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
BAD = {
    "objects.npy": (saved(np.save, np.array([[{}]])), "Python objects"),
    "objects.npz": (saved(np.savez, M=np.array([[{}]])), "Python objects"),
    "cube.npy": (saved(np.save, np.ones((2, 2, 2))), r"shape \(2, 2, 2\)"),
    "infinite.npy": (saved(np.save, np.array([[1, np.inf]])), "row 0, column 1 is infinite"),
    "huge.npy": (saved(np.lib.format.write_array_header_1_0, HUGE), "limit"),
    "huge.npz": (saved(scipy.sparse.save_npz, scipy.sparse.coo_array((10**10, 2))), "limit"),
    "cut.npy": (saved(np.save, B)[:-8], "cannot be read as a .npy file"),
    "text.npz": ("1,2", "not a zip file"),
    "text.mat": ("1,2", "cannot be read as a MATLAB file"),
    "hdf5.mat": (b"MATLAB 7.3".ljust(124) + b"\0\2IM" + bytes(400), "-v7"),
    "huge.mtx": (BANNER + "9999999999 5 1\n1 1 1\n", "limit"),
    "claims.mtx": (BANNER + "5 5 400000000\n1 1 1\n", "more than the file can hold"),
    "cut.mtx": (BANNER + "5 5 2\n1 1 1\n", "Truncated"),
    "outside.mtx": (BANNER + "2 2 1\n3 1 1\n", "Line 3.*out of bounds"),
    "comma.mtx": (BANNER + "2 2 1\n1 1 3,5\n", "line 3: '1 1 3,5'"),
    "extra.mtx": (BANNER + "2 2 2\n1 1 1 5\n2 1 2 7\n", "line 3: '1 1 1 5' is not 2 indices and 1 number"),
    "points.mtx": (BANNER + "2 2 2\n1 1 1\n2 1 1.234.5\n", "line 4"),
    "pattern.mtx": (BANNER.replace("real", "pattern") + "2 2 1\n1 1 4\n", "'pattern' in line 1"),
    "octave.mat": (OCTAVE, r"Octave.*-v7.*\.txt"),
    "code.npy": (saved(np.save, np.array([[1, 2], [3, -999], [2, 4]])), "--missing -999"),
    "text.parquet": ("1,2", "cannot be read as a Parquet file"),
    "old.xls": ("", "save the data as"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_fault_is_named(read, name):
    content, message = BAD[name]
    with pytest.raises(ValueError, match=message):
        read(content, name)
