"""The most that an input may hold. docs/sources.md states them, and what happens past each."""

FIELD_CHARACTERS = 1_000_000
FIRST_JSON_LINE_CHARACTERS = 50_000_000
ID_CHARACTERS = 2000
CSV_COLUMNS = 20_000
VECTOR_WIDTH = 32_768
TREE_DEPTH = 32
IMAGE_PIXELS = 80_000_000
IMAGE_BYTES = 256 * 2**20
