"""Builds the full URLs that a researcher hands out, such as a session's link."""

from urllib.parse import quote, urlencode

from proband.store.queries.rooms import Room, RoomSeat
from proband.web.proxy import public_address


def join(session: str) -> str:
    return public_address(f"join/{quote(session)}")


def invitation(session: str, key: str) -> str:
    return f"{join(session)}?_invite={key}"


def participant(token: str) -> str:
    return public_address(f"p/{token}")


def welcome(key: str) -> str:
    return public_address(f"admin/welcome?key={key}")


def room(name: str) -> str:
    return public_address(f"room/{quote(name)}")


def seat(where: Room, one: RoomSeat) -> str:
    key = {"key": one.key} if where.keyed else {}
    return f"{room(where.name)}?{urlencode({'seat': one.name, **key})}"
