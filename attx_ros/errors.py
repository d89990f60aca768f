"""The errors that mean bad input rather than a bug."""


class AttxError(Exception):
    """Bad input. The message names the file, topic or setting, and the cause."""


class ImageError(AttxError):
    """One picture cannot be used; the others still can."""


class UnlocatedError(AttxError):
    """One frame has no trustworthy pose or calibration; it can still be classified."""
