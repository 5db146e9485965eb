"""Tells study code what the engine knows about players: their groups, language and pay."""

from decimal import Decimal

from proband.core import limits
from proband.core.errors import UsageError, quoted
from proband.core.ids import player_key
from proband.core.numbers import to_decimal
from proband.core.position import Position, is_later_pass
from proband.core.statuses import REMOVED, TOOK_PART
from proband.runtime.claims.places import Authorship, may_affect_author
from proband.runtime.variables.base import DataAccess
from proband.runtime.variables.fee import gets_fee
from proband.store import payloads
from proband.store.events import EventKind
from proband.study.loading.order import is_before
from proband.study.units import GroupSeat, PlayerProfile


class PlayerAccess(DataAccess):
    """Serves attributes such as `player.role`, `group.players` and `player.payoff`."""

    def profile(self, number: int) -> PlayerProfile:
        return self._ctx.player(number)

    def seat(self, number: int) -> GroupSeat | None:
        """Return a player's group, member number and role, or None if they have no group.

        A member of the reader's group is seen in that group, even if they have been rematched
        since.
        """
        # The experimenter is reader 0, and sees everyone in their own group.
        own, player = self._ctx.player(self._number or number), self._ctx.player(number)
        if own.group and player.group != own.group:
            for seat in self._ctx.tx.groups.members(own.session, own.group):
                if seat.number == number:
                    return GroupSeat(seat.group, seat.member, seat.role)
        return GroupSeat(player.group, player.member or 0, player.role) if player.group else None

    def members(self, group: int) -> list[int]:
        """Return a group's members by seat, without those who were out by the reader's position."""
        nodes, at = self._plan.nodes, self._at

        def is_out(out: Position | None) -> bool:
            if out is None or out.step not in nodes or at.step not in nodes:
                return out is not None
            return not is_before(nodes[at.step], at.scope, nodes[out.step], out.scope)

        seats = self._ctx.tx.groups.members(self._ctx.session.name, group)
        return [seat.number for seat in seats if not is_out(seat.out)]

    def payoff(self, number: int) -> Decimal:
        """Return a player's points. Of another player, leave out those from later passes."""
        player = self._ctx.player(number)
        if number == self._number or self._at.scope in ((), player.position.scope):
            return player.payoff
        paid = self._ctx.tx.variables.points(player.session, player.key)
        later = (one.points for one in paid if is_later_pass(one.scope, self._at.scope))
        return player.payoff - sum(later)

    def numbers(self) -> list[int]:
        return self._ctx.tx.state.numbers(self._ctx.session.name)

    def pay(self, number: int, points: object, reason: str) -> None:
        payload = self._paid(points, reason)
        if not self._ctx.player(number).left:  # A leaver's pay is frozen.
            self._ctx.emit(EventKind.PAID, player_key(number), self._at, payload)

    def pay_author(self, link: Authorship, points: object, reason: str) -> None:
        """Pay an item's author, whatever their ending, and outside the payer's loops."""
        payload, author = self._paid(points, reason), self._ctx.player(link.author)
        if may_affect_author(self._ctx, link) and not (author.erased or author.status == REMOVED):
            self._ctx.emit(EventKind.PAID, author.key, Position(self._at.step), payload)

    def _paid(self, points: object, reason: str) -> payloads.Paid:
        """Check a payment, and return the payload of its event."""
        self._require_writable("pays")
        if isinstance(points, float):
            points = f"{points:.12g}"  # Float noise, as in 0.1 + 0.2, could tip the rounding.
        amount = to_decimal(points)
        money = abs(amount * self._ctx.plan.study.rates.point_value)
        # A log may hold such a payment, and must still verify.
        if money >= limits.PAYMENT and not self._ctx.is_replay:
            raise UsageError(
                f"pays {amount:.3g} points, which is too large to be a payment.\n"
                "Give a max= to the fields that it is calculated from, and correct the answer."
            )
        return payloads.Paid(points=str(amount), reason=str(reason))

    def payment(self, number: int) -> Decimal:
        ctx, player = self._ctx, self._ctx.player(number)
        rates = ctx.plan.study.rates
        # Someone may have ended under an earlier version, whose ending had no fee.
        may_lack_fee = rates.show_up_fee and (
            self._plan.codebook.has_ending_without_fee
            or (not player.active and len(ctx.session.versions) > 1)
            or player.status == TOOK_PART
        )
        with_fee = not may_lack_fee or gets_fee(ctx.tx, player)
        fees = ctx.tx.waves.fees(player.session, number) if self._plan.waves else 0
        return rates.payment(self.payoff(number), player.adjustment + fees, with_fee)

    def set_language(self, number: int, code: str) -> None:
        self._require_writable("sets the language")
        if code not in self._plan.languages:
            raise UsageError(
                f'sets the language "{code}", but the study has '
                f"{quoted(self._plan.languages)}.\nAdd it to Study(language=[...])."
            )
        self._ctx.emit(EventKind.SPOKE, player_key(number), self._at, payloads.Spoke(language=code))
