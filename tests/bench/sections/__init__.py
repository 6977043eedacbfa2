"""Each module here is a section of the table: it has `ORDER` and `measure(bench) -> Iterator[Row]`."""
