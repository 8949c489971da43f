"""The parts of the report. Each has `measure(plan)`, which gives rows, and `markdown(rows)`."""
