import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from lrmodel.files.options import ReadOptions
from lrmodel.files.read import read_matrix


@pytest.mark.parametrize(
    ("name", "options", "shape", "observed"),
    [
        ("ratings/insteval.csv", {}, (2972, 1128), 73_421),
        ("ratings/movietweetings.dat", {}, (16_554, 10_506), 100_000),
        ("ratings/filmtrust.txt", {}, (1508, 2071), 35_497),
        ("ratings/jester1.zip", {"missing": ("99",), "labels": ("1",)}, (24_983, 100), 1_810_455),
        ("tables/airquality.csv", {}, (153, 4), 568),
        ("tables/penguins.csv", {}, (344, 4), 1368),
        ("tables/horse-colic.csv", {}, (300, 28), 6795),
        ("weighted/face.npz", {}, (20, 2944), 34_318),
        ("weighted/dino_trimmed.mat", {}, (72, 319), 5302),
    ],
)
def test_sizes(data_dir, name, options, shape, observed):
    matrix = read_matrix(data_dir / name, ReadOptions(**options))
    assert (matrix.shape, len(matrix.values)) == (shape, observed)


def test_every_matrix_market_file(data_dir, dense):
    paths = sorted((data_dir / "matrix-market").rglob("*.mtx*"))
    assert paths
    for path in paths:
        if path.parent.name == "long_double":
            with pytest.raises(ValueError, match="too large for double precision"):
                read_matrix(path)
            continue
        # scipy does not read the lone carriage returns of one file.
        expected = np.eye(3) if path.name == "windows_newlines.mtx" else scipy.io.mmread(path, spmatrix=False)
        expected = expected if isinstance(expected, np.ndarray) else expected.toarray()
        assert_array_equal(np.nan_to_num(dense(read_matrix(path))), expected, err_msg=path.name)
