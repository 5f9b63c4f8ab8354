"""eX0 as a Game, and the hooks that it calls for mods."""

import math
from collections import deque
from pathlib import Path
from typing import cast

import msgspec

from netgame.ex0 import movement
from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.level import Contour, Level, readWwl
from netgame.ex0.messages import Holding, Loadout, Order, PlayerWasHit, Score, WeaponAction, WeaponCommand
from netgame.ex0.movement import Move, Pose
from netgame.ex0.projectiles import Projectile, Shot
from netgame.ex0.soldier import FULL_HEALTH, RIFLE, Action, Arsenal, Soldier
from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.game.rules import Game
from netgame.game.world import MAX_REWIND_SECONDS, World
from netgame.undo.tracking import TrackedDict, trackRecords
from netgame.undo.transaction import onUndo

RESPAWN_SECONDS = 3.0
MAX_WAITING_ORDERS = 8
#: An order may be this much older than its sender's round trip, and this far in the future.
LATE_SECONDS, EARLY_SECONDS = 0.25, 0.6
LOADOUT_SECONDS = 0.5
SPAWN_ATTEMPTS = 500
SAVED_KEY = "ex0"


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
        self._soldiers: dict[Player, Soldier] = {}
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
        left, bottom, right, top = world.level.bounds
        for _ in range(SPAWN_ATTEMPTS):
            x, y = round(rng.uniform(left, right)), round(rng.uniform(bottom, top))
            if world.holds(x, y) and world.level.isClear(x, y):
                return Pose(x, y, rng.uniform(0, math.tau))
        if (here := player.location) is None:
            raise ValueError("the level has almost no floor to spawn on")
        return Pose(here.x, here.y)

    def soldier(self, player: Player[Pose]) -> Soldier:
        """A player's health, score and weapons."""
        if player not in self._soldiers:
            self._soldiers[player] = msgspec.convert(player.data.get(SAVED_KEY, {}), Soldier)
        return self._soldiers[player]

    def joined(self, player: Player[Pose]) -> None:
        player.mobile = self.soldier(player).alive
        if not player.mobile:
            self._dead[player] = None

    def left(self, player: Player[Pose]) -> None:
        for table in (self._soldiers, self._orders, self._loadoutDue, self._dead):
            table.pop(player, None)

    def saving(self, subject: Player | World) -> None:
        if isinstance(subject, Player):
            soldier = msgspec.to_builtins(self.soldier(subject))
            subject.data[SAVED_KEY] = subject.data.get(SAVED_KEY, {}) | soldier

    def introduce(self, viewer: Player[Pose], player: Player[Pose]) -> None:
        soldier = self.soldier(player)
        if soldier.health != FULL_HEALTH and player.team is not None:
            viewer.send(PlayerWasHit(player.id, soldier.health - FULL_HEALTH))
        if soldier.kills or soldier.deaths:
            viewer.send(Score(player.id, soldier.kills, soldier.deaths))
        if soldier.arsenal.held != RIFLE and viewer is player and player.isGuest:
            # An original client takes every new life or team to start with the rifle.
            soldier.arsenal.held, soldier.arsenal.reloading = RIFLE, False
            self.world.send(Holding(player.id, RIFLE))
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
            while orders and orders[0].time <= now:
                if self._carryOut(player, orders.popleft()):
                    break  # One a tick, so that shots dated back do not land as one.
            if not orders:
                del self._orders[player]
        if self._shots:
            targets = self._targets()
            for shot in self._shots:
                for victim, damage in shot.advance(now, world.level, targets):
                    self.hurt(victim, damage, shot.shooter)
                    targets = self._targets()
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
        """Take health from a living player; a negative amount heals, up to full health."""
        if not (victim.present and victim.state is not None and self.soldier(victim).alive):
            return
        soldier = self.soldier(victim)
        if damage := victim.guard(self._damageTo, victim, damage, attacker):
            soldier.health = max(0.0, soldier.health - damage)
            self.world.send(PlayerWasHit(victim.id, -damage))
            if not soldier.alive:
                self._kill(victim, attacker)

    def _targets(self) -> list[Player[Pose]]:
        return [player for player in self.world.playing if player not in self._dead]

    def _damageTo(self, victim: Player[Pose], damage: float, attacker: Player | None) -> float:
        if isinstance(victim.connection, Ex0ServerProtocol):
            damage = victim.connection.adjustDamage(damage, attacker)
        # In 64ths, single and double precision add up alike, so every client agrees on who is dead.
        return max(round(damage * 64) / 64, self.soldier(victim).health - FULL_HEALTH)

    def _carryOut(self, player: Player[Pose], order: Order) -> bool:
        if not (player.present and player.state is not None and self.soldier(player).alive):
            return False
        arsenal = self.soldier(player).arsenal
        if (time := arsenal.apply(order.action, order.time, order.weapon)) is None:
            return False
        self.world.send(WeaponAction(player.id, order.action, time, order.detail), exclude=player)
        if order.action is Action.FIRE:
            projectile = Projectile.fired(arsenal.held, player.stateAt(time), order.facing, time)
            self._shots.append(Shot(player, projectile))
            onUndo(setattr, projectile, "spent", True)
            if isinstance(player.connection, Ex0ServerProtocol):
                player.guard(player.connection.weaponFired, arsenal.held)
        return True

    def _kill(self, victim: Player[Pose], killer: Player | None) -> None:
        soldier = self.soldier(victim)
        soldier.deaths += 1
        soldier.respawnAt = self.world.time + RESPAWN_SECONDS
        self._dead[victim], victim.mobile = None, False
        scorers = [victim]
        if killer is not None and killer is not victim and killer.present:
            self.soldier(killer).kills += 1
            scorers.append(killer)
        text = f"{killer.name} killed {victim.name}" if killer else f"{victim.name} died"
        for player in scorers:
            score = self.soldier(player)
            self.world.send(Score(player.id, score.kills, score.deaths))
            player.tell(f"{text} (your kills: {score.kills}, deaths: {score.deaths})")
        if isinstance(victim.connection, Ex0ServerProtocol):
            victim.guard(victim.connection.died, killer)
