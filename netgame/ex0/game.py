"""eX0 as a Game, and the hooks that it calls for mods."""

import math
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

import msgspec

from netgame.ex0 import movement
from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.level import Contour, Level, readWwl
from netgame.ex0.mail import AbsentAttacker, Attacker, Ex0Hit, Ex0Kill
from netgame.ex0.messages import Holding, Loadout, Order, PlayerWasHit, Score, WeaponAction, WeaponCommand
from netgame.ex0.movement import Move, Pose
from netgame.ex0.projectiles import Projectile, Shot
from netgame.ex0.soldier import FULL_HEALTH, RIFLE, Action, Arsenal, Soldier
from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.world import MAX_REWIND_SECONDS, World
from netgame.undo.tracking import TrackedDict, trackRecords
from netgame.undo.transaction import onUndo

T = TypeVar("T")

RESPAWN_SECONDS = 3.0
MAX_WAITING_ORDERS = 8
#: An order may be this much older than its sender's round trip, and this far in the future.
LATE_SECONDS, EARLY_SECONDS = 0.25, 0.6
#: One that has waited this long, for a transfer, is dropped.
STALE_SECONDS = 1.5
LOADOUT_SECONDS = 0.5
SPAWN_ATTEMPTS = 500
SAVED_KEY, ORDERS_KEY = "ex0", "orders"


class Ex0ServerProtocol(GameServerProtocol["Ex0", Pose]):
    """One player's hooks, owned by their session. `game.soldier(player)` has health, score and weapons."""

    def weaponFired(self, weapon: int) -> object:
        """Called after this player's shot has been accepted."""

    def adjustDamage(self, damage: float, attacker: Player | None) -> float:
        """Called before this player is hurt. Return the damage to do; 0 spares them."""
        return damage

    def died(self, killer: Player | None) -> object:
        """Called after this player's death has been scored."""


