"""Matrices with gaps, from and to the files that people keep them in.

``read.read_matrix`` turns any supported file into a ``matrix.Matrix``, and ``write.write_answer`` saves its
completion. A file that could be read in two ways raises a ``ValueError`` that names the command-line option
which decides.
"""
