"""The `blotter` command as a script, because spark-submit takes only a .py file. See docs/spark.md."""

from blotter.cli.main import main

main()
