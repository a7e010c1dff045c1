# Unit tests in C.
