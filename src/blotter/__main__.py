from blotter.cli.main import main

main()
