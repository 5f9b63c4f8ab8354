"""One world's durable mail: posting it with the hook's save, and taking it with the handler's."""

from collections.abc import Coroutine

from msgspec import Raw, json
from twisted.internet.defer import Deferred

from netgame.game.player import Player
from netgame.game.records import Mail, Thing
from netgame.game.rules import Saved
from netgame.services import messages as m
from netgame.services.mail import ReturnReason
from netgame.services.records import thingKey
from netgame.simulation.savedstate import SavedState
from netgame.simulation.saves import upToDate
from netgame.simulation.serviceaccess import ServiceAccess, SimulationParts
from netgame.simulation.thingsaves import readRecord
from netgame.simulation.worldsaves import Subject
from netgame.undo.atomic import call
from netgame.undo.transaction import Transaction, hookSubject
from netgame.util.errors import LimitReached
from netgame.util.payload import pack
from netgame.util.text import printable
from netgame.wire.codec import codecFor


def post(
    parts: SimulationParts,
    services: ServiceAccess,
    target: Player | Thing | int | str,
    mail: Mail,
    sender: Subject | None,
) -> None:
    world, kind = parts.world, type(mail)
    parts.schema.checkMail(mail)
    found = world.find(target) if isinstance(target, int) else target
    if isinstance(found, Thing) and not found.SAVED:
        raise TypeError(f"durable mail is for a player, a UUID or a thing with saved=True, not {found!r:.60}")
    state, _ = SavedState(codecFor(kind).fields, {}, ()).write(codecFor(kind).quantize(mail))
    data = pack(
        {"class": kind.__name__, "version": world.game.saveVersion, "state": state}, kind.__name__, 2**31
    )
    if len(data) > m.MAX_LETTER_BYTES:
        raise LimitReached("That is too much to send at once.")
    origin = hookSubject() if sender is None else sender
    address = (
        _addressOf(origin) if isinstance(origin, Player | Thing) and _hasMailbox(origin) else services.address
    )
    letter = m.Letter(_addressOf(target if found is None else found), address, Raw(data))
    # A thing that has just been made must be stored, for either to have a mailbox.
    subjects = [each for each in (origin, found) if isinstance(each, Thing) and not each.isRemote]
    own = [origin] if isinstance(origin, Player) and origin.world is world else []
    services.reserve(letter)
    try:
        saved = parts.saves.atEnd([*own, *subjects], m.Extras(posts=[letter]))
    except Exception:
        services.unreserve(letter)
        raise
    saved.addBoth(lambda _: services.unreserve(letter))


def handle(parts: SimulationParts, recipient: Subject, address: str, letter: m.Letter) -> Deferred[bool]:
    """Raises whatever stops it, and is then undone."""
    game, stored = parts.world.game, json.decode(letter.data)
    saved = upToDate(game, Saved("mail", stored["version"], {}, stored["state"], className=stored["class"]))
    with Transaction() as transaction:
        transaction.subject = recipient
        if saved.className is not None:
            mail, _ = readRecord(game, saved, parts.schema.durableMail)
            if letter.returned:
                result = call(game.mailReturned, recipient, mail, ReturnReason(letter.returned))
            else:
                result = call(getattr(game, "on" + saved.className), recipient, mail)
            if isinstance(result, Coroutine):
                result.close()
                raise TypeError("a handler of durable mail cannot be async, since all its work is one save")
            if transaction.states:
                parts.roster.checkCopies()
        return parts.saves.atEnd([recipient], m.Extras(takes=[(address, letter.number)]))


def _hasMailbox(sender: Player | Thing) -> bool:
    return sender.SAVED if isinstance(sender, Thing) else not (sender.isBot or sender.isGuest)


def _addressOf(subject: Player | Thing | int | str) -> str:
    """One that names nobody is for the services to find out, as it may be what a player has typed."""
    if isinstance(subject, Player | str):
        return printable(subject if isinstance(subject, str) else subject.uuid, 64).replace(":", " ").lower()
    return thingKey(subject if isinstance(subject, int) else subject.id)[:64]
