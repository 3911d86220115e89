"""Errors meant for users: each says where, what is wrong, and what to do next."""


class LabelstoreError(Exception):
    """The root of every error that labelstore raises on purpose."""


class InputError(LabelstoreError):
    """A file, option, setting or query cannot be used as given. Trying again will not help."""


class StoreError(LabelstoreError):
    """The store is missing, read-only, or was written by a newer release."""


class UnavailableError(LabelstoreError):
    """A disk, server, cluster or download failed. Trying again later may help."""


class DamageError(StoreError):
    """A file of the store is lost or changed. `labelstore verify --repair` is the remedy."""


class KeywordError(InputError, TypeError):
    """A verb was given a keyword that it does not have."""
