"""Result tables as Markdown."""

import pandas as pd


def markdown(table: pd.DataFrame, decimals: int | None = None) -> str:
    """A table without its index. Without `decimals`, numbers keep three significant digits."""

    def cell(value: object) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return str(value).replace("|", r"\|")
        if decimals is not None:
            return f"{value:z.{decimals}f}"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"

    lines = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)