class Ex0(Game[Move, Pose, Level]):
    """Two teams with rifles and grenade launchers. Each world owns one."""

    teams = ("red", "blue")
    messages = (WeaponCommand, WeaponAction, PlayerWasHit, Score, Holding, Loadout)
    mail = (Ex0Hit, Ex0Kill)
    #: The largest of the original's levels is 2,920 from corner to corner.
    viewRadius = 3000.0
    levels = {path.stem: path for path in sorted(Path(__file__).with_name("levels").glob("*.wwl"))}
    defaultLevel = "arena"
    borderMargin = 8.0
    originalClients = True
    serverProtocol = Ex0ServerProtocol
    clientProtocol = Ex0ClientProtocol

    def __init__(self) -> None:
        # So that a hook which raises is undone in these too, as it is in what clients were told.
        trackRecords(Soldier)
        self._dead = cast("dict[Player, None]", TrackedDict())
        # Weak, since a copy goes with no `left`, and a shot may outlast its shooter.
        self._soldiers: WeakKeyDictionary[Player, Soldier] = WeakKeyDictionary()
        self._orders: dict[Player, deque[Order]] = {}
        self._loadoutDue: dict[Player, float] = {}
        self._shots: list[Shot] = []

    @classmethod
    def readLevel(cls, data: bytes) -> Level:
        return readWwl(data)

    @classmethod
    def canStand(cls, level: Level, x: float, y: float, z: float) -> bool:
        return level.isClear(x, y)

    @classmethod
    def outline(cls, level: Level) -> list[Contour]:
        return level.contours

    def step(self, state: Pose, command: Move, world: World[Pose, Level]) -> Pose:
        return movement.advance(state, command, world.level)

    def spawn(self, player: Player[Pose]) -> Pose:
        """Anywhere clear in this server's region; failing that, where the player is."""
        world, rng = self.world, self.world.random
        if player.location is None:
            player.viewpoint = None  # From now on they watch from where they last stood.
        left, bottom, right, top = world.level.bounds
        for _ in range(SPAWN_ATTEMPTS):
            x, y = round(rng.uniform(left, right)), round(rng.uniform(bottom, top))
            if world.holds(x, y) and world.level.isClear(x, y):
                return Pose(x, y, rng.uniform(0, math.tau))
        if (here := player.location) is None:
            raise ValueError("the level has almost no floor to spawn on")
        return Pose(here.x, here.y)

    def soldier(self, player: Player[Pose]) -> Soldier:
        """A player's health, score and weapons. A copy's are as of their last hit, and changes are lost."""
        if player not in self._soldiers:
            if player.isRemote:
                return Soldier(FULL_HEALTH if player.mobile else 0.0)
            self._soldiers[player] = msgspec.convert(player.data.get(SAVED_KEY, {}), Soldier)
        return self._soldiers[player]

    def joined(self, player: Player[Pose]) -> None:
        player.mobile = self.soldier(player).alive
        if not player.mobile:
            self._dead[player] = None
        if (orders := player.data.get(SAVED_KEY, {}).get(ORDERS_KEY)) is not None:
            self._orders[player] = deque(msgspec.convert(orders, list[Order]))
            self._loadoutDue[player] = self.world.time + player.latency + LOADOUT_SECONDS
        if player.location is None:  # Or a newcomer would watch from (0, 0), which may be far off the level.
            left, bottom, right, top = self.world.level.bounds
            player.viewpoint = (left + right) / 2, (bottom + top) / 2

    def left(self, player: Player[Pose]) -> None:
        for table in (self._orders, self._loadoutDue, self._dead):
            table.pop(player, None)

    def saving(self, subject: Player | World) -> None:
        if isinstance(subject, Player):
            saved = subject.data.get(SAVED_KEY, {}) | msgspec.to_builtins(self.soldier(subject))
            saved.pop(ORDERS_KEY, None)
            if subject in self._loadoutDue:  # Orders come early, so some may be due on the next shard.
                saved[ORDERS_KEY] = [[int(action), *rest] for action, *rest in self._orders.get(subject, ())]
            subject.data[SAVED_KEY] = saved

    def introduce(self, viewer: Player[Pose], player: Player[Pose]) -> None:
        soldier = self.soldier(player)
        if soldier.health != FULL_HEALTH and player.team is not None:
            viewer.send(PlayerWasHit(player.id, soldier.health - FULL_HEALTH))
        if soldier.kills or soldier.deaths:
            viewer.send(Score(player.id, soldier.kills, soldier.deaths))
        if soldier.arsenal.held != RIFLE and viewer is player and player.isGuest:
            # An original client takes every new life or team to start with the rifle.
            soldier.arsenal.held, soldier.arsenal.reloading = RIFLE, False
            self._sendAbout(player, Holding(player.id, RIFLE))
        elif soldier.arsenal.held != RIFLE:
            viewer.send(Holding(player.id, soldier.arsenal.held))
        if viewer is player:
            viewer.send(Loadout(soldier.arsenal))

    def onWeaponCommand(self, player: Player[Pose], command: WeaponCommand) -> None:
        order, now = Order.read(command), self.world.time
        oldest = now - min(MAX_REWIND_SECONDS, player.latency + LATE_SECONDS)
        self._loadoutDue[player] = now + player.latency + LOADOUT_SECONDS
        if player.state is not None and oldest <= order.time <= now + EARLY_SECONDS:
            orders = self._orders.setdefault(player, deque())
            if len(orders) < MAX_WAITING_ORDERS:
                orders.append(order)

    def tick(self, world: World[Pose, Level]) -> None:
        now = world.time
        for player, orders in list(self._orders.items()):
            while orders and orders[0].time <= now and player.present:
                if self._carryOut(player, orders.popleft()):
                    break  # One a tick, so that shots dated back do not land as one.
            if not orders:
                del self._orders[player]
        if self._shots:
            for shot in self._shots:
                for victim, damage in shot.advance(now, world.level, self._targetsNear):
                    attacker = self._current(shot.shooter, self.soldier(shot.shooter))
                    (self._postHit if victim.isRemote else self.hurt)(victim, damage, attacker)
            self._shots = [shot for shot in self._shots if not shot.projectile.spent]
        # A dead spectator stays dead, or watching would be a way to respawn in place.
        for player in [each for each in self._dead if each.present and each.team is not None]:
            if (soldier := self.soldier(player)).respawnAt <= now:
                soldier.health, soldier.arsenal, player.mobile = FULL_HEALTH, Arsenal(), True
                del self._dead[player]
                player.guard(player.respawn)
        for player in [each for each, due in self._loadoutDue.items() if due <= now]:
            del self._loadoutDue[player]
            player.send(Loadout(self.soldier(player).arsenal))

    def hurt(self, victim: Player[Pose], damage: float, attacker: Player | None = None) -> None:
        """Take health from a living player on any shard; a negative amount heals, up to full health."""
        if victim.isRemote:
            self._postHit(victim, damage, attacker)
        elif victim.present and victim.state is not None and (soldier := self.soldier(victim)).alive:
            adjusted = _guard(victim, attacker, self._damageTo, victim, damage, attacker)
            if adjusted is None and _isCopy(attacker):
                adjusted = self._rounded(victim, damage)
            if adjusted:
                soldier.health = max(0.0, soldier.health - adjusted)
                self._sendAbout(victim, PlayerWasHit(victim.id, -adjusted))
                if not soldier.alive:
                    self._kill(victim, attacker)

    def onEx0Hit(self, victim: Player[Pose], hit: Ex0Hit) -> None:
        told = hit.attacker
        attacker = None if told is None else self._current(AbsentAttacker(self.world, told), told.soldier)
        self.hurt(victim, hit.damage, attacker)

    def onEx0Kill(self, killer: Player[Pose], kill: Ex0Kill) -> None:
        self.soldier(killer).kills += 1
        self._tellScore(killer, f"{killer.name} killed {kill.victim}")

    def _postHit(self, victim: Player[Pose], damage: float, attacker: Player | None) -> None:
        told = None if attacker is None else Attacker.of(attacker, self.soldier(attacker))
        self.world.post(victim.id, Ex0Hit(damage, told))

    def _current(self, attacker: Player, lastKnown: Soldier) -> Player:
        """The attacker as this shard has them now, which may be as a copy."""
        found = cast(Player, self.world.find(attacker.id) or attacker)
        if _isCopy(found) or found not in self._soldiers:
            self._soldiers[found] = lastKnown
        return found

    def _targetsNear(self, x: float, y: float, radius: float) -> list[Player[Pose]]:
        """A copy shows no health, but the dead cannot move."""
        near = self.world.near(x, y, radius, Player)
        return [each for each in near if (each.mobile if each.isRemote else each not in self._dead)]

    def _damageTo(self, victim: Player[Pose], damage: float, attacker: Player | None) -> float:
        if isinstance(victim.connection, Ex0ServerProtocol):
            damage = victim.connection.adjustDamage(damage, attacker)
        return self._rounded(victim, damage)

    def _rounded(self, victim: Player[Pose], damage: float) -> float:
        # In 64ths, single and double precision add up alike, so every client agrees on who is dead.
        return max(round(damage * 64) / 64, self.soldier(victim).health - FULL_HEALTH)

    def _carryOut(self, player: Player[Pose], order: Order) -> bool:
        soldier = self.soldier(player)
        if player.state is None or not soldier.alive or order.time < self.world.time - STALE_SECONDS:
            return False
        arsenal = soldier.arsenal
        if (time := arsenal.apply(order.action, order.time, order.weapon)) is None:
            return False
        self._sendAbout(player, WeaponAction(player.id, order.action, time, order.detail), exclude=player)
        if order.action is Action.FIRE:
            projectile = Projectile.fired(arsenal.held, player.stateAt(time), order.facing, time)
            self._shots.append(Shot(player, projectile, self.viewRadius))
            onUndo(setattr, projectile, "spent", True)
            if isinstance(player.connection, Ex0ServerProtocol):
                player.guard(player.connection.weaponFired, arsenal.held)
        return True

    def _kill(self, victim: Player[Pose], killer: Player | None) -> None:
        soldier = self.soldier(victim)
        soldier.deaths += 1
        soldier.respawnAt = self.world.time + RESPAWN_SECONDS
        self._dead[victim], victim.mobile = None, False
        self._tellScore(victim, f"{killer.name} killed {victim.name}" if killer else f"{victim.name} died")
        if killer is not None and killer.id != victim.id:
            self.world.post(killer.id, Ex0Kill(str(victim.name)))
        if isinstance(victim.connection, Ex0ServerProtocol):
            _guard(victim, killer, victim.connection.died, killer)

    def _tellScore(self, player: Player[Pose], text: str) -> None:
        score = self.soldier(player)
        self._sendAbout(player, Score(player.id, score.kills, score.deaths))
        player.tell(f"{text} (your kills: {score.kills}, deaths: {score.deaths})")

    def _sendAbout(self, player: Player[Pose], message: Message, exclude: Player | None = None) -> None:
        """To all who have the player on their roster. With no radius, that includes those who see nothing."""
        self.world.send(message, exclude=exclude, about=player if self.viewRadius else None)


def _isCopy(player: Player | None) -> bool:
    """One who is frozen is remote too, but not present."""
    return player is not None and player.isRemote and player.present


def _guard(victim: Player, attacker: Player | None, hook: Callable[..., T], *arguments: object) -> T | None:
    """A mod may not expect a copy. Its error is then logged and undone, and the victim is not dropped."""
    return (attacker if attacker and _isCopy(attacker) else victim).guard(hook, *arguments)
