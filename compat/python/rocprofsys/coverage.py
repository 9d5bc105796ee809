"""Upstream reads the coverage of rocprof-sys-instrument here, which kernlight does not measure."""


def _refuse(*_arguments: object, **_keywords: object) -> None:
    raise NotImplementedError(
        "kernlight does not measure code coverage; use gcov or coverage.py. "
        "`kernlight report FILE --table functions` has the calls of each traced function."
    )


load = save = concat = get_summary = get_top = get_bottom = _refuse
