"""How every benchmark prints a result. Run one with `python -m bench.NAME`."""


def report(
    case: str,
    value: float,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
    unit: str = "x",
    detail: str = "",
) -> bool:
    """Prints a figure beside its target, with the raw measurements in `detail`, and returns whether it was met."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    bounds = {"at least": at_least, "at most": at_most}
    target = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    verdict = ("met" if met else "MISSED") if target else ""
    figure = f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"
    print(f"{verdict:<6} {case}: {figure} {unit}{f' ({target})' if target else ''}  {detail}".rstrip(), flush=True)
    return met
