"""This package is the work behind `shunter erase`. Start reading at `procedure.py`."""
