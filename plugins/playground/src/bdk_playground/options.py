from bdk.cli.options import flag_option

SERVE = [
    flag_option("no-playground", "Serve no playground, and no index of agents."),
    flag_option("no-docs", "Serve no manual at /docs."),
]
