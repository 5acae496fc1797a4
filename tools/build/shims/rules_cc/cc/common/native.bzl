"""Renames the provider, since the file that defines `CcInfo` cannot read the built-in one."""

NATIVE = CcInfo  # buildifier: disable=native-cc-info
