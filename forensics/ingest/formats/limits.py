"""Limits on input, well above real exports. Past one, a load is refused quickly and in bounded memory."""

MAX_ROW_BYTES = 16 * 2**20  # one row of a table of text, and so any one field
MAX_COLUMNS = 2_000
MAX_RECORD_BYTES = 64 * 2**20  # one JSON item, or one row of a dump or a database, which may be a whole conversation
MAX_NESTING = 800  # levels of JSON: LibreChat nests two for each message
MAX_UNPACKED_BYTES = 50 * 2**30  # of one gzip or ZIP file
MAX_PACKING_RATIO = 500  # unpacked size to packed, past the first FREELY_UNPACKED_BYTES
FREELY_UNPACKED_BYTES = 256 * 2**20
MAX_ARCHIVE_DEPTH = 3  # archives inside archives
MAX_ARCHIVE_FILES = 50_000
MAX_WORKBOOK_BYTES = 2**30  # unpacked; a workbook is read whole
MAX_SHEET_CELLS = 50_000_000
