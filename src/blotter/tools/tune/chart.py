"""The tuner's measurements as one self-contained page."""

from pathlib import Path

import pyarrow as pa
from plotly import graph_objects, subplots

from blotter.sinks.files import replacing

PANELS = {
    "Records a second": ("records_per_second", "rate_low", "rate_high"),
    "Milliseconds a batch": ("batch_ms", "ms_low", "ms_high"),
}
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def write_chart(measured: pa.Table, path: Path) -> None:
    figure = subplots.make_subplots(cols=2, subplot_titles=list(PANELS))
    rows = measured.to_pylist()
    for index, partitions in enumerate(dict.fromkeys(row.get("shuffle_partitions") for row in rows)):
        own = [row for row in rows if row.get("shuffle_partitions") == partitions]
        for column, (middle, low, high) in enumerate(PANELS.values(), 1):
            line = graph_objects.Scatter(
                x=[row["max_batch"] for row in own],
                y=[row[middle] for row in own],
                error_y={
                    "array": [row[high] - row[middle] for row in own],
                    "arrayminus": [row[middle] - row[low] for row in own],
                },
                name=f"{partitions} shuffle partitions" if partitions else "",
                legendgroup=str(partitions),
                showlegend=bool(partitions) and column == 1,
                mode="lines+markers",
                line_color=COLORS[index % len(COLORS)],
            )
            figure.add_trace(line, row=1, col=column)
    figure.update_xaxes(type="log", title="--max-batch").update_yaxes(type="log")
    figure.update_layout(
        template="plotly_white", title="The median trial, with bars to the lowest and highest"
    )
    with replacing(path) as file:
        file.write(figure.to_html(config={"displaylogo": False}).encode())
