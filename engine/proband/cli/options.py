"""Defines the options that several commands share."""

import click

from proband.core import limits

db = click.option(
    "--db",
    envvar="PROBAND_DB",
    default="proband.db",
    show_default=True,
    show_envvar=True,
    metavar="FILE|URL",
    help="The database: an SQLite file or a postgresql:// URL.",
)
host = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Use 0.0.0.0 to let other computers connect.",
)
port = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on. Use 0 for any free port.",
)
settings = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Give one of the study's settings another value. Can be repeated.",
)
concurrency = click.option(
    "--concurrency",
    type=click.IntRange(1, limits.MOST_MODEL_CALLS),
    default=limits.MODEL_CALLS,
    show_default=True,
    help="How many calls to language models may run at once.",
)
budget_tokens = click.option(
    "--budget-tokens", type=click.IntRange(1), help="Stop once this many tokens have been used."
)
budget_money = click.option(
    "--budget-money",
    type=click.FloatRange(0, 10**12, min_open=True),
    help="Stop once this much money is spent. Needs the model's price.",
)
price = click.option(
    "--price",
    type=click.FloatRange(0, 10**9),
    nargs=2,
    metavar="IN OUT",
    help="What a million input tokens and a million output tokens cost.",
)
