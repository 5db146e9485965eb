"""Defines the commands for accounts, such as `user add` and `user token`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proband.cli import options
from proband.core.accounts import Role, plain_name
from proband.core.errors import ProbandError, did_you_mean

if TYPE_CHECKING:
    from proband.store.database import Database

_HOW_TO_CHANGE = "If that is a slip, correct it with: proband user change NAME --study STUDY"
_ROLES = click.Choice([str(role) for role in Role])
_studies = click.option(
    "--study",
    "studies",
    multiple=True,
    metavar="STUDY",
    help="Limit the account to this study. Can be repeated.  [default: all studies]",
)


@click.group()
def user() -> None:
    """Add, list and remove the accounts of a lab.

    A single researcher needs none. You can use these commands while the server runs.
    """


@user.command("add")
@click.argument("name")
@click.option("--role", type=_ROLES, required=True, help="What the account may do.")
@_studies
@options.db
def add_user(name: str, role: str, studies: tuple[str, ...], db: str) -> None:
    """Add an account, and print a link for choosing its password."""
    from proband.services import accounts
    from proband.services.actor import Actor
    from proband.store.database import open_database

    with closing(open_database(db)) as database:
        names = _study_names(database, studies)
        key = accounts.add(database, name, Role(role), names, Actor.of_command())
    click.echo(f'Added the account "{name.lower()}".')
    _print_link(key)


@user.command("list")
@options.db
def list_users(db: str) -> None:
    """List the accounts."""
    from proband.store.database import open_database

    with closing(open_database(db, create=False)) as database, database.read() as tx:
        found = tx.accounts.all()
    for one in found:
        notes = [
            ", ".join(one.account.studies) or "all studies",
            *["no password yet"] * (not one.password),
            *["two-factor login"] * bool(one.second_factor),
            *["API token"] * bool(one.token),
        ]
        width = max(len(other.account.name) for other in found)
        click.echo(f"{one.account.name:{width}}  {one.account.role:10}  {'; '.join(notes)}")
    if not found:
        click.echo("There are no accounts.")


@user.command("change")
@click.argument("name")
@click.option("--role", type=_ROLES, help="Its new role.  [default: as it is]")
@click.option(
    "--study",
    "studies",
    multiple=True,
    metavar="STUDY",
    help="Limit it to this study. Can be repeated.  [default: as it is]",
)
@click.option("--all-studies", is_flag=True, help="Let it see all studies.")
@options.db
def change_user(
    name: str, role: str | None, studies: tuple[str, ...], all_studies: bool, db: str
) -> None:
    """Change an account's role or studies."""
    from proband.services import accounts
    from proband.services.actor import Actor
    from proband.store.database import open_database

    if (studies and all_studies) or not (role or studies or all_studies):
        raise ProbandError("Give --role, or either --study or --all-studies.")
    with closing(open_database(db, create=False)) as database:
        with database.read() as tx:
            old = accounts.require(tx, name).account
        kept = () if all_studies or role == Role.OWNER else old.studies
        names = _study_names(database, studies) or kept
        accounts.change(database, name, Role(role or old.role), names, Actor.of_command())
    click.echo(f'"{old.name}" is now {role or old.role}, for {", ".join(names) or "all studies"}.')


@user.command("remove")
@click.argument("name")
@options.db
def remove_user(name: str, db: str) -> None:
    """Remove an account. Its logins and its token stop working at once."""
    from proband.services import accounts
    from proband.services.actor import Actor
    from proband.store.database import open_database

    with closing(open_database(db, create=False)) as database:
        accounts.remove(database, name, Actor.of_command())
    click.echo(f'Removed the account "{name}".')


@user.command("token")
@click.argument("name")
@options.db
def user_token(name: str, db: str) -> None:
    """Print a new API token with an account's rights. Its earlier token stops working."""
    from proband.services import accounts
    from proband.services.actor import Actor
    from proband.store.database import open_database

    with closing(open_database(db, create=False)) as database:
        click.echo(accounts.new_token(database, name, Actor.of_command()))


@user.command("reset")
@click.argument("name")
@click.option(
    "--two-factor", is_flag=True, help="Turn its two-factor login off, and keep its password."
)
@options.db
def reset_user(name: str, two_factor: bool, db: str) -> None:
    """Take away an account's password, and print a link for choosing a new one."""
    from proband.services import accounts
    from proband.services.actor import Actor
    from proband.store.database import open_database

    with closing(open_database(db, create=False)) as database:
        if two_factor:
            accounts.set_second_factor(database, name, None, 0, Actor.of_command())
            click.echo(f'"{name}" can now log in with the password alone.')
        else:
            _print_link(accounts.new_link(database, name, Actor.of_command()))


def _study_names(db: "Database", studies: tuple[str, ...]) -> tuple[str, ...]:
    """Return the studies' names, which may be given as folders. Warn of any that has not run."""
    names = tuple(Path(study).name or study for study in studies)
    with db.read() as tx:
        known = {plain_name(session.study) for session in tx.state.sessions()}
    for name in sorted({*names} - known):
        hint = did_you_mean(name, known)
        click.secho(
            f'No study "{name}" has run on this server yet.{hint}\n{_HOW_TO_CHANGE}',
            fg="yellow",
            err=True,
        )
    return names


def _print_link(key: str) -> None:
    from proband.services.accounts import LINK_DAYS

    site = os.environ.get("PROBAND_URL", "").strip().rstrip("/")
    click.echo(f"This link for choosing a password works once, within {LINK_DAYS} days:")
    click.echo(f"{site or 'http://127.0.0.1:8000'}/admin/welcome?key={key}")
    if not site:
        click.echo("If the server has another address, put that in front of /admin.")
