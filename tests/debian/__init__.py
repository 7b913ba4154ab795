"""The course on other releases of Debian than this machine's."""
