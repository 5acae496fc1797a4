"""What the tests that start Julia share."""

# conda-forge's libopenlibm asks for an executable stack, which glibc 2.41 grants only at start-up.
JULIA_ENV = {"GLIBC_TUNABLES": "glibc.rtld.execstack=2"}
