"""Matrices with gaps, from and to the files that people keep them in.

``read.read_matrix`` turns any supported file into a ``matrix.FileMatrix``, and ``write.write_answer`` saves its
completion. A file that could be read in two ways raises a ``ValueError`` that names the command-line option
which decides.

``delimited``, ``workbook`` and ``parquet`` give rows of cells, which ``grid`` splits into title, header and body.
``layout`` says whether the body is a ``table`` or ``triplets``. The rules are in ``cells`` (numbers and gaps),
``header``, ``labels``, ``totals``, ``codes`` (such as -999) and ``times``.
"""
