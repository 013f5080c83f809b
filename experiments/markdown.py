"""Result tables as Markdown."""

import pandas as pd


def markdown(table: pd.DataFrame) -> str:
    """A table without its index. Numbers keep three significant digits; text is kept as it is."""

    def cell(value: object) -> str:
        if isinstance(value, float) and not pd.isna(value):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
        return "" if pd.isna(value) else str(value)

    lines = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)
