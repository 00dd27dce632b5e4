"""The general form: a program of blocks, and the frames in which it is solved."""
