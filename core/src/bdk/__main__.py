from bdk.cli.main import main

main()
