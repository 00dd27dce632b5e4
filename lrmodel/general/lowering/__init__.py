"""From a problem that has been read to the general form, and the test of its points."""
